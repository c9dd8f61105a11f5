package htcondor_test

import (
	"testing"
	"time"

	"gridgate/federation"
	"gridgate/federation/adapters/adaptertest"
	"gridgate/federation/adapters/htcondor"
	"gridgate/federation/adapters/internal/batchtest"
	"gridgate/federation/adapters/ssh"
	testbed "gridgate/internal/testbed/htcondor"
	"gridgate/internal/testbed/sshd"
)

// wallTime lets a job start on a busy machine before it is ended.
const wallTime = 15

// pool is a real HTCondor, with the tests that it serves as its methods.
type pool struct{ *testbed.Pool }

func (p pool) options() htcondor.Options {
	return htcondor.Options{ToolsDir: p.BinDir, ToolsEnv: p.Env, Poll: time.Second}
}

func (p pool) open(*testing.T) federation.Backend { return htcondor.New(p.options()) }

func TestRealHTCondor(t *testing.T) {
	t.Parallel()
	p := pool{testbed.Start(t, "NUM_CPUS = 48")}
	suite := func(open func(*testing.T) federation.Backend) func(*testing.T) {
		return func(t *testing.T) { adaptertest.Run(t, adaptertest.Harness{Open: open, ShortestWallTime: wallTime}) }
	}
	batchtest.Together(t, map[string]func(*testing.T){
		"Suite": suite(p.open),
		"Unshared": suite(func(*testing.T) federation.Backend {
			options := p.options()
			options.Unshared = true
			return htcondor.New(options)
		}),
		"LoginNode": func(t *testing.T) {
			server := sshd.Start(t)
			suite(func(*testing.T) federation.Backend {
				options := p.options()
				options.Host = ssh.NewHost(ssh.Login{Options: server.Login(), Dir: server.Dir + "/it's $(Cluster) jobs"})
				return htcondor.New(options)
			})(t)
		},
	})
}
