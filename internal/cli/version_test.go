package cli

import (
	"runtime/debug"
	"testing"

	"gridgate/internal/testenv"
)

func TestAPlainBuildNamesItsCommit(t *testing.T) {
	for record, want := range map[string]string{
		"mod\tgridgate\tv1.2.0\t\nbuild\tvcs.revision=abc\nbuild\tvcs.modified=false\n":      "1.2.0 abc",
		"mod\tgridgate\tv1.2.0+dirty\t\nbuild\tvcs.revision=abc\nbuild\tvcs.modified=true\n": "1.2.0+dirty abc-dirty",
		"mod\tgridgate\t(devel)\t\n": "unreleased unknown",
	} {
		got := buildOf(testenv.Must(debug.ParseBuildInfo(record)))
		testenv.WantEqual(t, got.Version+" "+got.Commit, want)
	}
}
