package cli

import "github.com/KimMachineGun/automemlimit/memlimit"

// ballastBytes is how much more garbage may gather before the collector runs. A gateway keeps its jobs in the store, so
// its heap is so small that under load the collector would hardly rest. More would save little, and show as memory.
const ballastBytes = 4 << 20

// ballast is never touched, and so takes no memory itself.
var ballast []byte

// tuneCollector also makes it work harder under a cgroup's cap, before the kernel steps in. Its error says that there is none.
func tuneCollector() error {
	if ballast == nil {
		ballast = make([]byte, ballastBytes)
	}
	_, err := memlimit.Set(memlimit.WithRatio(0.8))
	return err
}
