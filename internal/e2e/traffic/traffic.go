// Package traffic plays users who submit jobs over every front while a test breaks things, and judges what became of them.
package traffic

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"gridgate/federation"
	"gridgate/federation/job"
	"gridgate/internal/e2e/rig"
	"gridgate/internal/testenv"
)

// Traffic is the world around one gateway or cluster: a ledger, a web server for files, and users.
type Traffic struct {
	*Ledger
	// JobPatience is how long a user waits for a job's end.
	JobPatience time.Duration

	t       testing.TB
	gateway *rig.Gateway
	storage *httptest.Server
	// delivered has each output that storage has received in full, by its token.
	delivered sync.Map
}

// New starts the web server.
func New(t testing.TB, gateway *rig.Gateway) *Traffic {
	w := &Traffic{Ledger: NewLedger(filepath.Join(gateway.Shared(), "runs")), JobPatience: rig.Patience, t: t, gateway: gateway}
	w.storage = httptest.NewServer(http.HandlerFunc(w.serveFile))
	t.Cleanup(func() { w.storage.CloseClientConnections(); w.storage.Close() })
	return w
}

// inputOf is what a staged job copies to its output.
func inputOf(token string) string { return "the input of " + token }

func (w *Traffic) serveFile(reply http.ResponseWriter, r *http.Request) {
	token := path.Base(r.URL.Path)
	if r.Method != http.MethodPut {
		fmt.Fprint(reply, inputOf(token))
	} else if body, err := io.ReadAll(r.Body); err == nil {
		w.delivered.Store(token, string(body))
	}
}

// Settle waits until the gateway and those below it have nothing left to do, and fails the test unless every promise
// was kept, no stored job has failed, and every slot is free. No user may be at work.
func (w *Traffic) Settle(t testing.TB, below ...*rig.Gateway) Verdict {
	t.Helper()
	gateways := append([]*rig.Gateway{w.gateway}, below...)
	for _, g := range gateways {
		w.awaitIdle(t, g)
	}
	verdict := testenv.Must(w.Judge())
	if err := verdict.Err(); err != nil {
		t.Error(err)
	}
	for _, g := range gateways {
		g.Until("every slot to be free", func() bool { slots := g.Site().Slots; return slots.Used == 0 && slots.Total > 0 })
	}
	return verdict
}

func (w *Traffic) awaitIdle(t testing.TB, g *rig.Gateway) {
	t.Helper()
	var held []job.Summary
	g.Until("every job that is not held to end", func() bool {
		unfinished := g.Select(federation.Filter{Unfinished: true})
		held = nil
		for _, j := range unfinished {
			if j.State == job.Held {
				held = append(held, j)
			}
		}
		return len(held) == len(unfinished)
	})
	if len(held) > w.abandoned {
		t.Errorf("%d jobs are held, and clients have abandoned only %d: %+v", len(held), w.abandoned, held)
	}
	for _, j := range g.Jobs() {
		if j.State == job.Failed && j.Code != job.HoldExpired || j.Code == job.SystemCancelled {
			w.Blame(cmp.Or(j.Name, string(j.ID)), fmt.Errorf("the stored job %s is %s: %s", j.ID, j.State, j.Reason))
		}
	}
}

// errRefused marks an answer that another try would not change, and errClosed one that says "not now, and nothing was stored".
// Any other error is no answer.
var (
	errRefused = errors.New("refused")
	errClosed  = errors.New("closed")
)

// meaning sorts an error by the code that the gateway gave it, if any.
func meaning(code job.Code, err error) error {
	switch {
	case err == nil, code == "", code == job.Internal:
		return err
	case code == job.Closed:
		return fmt.Errorf("%w: %w", errClosed, err)
	}
	return fmt.Errorf("%w (%s): %w", errRefused, code, err)
}

// Persist repeats a request that is safe to repeat until it has an answer.
func Persist(ctx context.Context, request func(context.Context) error) error {
	return persist(ctx, func(ctx context.Context) error { return besMeaning(request(ctx)) })
}
