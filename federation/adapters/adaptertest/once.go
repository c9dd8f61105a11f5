package adaptertest

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"

	"gridgate/federation"
	"gridgate/federation/job"
	"gridgate/internal/fedtest"
	"gridgate/internal/testenv"
)

// counted is a job that leaves a mark for each run, and exits 7.
func (tr *trial) counted(script string) job.ID {
	return tr.Accept(fedtest.Shell(fmt.Sprintf("printf x >> '%s/runs'; %s; exit 7", tr.Shared, script)))
}

func (tr *trial) ranOnce(id job.ID) {
	tr.t.Helper()
	tr.finishes(id, 7)
	if marks, err := os.ReadFile(filepath.Join(tr.Shared, "runs")); string(marks) != "x" {
		tr.t.Errorf("the job ran %d times (%v)", len(marks), err)
	}
}

func runsThroughRestart(tr *trial) {
	gate := tr.gate()
	id := tr.counted(gate.Wait())
	tr.Await(id, job.Running)
	tr.start(tr.harness.Open(tr.t))
	gate.Open()
	tr.ranOnce(id)
}

func endsDuringRestart(tr *trial) {
	gate, end := tr.gate(), testenv.NewGate(tr.t, tr.Shared, "end")
	id := tr.counted(gate.Wait() + "; exec 9< '" + filepath.Join(tr.Shared, "end") + "'")
	tr.Await(id, job.Running)
	gate.Reached() // a site that fetches the files needs the gateway until then
	tr.Stop()
	gate.Open()
	if end.Reached(); !end.Deserted(testenv.Patience) {
		tr.t.Fatal("the job did not end")
	}
	tr.start(tr.harness.Open(tr.t))
	tr.ranOnce(id)
}

// tampered replaces a backend's first Submit.
type tampered struct {
	federation.Backend
	once  sync.Once
	first func(ctx context.Context, task *federation.Task)
}

func (b *tampered) Submit(ctx context.Context, task *federation.Task) (status federation.Status, err error) {
	b.once.Do(func() {
		b.first(ctx, task)
		err = errors.New("the reply was lost")
	})
	if err != nil {
		return status, err
	}
	return b.Backend.Submit(ctx, task)
}

func (tr *trial) tamper(first func(ctx context.Context, submit func())) {
	backend := tr.harness.Open(tr.t)
	tr.start(&tampered{Backend: backend, first: func(ctx context.Context, task *federation.Task) {
		first(ctx, func() {
			if _, err := backend.Submit(ctx, task); err != nil {
				tr.t.Logf("a submit had no answer: %v", err)
			}
		})
	}})
}

func lostReply(tr *trial) {
	tr.tamper(func(_ context.Context, submit func()) { submit() })
	tr.ranOnce(tr.counted("true"))
}

// racingSubmits is a gateway that was thought dead, with a submit still in flight.
func racingSubmits(tr *trial) {
	tr.tamper(func(_ context.Context, submit func()) {
		var racing sync.WaitGroup
		for range 3 {
			racing.Go(submit)
		}
		racing.Wait()
	})
	tr.ranOnce(tr.counted("true"))
}

func diesAfterSubmit(tr *trial) {
	submitted := make(chan struct{})
	tr.tamper(func(ctx context.Context, submit func()) {
		submit()
		close(submitted)
		<-ctx.Done()
	})
	id := tr.counted("true")
	<-submitted
	tr.start(tr.harness.Open(tr.t))
	tr.ranOnce(id)
}
