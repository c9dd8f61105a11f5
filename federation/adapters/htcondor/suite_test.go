package htcondor_test

import (
	"os"
	"testing"
	"time"

	"gridgate/federation"
	"gridgate/federation/adapters/adaptertest"
	"gridgate/federation/adapters/htcondor"
	testbed "gridgate/internal/testbed/htcondor"
)

func TestMain(m *testing.M) {
	adaptertest.Main()
	os.Exit(m.Run())
}

// pool is a real HTCondor, with the tests that it serves as its methods.
type pool struct{ *testbed.Pool }

func (p pool) options() htcondor.Options {
	return htcondor.Options{ToolsDir: p.BinDir, ToolsEnv: p.Env, Poll: time.Second}
}

func (p pool) open(*testing.T) federation.Backend { return htcondor.New(p.options()) }

func TestRealHTCondor(t *testing.T) {
	p := pool{testbed.Start(t)}
	adaptertest.Run(t, adaptertest.Harness{Open: p.open})
}
