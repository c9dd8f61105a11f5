package batchtest

import (
	"context"
	"strings"
	"testing"

	"gridgate/federation/adapters/internal/batch"
)

// Next parts what one command prints from what the next does, in a seed of FuzzOutput.
const Next = "\x00"

// FuzzOutput holds that whatever a batch system's commands print gives an error or figures that are not negative.
func FuzzOutput(f *testing.F, fresh func() batch.Scheduler, seeds ...string) {
	for _, seed := range seeds {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, printed string) {
		replay := func() batch.Run {
			rest := printed
			return func(context.Context, batch.Command) (next string, _ error) {
				next, rest, _ = strings.Cut(rest, Next)
				return next, nil
			}
		}
		scheduler := fresh()
		if cluster, err := scheduler.Survey(t.Context(), replay()); err == nil {
			for _, node := range cluster.Nodes {
				if node.Slots < 0 {
					t.Fatalf("a node has %d slots", node.Slots)
				}
			}
		}
		_, _ = scheduler.List(t.Context(), replay())
		_, _ = scheduler.Inquire(t.Context(), replay(), "7")
		if booker, books := scheduler.(batch.Booker); books {
			_, _ = booker.Bookings(t.Context(), replay(), "")
		}
	})
}
