package cli

import (
	"strings"
	"testing"
	"time"

	"gridgate/internal/testenv"
)

func TestATransferShowsOnlyIfItTakesLong(t *testing.T) {
	const piece = 1 << 20
	for name, c := range map[string]struct {
		size    int64
		pause   time.Duration
		redraws bool
		want    string
	}{
		"quick":        {3 * piece, 100 * time.Millisecond, true, ""},
		"in a log":     {3 * piece, time.Second, false, "big [######--------------] 1.0 MiB of 3.0 MiB, 1.0 MiB/s\nbig [####################] 3.0 MiB of 3.0 MiB, 1.0 MiB/s\n"},
		"of no size":   {-1, time.Second / 2, true, "\rbig 2.0 MiB, 2.0 MiB/s\x1b[K\rbig 3.0 MiB, 2.0 MiB/s\x1b[K\n"},
		"that outgrew": {piece, time.Second, false, "big [####################] 1.0 MiB of 1.0 MiB, 1.0 MiB/s\nbig 3.0 MiB, 1.0 MiB/s\n"},
	} {
		t.Run(name, func(t *testing.T) {
			var out strings.Builder
			meter := newTransferMeter(&out, "big", func() int64 { return c.size })
			now := meter.begun
			meter.now, meter.bar.redraws = func() time.Time { return now }, c.redraws
			for range 3 {
				now = now.Add(c.pause)
				testenv.Must(meter.Write(make([]byte, piece)))
			}
			meter.end()
			now = now.Add(time.Hour)
			testenv.Must(meter.Write(make([]byte, piece)))
			testenv.WantEqual(t, out.String(), c.want)
		})
	}
}
