package federation

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"gridgate/internal/crashpoint"
	"gridgate/internal/store"
)

// beatsPerLease is how often in a lease period it is renewed, and how often free ones are looked for.
const beatsPerLease = 5

// tenure is one spell of holding a lease. Its context ends with it, and what is stored under that context is fenced.
// A gateway with no replicas holds everything for good, and asks the store for no lease.
type tenure struct {
	ctx   context.Context
	end   context.CancelFunc
	lease store.Lease
	// until is when it runs out by this host's clock, which is no later than by the store's. Nil means never.
	until atomic.Pointer[time.Time]
	// doubt asks for a renewal now.
	doubt alarm

	starting sync.Mutex
	workers  sync.WaitGroup
}

type tenureKey struct{}

// ownFence stands for the lease of a gateway with no replicas.
const ownFence = 1

func newTenure(ctx context.Context, lease store.Lease) *tenure {
	t := &tenure{lease: lease, doubt: newAlarm()}
	t.ctx, t.end = context.WithCancel(context.WithValue(ctx, tenureKey{}, t))
	return t
}

// work starts a goroutine that the tenure's end waits for. After that end it starts none.
func (t *tenure) work(do func(context.Context)) {
	t.starting.Lock()
	defer t.starting.Unlock()
	if t.ctx.Err() == nil {
		t.workers.Go(func() { do(t.ctx) })
	}
}

// await returns once the tenure has ended, and all its work.
func (t *tenure) await() {
	<-t.ctx.Done()
	t.starting.Lock()
	t.starting.Unlock() //nolint:staticcheck // whoever saw the tenure alive has now added its work
	t.workers.Wait()
}

// check goes by the clock, since a process that was paused may run on before its timers do.
func (t *tenure) check() error {
	if until := t.until.Load(); until != nil && !time.Now().Before(*until) {
		t.end()
	}
	return t.ctx.Err()
}

// conditions is what a batch needs to stand only while the lease has not changed hands.
func (t *tenure) conditions() []store.Lease {
	if t == nil || t.until.Load() == nil {
		return nil
	}
	return []store.Lease{t.lease}
}

// nextBeat is the same moment for all leases, so that their renewals share a sync.
func (r *Replica) nextBeat() time.Duration {
	beat := r.Lease / beatsPerLease
	return beat - time.Duration(time.Now().UnixNano())%beat
}

// renew keeps a lease until it is lost, or its tenure is ended.
func (f *Federation) renew(t *tenure) {
	expiry := time.AfterFunc(time.Until(*t.until.Load()), t.end)
	defer expiry.Stop()
	for t.doubt.wait(t.ctx, f.replica.nextBeat()) && t.check() == nil {
		until := time.Now().Add(f.replica.Lease)
		switch lease, err := f.store.Acquire(t.ctx, t.lease.Name, f.holder, f.replica.Lease); {
		case err == nil && lease == t.lease:
			t.until.Store(&until)
			expiry.Reset(time.Until(until))
		case err == nil, errors.Is(err, store.ErrFenced):
			t.end()
		}
	}
}

// fencedStore makes each commit conditional on the lease under which its caller works.
type fencedStore struct{ store.Store }

func (s fencedStore) Commit(ctx context.Context, batch *store.Batch) error {
	t, _ := ctx.Value(tenureKey{}).(*tenure)
	fenced := *batch
	fenced.Leases = append(t.conditions(), batch.Leases...)
	if len(batch.Writes) > 0 && batch.Writes[0].Key.Kind != jobKind { // a job's write names itself
		defer crashpoint.Around("store", batch.Writes[0].Key.Kind)()
	}
	err := s.Store.Commit(ctx, &fenced)
	if t != nil && errors.Is(err, store.ErrFenced) {
		t.doubt.ring()
	}
	return err
}
