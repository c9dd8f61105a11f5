package batch

import (
	"context"
	"strings"

	"gridgate/federation"
)

// Census is a Scheduler whose List leaves out other people's jobs, or their users.
type Census interface {
	// ListAll describes everybody's jobs, with their User.
	ListAll(ctx context.Context, run Run) ([]Entry, error)
}

// Measure implements federation.Gauge. Every job that this backend did not submit is local.
func (b *Backend) Measure(ctx context.Context) (map[string]float64, error) {
	list := b.scheduler.List
	if census, is := b.scheduler.(Census); is {
		list = census.ListAll
	}
	entries, err := list(ctx, b.runFor(nil))
	jobs, users := map[State]float64{}, map[string]bool{}
	for _, entry := range entries {
		if (entry.State == Queued || entry.State == Running || entry.State == Suspended) && !strings.HasPrefix(entry.Name, b.prefix) {
			jobs[entry.State], users[entry.User] = jobs[entry.State]+1, true
		}
	}
	return map[string]float64{
		federation.LocalJobsRunning: jobs[Running] + jobs[Suspended], federation.LocalJobsWaiting: jobs[Queued], federation.LocalUsers: float64(len(users)),
	}, err
}

// Shell runs /bin/sh where the batch system's commands run.
func (b *Backend) Shell(ctx context.Context, args ...string) (string, error) {
	return b.runFor(nil)(ctx, Command{Name: "/bin/sh", Args: args})
}
