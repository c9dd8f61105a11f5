package pbs_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"gridgate/federation"
	"gridgate/federation/adapters/adaptertest"
	"gridgate/federation/adapters/pbs"
)

func TestMain(m *testing.M) {
	adaptertest.Main()
	os.Exit(m.Run())
}

// realOptions skips the test, in CI too, unless a PBS is on PATH: no distribution packages one. It must run
// its jobs on this host, and take those of testenv.Account.
func realOptions(t *testing.T) pbs.Options {
	// Grid Engine has a qsub too, and Slurm's wrappers a pbsnodes.
	tool, err := exec.LookPath("pbs_rstat")
	if err != nil {
		t.Skip("no PBS is on PATH")
	}
	return pbs.Options{ToolsDir: filepath.Dir(tool), Poll: 500 * time.Millisecond}
}

func TestSuiteOnRealPBS(t *testing.T) {
	options := realOptions(t)
	adaptertest.Run(t, adaptertest.Harness{Open: func(*testing.T) federation.Backend { return pbs.New("", options) }})
}
