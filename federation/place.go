package federation

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"golang.org/x/time/rate"

	"gridgate/federation/job"
	"gridgate/internal/broker/policy"
	"gridgate/internal/store"
)

const (
	// maxRound bounds the placements that share one sync.
	maxRound = 256
	// maxSkipped bounds the jobs of one queue that a round passes over.
	maxSkipped = 32
	// replanEvery is how soon a job that waits by choice is looked at again, since time changes its plan.
	replanEvery = 5 * time.Second
)

// placer is what placement carries from round to round.
type placer struct {
	throttle *rate.Limiter
	// last is the order of the backend that was last chosen.
	last int
	// passed is each queue's passedSince.
	passed map[string]time.Time
	// singly is for commit.
	singly bool
	// These are reused for each job.
	prospects []prospect
	options   []policy.Option
}

func newPlacer() *placer { return &placer{throttle: rate.NewLimiter(rate.Inf, 1), last: -1} }

// placeJobs binds waiting jobs to backends, whenever either changes.
func (f *Federation) placeJobs(ctx context.Context) {
	for p := newPlacer(); ; {
		f.rush.giveWay(ctx)
		retry, err := f.placeRound(ctx, p)
		if err != nil {
			f.warn(ctx, "placing jobs failed", err)
			retry = storeRetry
		}
		if !f.placement.wait(ctx, retry) {
			return
		}
	}
}

// round places jobs in a fair order, across all queues, and stores that in one batch.
type round struct {
	*outlook
	*placer
	drafts []*draft
	// taken holds the backends that have been given a job.
	taken map[string]bool
	// left is what remains of the budget of each sweep or job that has been planned for.
	left map[job.ID]job.Money
	// refusals holds, by owner and VO, what overspent has found.
	refusals map[[2]string]*job.Error
	// trials are the backends that were set aside, and have been given a job.
	trials []*member
	// retry is how soon time alone may let a job go. Zero means never.
	retry time.Duration
}

func (f *Federation) placeRound(ctx context.Context, p *placer) (retry time.Duration, err error) {
	f.placing.Lock()
	defer f.placing.Unlock()
	var turn []store.Write
	if !f.calendars.isEmpty() || slices.ContainsFunc(f.current.Load().members, (*member).limitsUsers) {
		if turn, err = f.takeTurn(ctx); err != nil {
			return 0, err
		}
	}
	o, err := f.lookOut(ctx)
	if err != nil || o.site[waitingCounter] == 0 {
		p.passed = nil
		return 0, err
	}
	r := &round{outlook: o, placer: p, taken: map[string]bool{}, left: map[job.ID]job.Money{}, refusals: map[[2]string]*job.Error{}}
	all, err := r.queues(ctx)
	for q := range r.inTurn(all) {
		if len(r.drafts) >= maxRound || r.throttled() {
			break
		}
		if err = r.consider(ctx, q); err != nil {
			break
		}
	}
	p.passed = map[string]time.Time{}
	for _, q := range all {
		if !q.served && (!q.passedSince.IsZero() || slices.ContainsFunc(q.backends, func(name string) bool { return r.taken[name] })) {
			p.passed[q.name] = cmp.Or(q.passedSince, r.at)
		}
	}
	for _, m := range r.trials {
		f.shareRecord(ctx, m)
	}
	err = errors.Join(err, r.commit(ctx, turn))
	return r.retry, err
}

func (r *round) throttled() bool {
	limit := rate.Limit(cmp.Or(r.config.Brokering.DispatchRate, float64(rate.Inf)))
	if r.throttle.Limit() != limit {
		r.throttle = rate.NewLimiter(limit, 1+int(min(limit/20, maxRound))) // timers are coarse
	}
	missing := 1 - r.throttle.TokensAt(r.at)
	if limit == rate.Inf || missing <= 0 {
		return false
	}
	r.retry = max(time.Duration(missing/float64(limit)*float64(time.Second)), time.Millisecond)
	return true
}

// commit stores the round in one batch. If that passed a ceiling, the next round's jobs are stored one by one, so that
// one job's ceiling cannot stall all the others for good.
func (r *round) commit(ctx context.Context, turn []store.Write) (err error) {
	size := max(len(r.drafts), 1)
	if r.singly {
		size, r.singly = 1, false
	}
	for drafts := range slices.Chunk(r.drafts, size) {
		drafts[0].beside = append(drafts[0].beside, turn...)
		failed := r.write(ctx, drafts...)
		if _, full := errors.AsType[*store.FullError](failed); full && size > 1 {
			r.singly, r.retry = true, time.Millisecond
		} else if !full && !errors.Is(failed, store.ErrConflict) { // the change that came between starts another round
			err = errors.Join(err, failed)
		}
		for _, d := range drafts {
			if d.post == nil || (failed != nil && !errors.Is(failed, store.ErrUnsure)) {
				continue
			}
			// With no post now, the next one finds the job.
			if p := r.postOf(d.post.backend); p != nil {
				p.drive(d.ID, d.Attempt().Token, failed == nil && p == d.post)
			}
		}
	}
	return err
}

