package simulation

import (
	"context"
	"errors"
	"sync"
	"time"

	"gridgate/federation/job"
	"gridgate/internal/codec"
	"gridgate/internal/store"
	"gridgate/internal/testenv"
)

var errDead = errors.New("the process has been killed")

// process is one run of a replica, as the world meets it. It is the replica's store.Store.
type process struct {
	*world
	// holder is its name in leases. The disk's lock guards it.
	holder string

	mu sync.Mutex
	// wakes is when a pause ends, and mended when its link to the store is back.
	wakes, mended time.Time
	dead          bool
}

func (p *process) edit(change func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	change()
}

// travel is one way of a call. It heeds no context: what a paused process was about to send goes out when it wakes.
func (p *process) travel() error {
	for wait := p.upTo(3 * time.Millisecond); wait > 0; {
		time.Sleep(wait)
		p.edit(func() { wait = time.Until(p.wakes) })
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.dead {
		return errDead
	}
	return nil
}

func (p *process) reachStore() bool {
	err := p.travel()
	p.mu.Lock()
	defer p.mu.Unlock()
	return err == nil && !time.Now().Before(p.mended)
}

func (p *process) read(ctx context.Context, call func() error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if !p.reachStore() {
		return store.ErrUnavailable
	}
	err := p.disk.use(call)
	if !p.reachStore() {
		return store.ErrUnavailable
	}
	return err
}

func (p *process) write(ctx context.Context, apply func(*change) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if !p.reachStore() {
		return store.ErrUnavailable
	}
	c := &change{}
	err := p.disk.use(func() error {
		p.disk.unsynced = append(p.disk.unsynced, c)
		return apply(c)
	})
	if errors.Is(err, store.ErrUnavailable) {
		return err
	}
	time.Sleep(p.upTo(p.syncTime))
	if unsure := p.disk.sync(c); !p.reachStore() || unsure != nil {
		return store.ErrUnsure
	}
	if errors.Is(err, store.ErrFenced) {
		p.count("writes fenced off")
	}
	return err
}

func (p *process) Get(ctx context.Context, key store.Key) (record store.Record, err error) {
	err = p.read(ctx, func() error {
		if record = p.disk.records[key]; record.Version == store.Absent {
			return store.ErrNotFound
		}
		return nil
	})
	return record, err
}

func (p *process) Commit(ctx context.Context, batch *store.Batch) error {
	return p.write(ctx, func(c *change) error {
		if p.disk.check(batch) == nil {
			p.checkAuthority(batch)
		}
		return p.disk.apply(c, batch)
	})
}

// checkAuthority wants a job placed only by the leader, and moved on only by whoever holds its backend.
func (p *process) checkAuthority(batch *store.Batch) {
	for _, write := range batch.Writes {
		old := p.disk.records[write.Key].Value
		if write.Key.Kind != "job" || old == nil || write.Value == nil {
			continue
		}
		was, is := testenv.Must(codec.Decode[job.Job](old)), testenv.Must(codec.Decode[job.Job](write.Value))
		var lease string
		switch {
		case is.State == was.State || is.Spec.Sweep != nil:
			continue
		case is.State == job.StagingIn:
			lease = "lead"
		case was.State != job.Held && was.State != job.Waiting:
			lease = "backend/" + was.Attempt().Backend
		default:
			continue
		}
		if holder := p.disk.leases[lease].holder; holder != p.holder {
			p.t.Errorf("%q makes job %s %s, while %q holds %s", p.holder, is.ID, is.State, holder, lease)
		}
	}
}

func (p *process) Range(ctx context.Context, index, after string, limit int) (entries []string, err error) {
	err = p.read(ctx, func() error { entries = p.disk.entries(index, after, limit); return nil })
	return entries, err
}

func (p *process) RangeBack(context.Context, string, string, int) ([]string, error) {
	return nil, errors.ErrUnsupported // the simulation searches for no jobs
}

func (p *process) Counters(ctx context.Context, group string) (counters map[string]int64, err error) {
	err = p.read(ctx, func() error { counters = p.disk.group(group); return nil })
	return counters, err
}

func (p *process) Acquire(ctx context.Context, name, holder string, ttl time.Duration) (store.Lease, error) {
	lease := store.Lease{Name: name}
	err := p.write(ctx, func(c *change) error {
		p.holder = holder
		return p.disk.acquire(c, &lease, holder, ttl, p.fences.Add(1))
	})
	return lease, err
}

func (p *process) Holders(ctx context.Context) (map[string]string, error) {
	holders := map[string]string{}
	return holders, p.read(ctx, func() error {
		for name, lease := range p.disk.leases {
			if time.Now().Before(lease.until) {
				holders[name] = lease.holder
			}
		}
		return nil
	})
}

func (p *process) Position(ctx context.Context) (position uint64, err error) {
	err = p.read(ctx, func() error { position = p.disk.position; return nil })
	return position, err
}

func (p *process) Changes(ctx context.Context, after uint64) (keys []store.Key, position uint64, err error) {
	for {
		var grew chan struct{}
		if err := p.read(ctx, func() error {
			d := p.disk
			if position, grew = d.position, d.grew; after > position || position-after > uint64(len(d.feed)) {
				return store.ErrGap
			}
			keys = d.feed[len(d.feed)-int(position-after) : len(d.feed) : len(d.feed)]
			return nil
		}); err != nil || len(keys) > 0 {
			return keys, position, err
		}
		select {
		case <-grew:
		case <-ctx.Done():
		}
	}
}

func (*process) Close() error { return nil }
