package gridengine_test

import (
	"errors"
	"net/url"
	"strconv"
	"syscall"
	"testing"
	"time"

	"gridgate/federation"
	"gridgate/federation/adapters/adaptertest"
	"gridgate/federation/adapters/gridengine"
	"gridgate/federation/adapters/internal/batchtest"
	testbed "gridgate/internal/testbed/gridengine"
	"gridgate/internal/testenv"
)

// cell is a real Grid Engine, with the tests that it serves as its methods.
type cell struct{ *testbed.Cell }

func (c cell) options() gridengine.Options {
	return gridengine.Options{ToolsDir: c.BinDir, ToolsEnv: c.Env, Poll: 500 * time.Millisecond}
}

func (c cell) open(*testing.T) federation.Backend {
	return gridengine.New(gridengine.Cell{Queue: "all.q"}, c.options())
}

// openUnshared leaves jobs the gateway's port, and no sight of its sessions.
func (c cell) openUnshared(*testing.T) federation.Backend {
	options := c.options()
	options.Unshared = true
	return batchtest.Before(gridengine.New(gridengine.Cell{Queue: "all.q"}, options), func(task *federation.Task) error {
		port := testenv.Must(strconv.Atoi(testenv.Must(url.Parse(task.Endpoint.URL)).Port()))
		if err := c.Admit(port); err != nil && !errors.Is(err, syscall.EADDRINUSE) {
			return err
		}
		return c.Hide(task.Account.Sessions)
	})
}

func TestRealGridEngine(t *testing.T) {
	c := cell{testbed.StartWith(t, 64)}
	suite := func(open func(*testing.T) federation.Backend) func(*testing.T) {
		// The limit also covers the fetching of files, while every other test starts its jobs.
		return func(t *testing.T) { adaptertest.Run(t, adaptertest.Harness{Open: open, ShortestWallTime: 15}) }
	}
	batchtest.Together(t, map[string]func(*testing.T){
		"Suite": suite(c.open), "Unshared": suite(c.openUnshared),
		"Resources": c.resources, "ErrorState": c.errorState, "Refusals": c.refusals, "DeletedThere": c.deletedThere, "Slots": slots,
		"Reservations": reservations,
	})
}