// consider decides on the job at the head of a queue, and moves the queue on.
func (r *round) consider(ctx context.Context, q *queue) error {
	j, version, err := r.load(ctx, q.head())
	if job.HasCode(err, job.NotFound) || (err == nil && j.State != job.Waiting) {
		return r.advance(ctx, q)
	}
	var refusal *job.Error
	if err == nil {
		refusal, err = r.overspent(ctx, j)
	}
	if err != nil {
		return err
	}
	if isBooked(j) {
		if err := r.placeInside(ctx, q, j, version); err != nil || len(q.page) == 0 {
			return err
		}
		return r.advance(ctx, q)
	}
	open := r.open(q.backends)
	eligible, err := r.config.eligible(j)
	switch {
	case refusal != nil: // left to wait, perhaps for weeks, it would count against the site's free slots
		r.draft(j, version).Failure = refusal
		conclude(j)
	case err != nil || classOf(eligible) != q.Class: // its choice of backends has changed since it began to wait
		r.config.enqueue(r.draft(j, version).Job)
	case len(open) == 0, !j.HoldsClaim() && (r.atCap(j) != "" || !slices.ContainsFunc(open, func(v *vacancy) bool { return v.room > 0 && v.admits(j.Owner) })):
		// An owner whom others have long kept out of a backend must get a turn.
		if i := slices.IndexFunc(open, func(v *vacancy) bool { return !v.admits(j.Owner) }); i >= 0 && r.hasAged(q) && r.atCap(j) == "" {
			open[i].room = 0
		}
		q.page = nil
		return nil
	default:
		if err := r.place(ctx, q, j, version, open); err != nil || len(q.page) == 0 {
			return err
		}
	}
	return r.advance(ctx, q)
}

func (r *round) draft(j *job.Job, version uint64) *draft {
	r.drafts = append(r.drafts, newDraft(j, version))
	return r.drafts[len(r.drafts)-1]
}

func (r *round) place(ctx context.Context, q *queue, j *job.Job, version uint64, open []*vacancy) error {
	a, err := r.appraise(j)
	if err != nil {
		return err
	}
	if j.OpenClaim() != nil {
		a.criteria = &criteria{policy: policy.MostFree} // its offer has been judged
	}
	r.prospects = a.prospects(open, r.prospects[:0])
	r.options = optionsOf(r.prospects, r.options[:0])
	plan, err := r.plan(ctx, q, a)
	if err != nil {
		return err
	}
	chosen := plan.Next(r.options)
	switch {
	case j.HoldsClaim():
		r.bind(r.draft(j, version), q, a, &r.prospects[0])
	case chosen >= 0:
		r.bind(r.draft(j, version), q, a, &r.prospects[chosen])
	case j.Spec.Wishes.Budget != nil && len(r.prospects) == len(q.backends) && !q.served && !slices.ContainsFunc(r.prospects, r.affords(j)):
		d := r.draft(j, version)
		d.Failure = job.Errorf(job.OverLimit, "the budget of %s is spent: at the run times now expected, no backend is cheap enough", j.Spec.Wishes.Budget)
		conclude(j)
	default:
		r.passOver(q, a, plan)
	}
	return nil
}

// passOver leaves a job waiting. If it is too wide for what is free, the backend with most room is closed for this round,
// so that narrower jobs behind it cannot keep it out for ever.
func (r *round) passOver(q *queue, a *appraiser, plan policy.Plan) {
	var roomiest *vacancy
	for i, p := range r.prospects {
		if wanted := !policy.IsEconomic(a.policy) || plan[i] > 0; wanted && !p.blocked && p.room > 0 && p.slots <= p.ceiling && p.admits(q.Owner) && (roomiest == nil || p.room > roomiest.room) {
			roomiest = p.vacancy
		}
	}
	if roomiest != nil {
		roomiest.room = 0
		return
	}
	if a.changes() || !a.job.Spec.Wishes.Deadline.IsZero() {
		r.retry = cmp.Or(r.retry, replanEvery)
	}
	if q.skipped++; q.isSweep() || q.skipped >= maxSkipped {
		q.page = nil
	}
}

// bind drafts the intent to run a job on a backend, and claims the slots.
func (r *round) bind(d *draft, q *queue, a *appraiser, p *prospect) {
	if p.Run == 0 {
		a.estimate(p)
	}
	attempt := job.Attempt{
		Backend: p.Name, Token: r.randomWord(10), Slots: p.slots, Remote: p.site.Remote, Placed: r.at,
		Due: r.at.Add(p.start + p.Run), Cost: p.Cost, Queues: p.Free == 0 && !d.HoldsClaim(),
	}
	if p.site.keepsCalendar() && p.member != mover {
		attempt.Until = untilOf(r.at, p.size.Spec)
	}
	if claim := d.OpenClaim(); claim != nil {
		attempt.Cost, attempt.Due = claim.Cost, r.at.Add(claim.Takes)
	}
	if !d.HoldsClaim() {
		ceiling := p.ceiling
		if p.queues {
			ceiling += attempt.Slots - 1
		}
		d.ceilings = r.ceilings(d.Job, p.vacancy, ceiling)
		p.fill(d.Owner, &attempt)
	}
	if budget := d.Spec.Wishes.Budget; budget != nil && q.isSweep() {
		d.ceilings[counter{sweepCounters + q.Lane, costCounter}] = int64(*budget)
	}
	if p.onTrial {
		r.trials = append(r.trials, p.member)
		r.startTrial(&p.record)
	}
	if q.plan != nil {
		q.plan[p.Name]--
		r.left[payerOf(d.Job)] -= attempt.Cost
	}
	r.last, r.taken[p.Name] = p.order, true
	r.launch(d, q, attempt)
}

func (r *round) launch(d *draft, q *queue, attempt job.Attempt) {
	if !d.HoldsClaim() {
		for name, n := range sharesOf(d.Job, attempt.Slots) {
			r.placed[name] += n
		}
	}
	if d.post = r.postOf(attempt.Backend); d.post != nil {
		attempt.Fence = d.post.lease.Fence
	}
	d.State, d.Attempts, q.served = job.StagingIn, append(d.Attempts, attempt), true
	r.throttle.AllowN(r.at, 1)
}

// A class is the set of backends that some waiting jobs share.
func classOf(backends []string) string { return strings.Join(backends, ",") }

func backendsOf(class string) []string { return strings.Split(class, ",") }
