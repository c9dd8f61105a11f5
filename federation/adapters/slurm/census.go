package slurm

import (
	"context"

	"gridgate/federation/adapters/internal/batch"
)

// ListAll implements batch.Census. It reads each job's user where List has its id.
func (*scheduler) ListAll(ctx context.Context, run batch.Run) ([]batch.Entry, error) {
	printed, err := run(ctx, batch.Command{Name: "squeue", Args: []string{"--noheader", "--all", "--array", "--Format=UserID:|,State:|,NumCPUs:|,Name:"}})
	entries := parseJobs(printed)
	for i := range entries {
		entries[i].User, entries[i].ID = entries[i].ID, ""
	}
	return entries, err
}
