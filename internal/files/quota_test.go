package files

import (
	"testing"

	"gridgate/internal/testenv"
)

func TestUploadsUnderWayShareAJobsLimit(t *testing.T) {
	const limit = 100
	var all uploads
	first, second, otherJob := all.join("a"), all.join("a"), all.join("b")
	testenv.Check(t, first.start(10, limit, 50))
	testenv.Check(t, otherJob.start(0, limit, limit))
	testenv.Check(t, second.start(10, limit, -1))
	testenv.WantError(t, second.growTo(41), "of which 40 are left")
	testenv.Check(t, second.growTo(40))

	// The record that a later upload reads holds the first one's bytes, which must not count twice.
	first.keep()
	first.leave()
	third := all.join("a")
	testenv.WantError(t, third.start(60, limit, 1), "of which 0 are left")
	second.leave()
	testenv.Check(t, third.growTo(40))

	third.leave()
	otherJob.leave()
	testenv.WantEqual(t, len(all.tallies), 0)
}
