package federation

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"slices"
	"sync"
	"time"

	"gridgate/federation/job"
	"gridgate/internal/store"
)

const (
	// maxRound bounds the placements that share one sync.
	maxRound = 256
	// moverSlots bounds the jobs at once that only move files. They are placed on a backend with no name.
	moverSlots = 64
)

// placeJobs binds waiting jobs to backends, whenever either changes.
func (f *Federation) placeJobs(ctx context.Context) {
	for {
		var retry time.Duration
		if err := f.placeRound(ctx); err != nil {
			f.warn(ctx, "placing jobs failed", err)
			retry = storeRetry
		}
		if !f.placement.wait(ctx, retry) {
			return
		}
	}
}

// vacancy is what one backend can still take in a round.
type vacancy struct {
	name string
	site Site
	// ceiling is the most slots that may be claimed there, and room what is left of it.
	ceiling, room int
	// queues lets a job wider than the room go, so that a busy cluster is not closed to wide jobs.
	queues bool
	// trial is the record of a backend that is set aside, and takes only one job.
	trial *record
}

func (v *vacancy) need(spec *job.Spec) int {
	if spec.Exclusive && v.site.Hosts == 1 {
		return v.site.Slots
	}
	if v.name == "" {
		return 1
	}
	return spec.SlotCount()
}

func (v *vacancy) takes(spec *job.Spec) bool {
	return v.room >= v.need(spec) || (v.queues && v.room > 0)
}

func (c *configuration) vacancies(counters map[string]int64, now time.Time) map[string]*vacancy {
	vacancies := map[string]*vacancy{"": {ceiling: moverSlots}}
	for _, m := range c.members {
		latest := m.latest.Load()
		aside, mayTry := m.record.standing(now)
		if latest.stale != nil || latest.site.Slots == 0 || counters[drainedCounter+m.Name] > 0 || (aside != "" && !mayTry) {
			continue
		}
		queued := m.maxQueued(&latest.site)
		vacancies[m.Name] = &vacancy{name: m.Name, site: latest.site, ceiling: latest.site.share() + queued, queues: queued > 0}
		if mayTry {
			vacancies[m.Name].trial = &m.record
		}
	}
	for name, v := range vacancies {
		v.room = v.ceiling - int(counters[claimedCounter+name])
	}
	return vacancies
}

// choose picks the backend that takes the job, by its rank and then by room. If none does, the first is closed for
// this round, so that younger, narrower jobs cannot keep this one out for ever.
func choose(spec *job.Spec, candidates []*vacancy) *vacancy {
	slices.SortStableFunc(candidates, func(a, b *vacancy) int { return cmp.Or(cmp.Compare(b.rank(spec), a.rank(spec)), b.room-a.room) })
	for _, v := range candidates {
		if v.takes(spec) {
			v.room -= v.need(spec)
			return v
		}
	}
	if len(candidates) > 0 {
		candidates[0].room = 0
	}
	return nil
}

// queue is a cursor on one class of waiting jobs.
type queue struct {
	demand
	next func() (string, error, bool)
	head job.ID
}

func (q *queue) advance() error {
	id, err, _ := q.next()
	q.head = job.ID(id)
	return err
}

// round places the oldest jobs that fit, across all classes.
type round struct {
	*Federation
	config    *configuration
	vacancies map[string]*vacancy
	writes    []func() error
}

func (f *Federation) placeRound(ctx context.Context) error {
	counters, err := f.store.Counters(ctx, siteCounters)
	if err != nil {
		return err
	}
	var queues []*queue
	for _, d := range wantedSlots(counters) {
		next, stop := iter.Pull2(f.entries(ctx, waitingIndex+d.class, 16))
		defer stop()
		queues = append(queues, &queue{demand: d, next: next})
		if err := queues[len(queues)-1].advance(); err != nil {
			return err
		}
	}
	config := f.current.Load()
	r := &round{Federation: f, config: config, vacancies: config.vacancies(counters, f.now())}
	for len(r.writes) < maxRound && err == nil {
		if queues = slices.DeleteFunc(queues, func(q *queue) bool { return q.head == "" }); len(queues) == 0 {
			break
		}
		err = r.consider(ctx, slices.MinFunc(queues, func(a, b *queue) int { return cmp.Compare(a.head, b.head) }))
	}

	failures := make([]error, len(r.writes))
	var writing sync.WaitGroup
	for i, write := range r.writes {
		writing.Go(func() { failures[i] = write() })
	}
	writing.Wait()
	return errors.Join(append(failures, err)...)
}

// consider decides on the job at the head of a queue, and moves the queue on.
func (r *round) consider(ctx context.Context, q *queue) error {
	j, _, err := r.load(ctx, q.head)
	if job.HasCode(err, job.NotFound) || (err == nil && j.State != job.Waiting) {
		return q.advance()
	}
	if err != nil {
		return err
	}
	if eligible, err := r.config.eligible(j); err != nil || classOf(eligible) != q.class {
		r.writes = append(r.writes, func() error { return r.requeue(ctx, j.ID) })
		return q.advance()
	}
	var candidates []*vacancy
	for _, name := range q.backends {
		if v := r.vacancies[name]; v != nil && v.room > 0 {
			candidates = append(candidates, v)
		}
	}
	if len(candidates) == 0 {
		q.head = ""
		return nil
	}
	if v := choose(&j.Spec, candidates); v != nil {
		if v.trial != nil {
			v.room = 0
			r.startTrial(v.trial)
		}
		r.writes = append(r.writes, func() error { return r.bind(ctx, j.ID, v) })
	}
	return q.advance()
}

// requeue moves a job whose choice of backends has changed since it began to wait.
func (f *Federation) requeue(ctx context.Context, id job.ID) error {
	_, err := f.update(ctx, id, func(d *draft) error {
		if d.State != job.Waiting {
			return errUnchanged
		}
		f.current.Load().enqueue(d.Job)
		return nil
	})
	return err
}

// bind stores the intent to run a job on a backend, claims the slots, and starts the attempt's driver.
func (f *Federation) bind(ctx context.Context, id job.ID, v *vacancy) error {
	token := f.randomWord(10)
	j, err := f.update(ctx, id, func(d *draft) error {
		if d.State != job.Waiting {
			return errUnchanged
		}
		attempt := job.Attempt{Backend: v.name, Token: token, Slots: v.need(&d.Spec), Remote: v.site.Remote, Placed: f.now()}
		d.State, d.Attempts = job.StagingIn, append(d.Attempts, attempt)
		ceiling := v.ceiling
		if v.queues {
			ceiling += attempt.Slots - 1
		}
		d.ceilings = map[counter]int64{{siteCounters, claimedCounter + v.name}: int64(ceiling)}
		return nil
	})
	if _, full := errors.AsType[*store.FullError](err); full || job.HasCode(err, job.NotFound) {
		return nil // the change that came between starts another round
	}
	if err == nil && j.Attempt() != nil && j.Attempt().Token == token {
		f.startDriver(j, false)
	}
	return err
}
