package history

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"gridgate/federation/job"
	"gridgate/internal/codec"
	"gridgate/internal/store"
)

const (
	// settle lets the changes of a busy second share one sample.
	settle = time.Second
	// saveAfter is how much of the history a crash can lose, beside the time for which nothing changed.
	saveAfter = 5 * time.Minute
	// lastSaveTimeout keeps a store that is down from holding up a stop.
	lastSaveTimeout = time.Second
)

// savedKey holds rings. Every replica merges its own into them, so that one which starts knows what the others saw.
var savedKey = store.Key{Kind: "history", ID: "site"}

// rings has one for each span, by its name.
type rings map[string]*ring

// Source is what a Recorder records.
type Source struct {
	Slots func(context.Context) (job.Slots, error)
	Tally *Tally
	Store store.Store
	// Shared says that other replicas use the store, and have tallies of their own.
	Shared bool
}

// Recorder samples a site when it changes, and at no other time.
type Recorder struct {
	source  Source
	log     *slog.Logger
	changed chan struct{}
	// Only Run uses these. pooled is nil until the replicas' totals have been read.
	pooled  *totals
	unsaved bool

	mu    sync.Mutex
	rings rings
	// The rings have the slots up to held, which is zero before the first sample.
	slots job.Slots
	held  time.Time
}

// NewRecorder starts from the history that the store has.
func NewRecorder(ctx context.Context, source Source, log *slog.Logger) *Recorder {
	const day = 24 * time.Hour
	r := &Recorder{source: source, log: log, changed: make(chan struct{}, 1), rings: rings{
		"10m": newRing(10*time.Minute, 10*time.Second), "1h": newRing(time.Hour, time.Minute),
		"1d": newRing(day, 20*time.Minute), "7d": newRing(7*day, 2*time.Hour),
	}}
	r.warn(ctx, errors.Join(r.recall(ctx), r.sample(ctx)))
	return r
}

// Changed says that the slots or the totals may have. It does not block.
func (r *Recorder) Changed() {
	select {
	case r.changed <- struct{}{}:
	default:
	}
}

// Run records until ctx ends. While nothing changes, it has no timer.
func (r *Recorder) Run(ctx context.Context) {
	var sampleDue, saveDue <-chan time.Time
	for changed := r.changed; ; {
		select {
		case <-changed:
			changed, sampleDue = nil, time.After(settle)
		case <-sampleDue:
			changed, sampleDue = r.changed, nil
			_ = r.sample(ctx) // the federation reports an outage, and rings when it is over
			if saveDue == nil && r.unsaved {
				saveDue = time.After(saveAfter)
			}
		case <-saveDue:
			saveDue = nil
			r.warn(ctx, r.save(ctx))
		case <-ctx.Done():
			ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), lastSaveTimeout)
			r.warn(ctx, r.save(ctx))
			cancel()
			return
		}
	}
}

// Series is the span of a name, up to this moment. It does not read the store.
func (r *Recorder) Series(span string) (Series, error) {
	if r.rings[span] == nil {
		return Series{}, job.Errorf(job.Invalid, "span must be 10m, 1h, 1d or 7d, and is %.40q", span)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.rings[span].series(r.catchUpLocked()), nil
}

// catchUpLocked gives the rings the slots as they have stood until now, while r.mu is held.
func (r *Recorder) catchUpLocked() (now time.Time) {
	if now = time.Now(); !r.held.IsZero() {
		for _, ring := range r.rings {
			ring.hold(r.slots, r.held, now)
		}
		r.held = now
	}
	return now
}

func (r *Recorder) sample(ctx context.Context) error {
	slots, err := r.source.Slots(ctx)
	if err != nil {
		return err
	}
	jobs := r.source.Tally.take()
	if r.source.Shared {
		if jobs, err = r.pool(ctx, jobs); err != nil {
			return err
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	now := r.catchUpLocked()
	for _, ring := range r.rings {
		ring.bucket(ring.numberAt(now)).Jobs.add(jobs)
	}
	r.slots, r.held, r.unsaved = slots, now, r.unsaved || slots != r.slots || jobs != totals{}
	return nil
}

// pool adds this replica's jobs to those of all, and returns what all have added since the last time.
func (r *Recorder) pool(ctx context.Context, own totals) (added totals, err error) {
	all, err := poolTotals(ctx, r.source.Store, own)
	if err != nil {
		return added, err
	}
	if added = own; r.pooled != nil {
		added = all.since(*r.pooled)
	}
	r.pooled = &all
	return added, nil
}

func (r *Recorder) recall(ctx context.Context) error {
	record, err := r.source.Store.Get(ctx, savedKey)
	if errors.Is(err, store.ErrNotFound) {
		return nil
	} else if err != nil {
		return err
	}
	saved, err := codec.Decode[rings](record.Value)
	if err != nil {
		r.log.Warn("the charts' history is damaged, and starts afresh", "error", err)
		return nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for span, ring := range r.rings {
		ring.merge((*saved)[span])
	}
	return nil
}

// save may overwrite what another replica saves at the same moment, which that one's next save puts back.
func (r *Recorder) save(ctx context.Context) error {
	if err := errors.Join(r.sample(ctx), r.recall(ctx)); err != nil {
		return err
	}
	r.mu.Lock()
	write := store.Write{Key: savedKey, If: store.AnyVersion, Value: codec.Encode(&r.rings)}
	r.mu.Unlock()
	err := r.source.Store.Commit(ctx, &store.Batch{Writes: []store.Write{write}})
	r.unsaved = err != nil
	return err
}

func (r *Recorder) warn(ctx context.Context, err error) {
	if err != nil && ctx.Err() == nil {
		r.log.Warn("keeping the charts' history failed", "error", err)
	}
}
