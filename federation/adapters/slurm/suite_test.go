package slurm_test

import (
	"testing"
	"time"

	"gridgate/federation"
	"gridgate/federation/adapters/adaptertest"
	"gridgate/federation/adapters/internal/batchtest"
	"gridgate/federation/adapters/slurm"
	testbed "gridgate/internal/testbed/slurm"
)

// cluster is a real Slurm, with the tests that it serves as its methods.
type cluster struct{ *testbed.Cluster }

func (c cluster) options() slurm.Options {
	return slurm.Options{ToolsEnv: c.Env, Poll: 500 * time.Millisecond}
}

func (c cluster) open(*testing.T) federation.Backend { return slurm.New("main", c.options()) }

// blind covers the gateway's sessions before the nodes can look.
func (c cluster) blind(options slurm.Options) federation.Backend {
	return batchtest.Before(slurm.New("main", options), func(task *federation.Task) error { return c.Hide(task.Account.Sessions) })
}

func (c cluster) openUnshared(*testing.T) federation.Backend {
	options := c.options()
	options.Unshared = true
	return c.blind(options)
}

// TestRealSlurm takes up to 90 s, as Slurm's shortest limit is a minute and it checks limits twice a minute.
func TestRealSlurm(t *testing.T) {
	c := cluster{testbed.StartWith(t, 96)}
	batchtest.Together(t, map[string]func(*testing.T){
		"Suite":    func(t *testing.T) { adaptertest.Run(t, adaptertest.Harness{Open: c.open}) },
		"Unshared": func(t *testing.T) { adaptertest.Run(t, adaptertest.Harness{Open: c.openUnshared}) },

		"Resources": c.resources, "Launch": c.launch, "Program": c.program, "Site": c.siteSettings, "Withdraw": c.withdraw,
		"Carried": c.carried, "Unseen": c.unseen, "CancelledThere": c.cancelledThere,

		"HungSubmit": c.hungSubmit, "OddListings": c.oddListings, "LateExit": c.lateExit, "NodeFail": nodeFail,
		"Outage": outage, "Slots": slots, "Reservations": reservations,
	})
}
