package federation

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"slices"
	"strings"
	"time"

	"gridgate/federation/job"
	"gridgate/internal/codec"
)

// priorityStep is the wait that one point of priority is worth, so that no priority starves a job.
const priorityStep = time.Hour

// firmLane is for jobs whose slots are held for them.
const firmLane = "firm"

// line is what the waiting jobs of one queue have in common. Placement looks at the heads of queues, never at all jobs.
type line struct {
	_     struct{} `cbor:",toarray"`
	Class string
	// Lane keeps apart the jobs that may have to wait while there is room.
	Lane      string
	VO, Owner string
	Share     float64
}

func lineOf(j *job.Job) string {
	l, wishes := line{Class: j.Class, VO: j.VO, Owner: j.Owner, Share: j.Grant.Share}, &j.Spec.Wishes
	if isBooked(j) {
		l.Lane = bookedLane + string(wishes.Reservation)
	} else if sweep, _, isMember := j.ID.InSweep(); isMember {
		l.Lane = string(sweep)
	} else if j.HoldsClaim() {
		l.Lane = firmLane
	} else if wishes.Requirements+wishes.Policy != "" || wishes.Budget != nil || !wishes.Deadline.IsZero() {
		l.Lane = "wishes/" + opaque(wishes.Requirements+wishes.Policy)
	}
	return string(codec.Encode(&l))
}

// placeInLine sorts by priority and age, and ends with the job's id.
func placeInLine(j *job.Job) string {
	_, member, _ := j.ID.InSweep()
	since := j.Submitted().Add(time.Duration(member)*time.Microsecond - time.Duration(j.Spec.Wishes.Priority)*priorityStep)
	return fmt.Sprintf("%014x %s", since.UnixMicro(), j.ID)
}

// queue is a cursor on one line of waiting jobs.
type queue struct {
	line
	name, index string
	backends    []string
	// page starts with the head. It is empty once the queue has nothing more for this round.
	page []string
	// ownerLoad and voLoad are past usage, in slots.
	ownerLoad, voLoad, voShare float64
	// passedSince is when another queue first took one of its backends while it got nothing.
	passedSince time.Time
	served      bool
	skipped     int
	// plan counts what an economic policy has left for each backend.
	plan map[string]int64
}

func (q *queue) head() job.ID {
	_, id, _ := strings.Cut(q.page[0], " ")
	return job.ID(id)
}

func (q *queue) isSweep() bool {
	return q.Lane != "" && q.Lane != firmLane && !strings.Contains(q.Lane, "/")
}

func (r *round) turnPage(ctx context.Context, q *queue, after string) (err error) {
	q.page, err = r.store.Range(ctx, q.index, after, min(max(2*len(r.drafts), 4), maxRound))
	return err
}

func (r *round) advance(ctx context.Context, q *queue) error {
	if len(q.page) == 1 {
		return r.turnPage(ctx, q, q.page[0])
	}
	q.page = q.page[1:]
	return nil
}

// queues opens every line that has jobs.
func (r *round) queues(ctx context.Context) (queues []*queue, err error) {
	lines, err := r.store.Counters(ctx, lineCounters)
	if err != nil {
		return nil, err
	}
	for name := range lines {
		l, err := codec.Decode[line]([]byte(name))
		if err != nil {
			return nil, err
		}
		q, halfLife := &queue{line: *l, name: name, index: waitingIndex + opaque(name), backends: backendsOf(l.Class), passedSince: r.passed[name]}, r.config.Brokering.HalfLife
		q.ownerLoad, q.voLoad = r.memory.Load(ownerShare+l.Owner, r.at, halfLife), r.memory.Load(voShare+l.VO, r.at, halfLife)
		q.voShare = cmp.Or(r.config.voNamed(l.VO).Share, 1)
		if err := r.turnPage(ctx, q, ""); err != nil {
			return nil, err
		}
		queues = append(queues, q)
	}
	return queues, nil
}

// inTurn yields the queue that comes first, again and again until none has a head. Only a placement changes the order
// of the others, so queues that get nothing share one sort.
func (r *round) inTurn(all []*queue) iter.Seq[*queue] {
	return func(yield func(*queue) bool) {
		spent := func(q *queue) bool { return len(q.page) == 0 }
		for queues, sorted := slices.DeleteFunc(slices.Clone(all), spent), false; len(queues) > 0; {
			q, drafted := queues[0], len(r.drafts)
			if !sorted {
				q = slices.MinFunc(queues, r.before)
			}
			switch {
			case !yield(q):
				return
			case len(r.drafts) > drafted:
				queues, sorted = slices.DeleteFunc(queues, spent), false
			case !sorted:
				queues, sorted = slices.DeleteFunc(queues, spent), true
				slices.SortFunc(queues, r.before)
			case spent(q):
				queues = queues[1:]
			default:
				behind, _ := slices.BinarySearchFunc(queues[1:], q, r.before)
				copy(queues, queues[1:behind+1])
				queues[behind] = q
			}
		}
	}
}

// usage is what a queue's VO and its owner use and have used, against their shares. An owner in no VO is one of its own.
func (r *round) usage(q *queue) (vo, owner float64) {
	owner = (float64(r.placed[slotsOf+ownerShare+q.Owner]) + q.ownerLoad) / cmp.Or(q.Share, 1)
	if q.VO == "" {
		return owner, owner
	}
	return (float64(r.placed[slotsOf+voShare+q.VO]) + q.voLoad) / q.voShare, owner
}

func (r *round) hasAged(q *queue) bool {
	return !q.served && !q.passedSince.IsZero() && r.at.Sub(q.passedSince) >= r.config.Brokering.Ageing
}

// before puts first the jobs whose slots are held, then those that have aged, then those of whoever has had least.
func (r *round) before(a, b *queue) int {
	turn := func(q *queue) time.Time {
		switch {
		case q.Lane == firmLane, strings.HasPrefix(q.Lane, bookedLane):
			return time.Time{}
		case r.hasAged(q):
			return q.passedSince
		}
		return r.at
	}
	voA, ownerA := r.usage(a)
	voB, ownerB := r.usage(b)
	return cmp.Or(turn(a).Compare(turn(b)), cmp.Compare(voA, voB), cmp.Compare(ownerA, ownerB), strings.Compare(a.page[0], b.page[0]))
}
