// Package ssh runs jobs on a plain Linux host that shares no files with the gateway, and lets the batch
// adapters reach a cluster through its login node. It needs nothing installed there but sshd.
package ssh

import (
	"cmp"
	"context"
	"time"

	"gridgate/federation"
	"gridgate/federation/adapters/internal/batch"
	"gridgate/federation/adapters/internal/hostload"
	"gridgate/federation/job"
)

const (
	// refresh is how often an idle host is checked. Its size does not change.
	refresh = 30 * time.Second
	// exitWait can be short, as the host reads its own disk.
	exitWait = 5 * time.Second
)

// Options configures a Backend.
type Options struct {
	Login Login
	// Slots defaults to the number of the host's CPUs.
	Slots int
	// MPILauncher is put before an MPI job's executable, with {processes} replaced by their number.
	// The default is mpiexec -n {processes}, if that is on the login's PATH.
	MPILauncher []string
	// Poll is the rest between two status calls, while there are jobs. The default is 1 s.
	Poll      time.Duration
	Allowance job.Allowance
}

// Backend is a federation.Backend. All that is known of a job is in its folder on the host.
type Backend struct {
	*batch.Backend
	keepers     *keepers
	hasLauncher bool
	meter       hostload.Meter
}

// New makes a Backend. It does not touch the network.
func New(options Options) *Backend {
	k := &keepers{slots: options.Slots, allowance: options.Allowance}
	b := &Backend{keepers: k, hasLauncher: len(options.MPILauncher) > 0, Backend: batch.New(k, batch.Options{
		Host: NewHost(options.Login), MPILauncher: options.MPILauncher, Poll: cmp.Or(options.Poll, time.Second), ExitWait: exitWait,
	})}
	b.meter = hostload.Meter{Dir: ".", Shell: b.Shell}
	return b
}

// Measure implements federation.Gauge.
func (b *Backend) Measure(ctx context.Context) (map[string]float64, error) {
	return b.meter.Measure(ctx)
}

// Probe implements federation.Backend. The slots are the gateway's own to count, so they are no shared leaf.
func (b *Backend) Probe(ctx context.Context) (federation.Site, error) {
	site, err := b.Backend.Probe(ctx)
	site.Leaves, site.Refresh, site.MPI = nil, refresh, b.hasLauncher || b.keepers.hasMPI.Load()
	return site, err
}
