package federation

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"time"

	"gridgate/certs"
	"gridgate/federation/job"
	"gridgate/internal/codec"
)

// A barrier is kept as a Resource of this kind, which is also the area of its pass.
const barrierKind = "barrier"

// barrier is where the parts of a multi-job wait for one another.
type barrier struct {
	Parts int `json:"parts"`
	// Jobs and Arrived are by part.
	Jobs    map[int]job.ID  `json:"jobs"`
	Arrived map[int]arrival `json:"arrived"`
	// Until is set by the first arrival. It ends either Open or Broken.
	Until  time.Time `json:"until,omitzero"`
	Open   bool      `json:"open,omitempty"`
	Broken string    `json:"broken,omitempty"`
}

type arrival struct {
	Token string `json:"token"`
	Host  string `json:"host"`
}

func isTogether(j *job.Job) bool { return j.Spec.Wishes.Together.Parts > 0 }

func barrierID(j *job.Job) job.ID {
	return job.ID(barrierKind + "-" + opaque(j.Owner+"\x00"+j.Spec.Wishes.Together.Name))
}

// editBarrier makes the job's barrier if there is none. If that ends up broken, every part is cancelled.
func (f *Federation) editBarrier(ctx context.Context, j *job.Job, edit func(*barrier) error) (b *barrier, err error) {
	config := f.current.Load()
	err = f.replaceResource(ctx, barrierID(j), func(r *Resource) (*Resource, error) {
		b = &barrier{Parts: j.Spec.Wishes.Together.Parts, Jobs: map[int]job.ID{}, Arrived: map[int]arrival{}}
		if r == nil {
			r = &Resource{ID: barrierID(j), Kind: barrierKind, Owner: j.Owner, Expires: f.now().Add(config.Reserving.Horizon + config.Limits.KeepFinished)}
		} else if b, err = codec.Decode[barrier](r.Data); err != nil {
			return nil, err
		}
		err := edit(b)
		r.Data = codec.Encode(b)
		return r, err
	})
	if err != nil && !errors.Is(err, errUnchanged) {
		return nil, err
	}
	for _, id := range b.Jobs {
		if b.Broken == "" {
			break
		}
		cause := job.Errorf(job.SystemCancelled, "its multi-job cannot start: %s", b.Broken)
		if _, err := f.Abort(ctx, certs.Identity{Admin: true}, id, cause); err != nil && !job.HasCode(err, job.WrongState) && !job.HasCode(err, job.NotFound) {
			return nil, err
		}
	}
	return b, nil
}

// join enters a job that is about to be stored.
func (f *Federation) join(ctx context.Context, j *job.Job) error {
	place := j.Spec.Wishes.Together
	refuse := func(format string, args ...any) error {
		return job.Errorf(job.Invalid, "the multi-job %s %s", place.Name, fmt.Sprintf(format, args...)).In("wishes")
	}
	_, err := f.editBarrier(ctx, j, func(b *barrier) error {
		// A job that a crash kept from being stored leaves its place to the repeat.
		if other, taken := b.Jobs[place.Part]; taken {
			if _, _, err := f.load(ctx, other); !job.HasCode(err, job.NotFound) || b.Open {
				return refuse("has its part %d already: give a new multi-job a new name", place.Part)
			}
		}
		switch {
		case b.Broken != "":
			return refuse("cannot start: %s", b.Broken)
		case b.Parts != place.Parts:
			return refuse("has %d parts, not %d", b.Parts, place.Parts)
		}
		b.Jobs[place.Part] = j.ID
		return nil
	})
	return err
}

func (c *configuration) checkTogether(j *job.Job) error {
	switch {
	case !isTogether(j):
		return nil
	case j.Spec.Sweep != nil || !j.Spec.RunsProgram():
		return job.Errorf(job.Invalid, "a part of a multi-job is one job that runs a program").In("wishes")
	case c.Endpoint.URL == "":
		return job.Errorf(job.Unsupported, "the parts of a multi-job meet over HTTPS, and the site has no such listener").In("wishes")
	}
	j.Spec.NotRerunnable = true // the others would not wait for a second attempt
	return nil
}

// letDownOthers breaks the barrier of a part that has been refused or has ended, unless the parts have started.
func (f *Federation) letDownOthers(ctx context.Context, j *job.Job, reason string) {
	part := j.Spec.Wishes.Together.Part
	if _, err := f.editBarrier(ctx, j, func(b *barrier) error {
		if other, taken := b.Jobs[part]; b.Open || b.Broken != "" || len(b.Jobs) == 0 || (taken && other != j.ID) {
			return errUnchanged
		}
		b.Broken = fmt.Sprintf("part %d %s", part, reason)
		return nil
	}); err != nil {
		f.warn(ctx, "cancelling a multi-job failed", err, "job", j.ID)
	}
}

func howItEnded(j *job.Job) string {
	if j.Failure != nil {
		return fmt.Sprintf("is %s (%s)", j.State, j.Failure.Message)
	}
	return "ended before its program could start"
}

var hostName = regexp.MustCompile(`^[A-Za-z0-9_.-]{1,253}$`)

// Arrive is called from where a part of a multi-job is about to start. It waits for the other parts, and returns each
// one's host. If ctx ends first, there are none and no error.
func (f *Federation) Arrive(ctx context.Context, id job.ID, pass, host string) ([]string, error) {
	waiting, ctx := ctx, context.WithoutCancel(ctx)
	if _, err := f.Redeem(ctx, id, barrierKind, pass); err != nil {
		return nil, err
	}
	j, _, err := f.load(ctx, id)
	if err != nil || !isTogether(j) || !hostName.MatchString(host) {
		return nil, cmp.Or[error](err, job.Errorf(job.Invalid, "the job is no part of a multi-job, or %.80q is no host's name", host))
	}
	changed, remove := f.watchers.add(barrierID(j))
	defer remove()
	for {
		b, err := f.editBarrier(ctx, j, func(b *barrier) error { return f.arrive(ctx, b, j, host) })
		switch {
		case err != nil:
			return nil, err
		case b.Broken != "":
			return nil, job.Errorf(job.WrongState, "the multi-job cannot start: %s", b.Broken)
		case b.Open:
			var hosts []string
			for _, part := range slices.Sorted(maps.Keys(b.Arrived)) {
				hosts = append(hosts, b.Arrived[part].Host)
			}
			return hosts, nil
		case !changed.wait(waiting, max(b.Until.Sub(f.now()), 1)):
			return nil, nil
		}
	}
}

func (f *Federation) arrive(ctx context.Context, b *barrier, j *job.Job, host string) error {
	part, wait := j.Spec.Wishes.Together.Part, f.current.Load().Reserving.BarrierWait
	isNew, late := b.Arrived[part].Token != j.Attempt().Token, !b.Until.IsZero() && !f.now().Before(b.Until)
	if b.Open || b.Broken != "" || (!isNew && !late) {
		return errUnchanged
	}
	if b.Until = cmp.Or(b.Until, f.now().Add(wait)); isNew {
		b.Arrived[part] = arrival{j.Attempt().Token, host}
	}
	if len(b.Arrived) < b.Parts && !late {
		return nil
	}
	for part := 1; part <= b.Parts; part++ {
		other, _, err := f.load(ctx, cmp.Or(b.Jobs[part], "none"))
		switch {
		case err != nil && !job.HasCode(err, job.NotFound):
			return err
		case err == nil && other.State.Final():
			b.Broken = fmt.Sprintf("part %d %s", part, howItEnded(other))
		case err == nil && holdsSlots(other.State) && !isStopped(other) && other.Attempt().Token == b.Arrived[part].Token:
			continue
		case late:
			b.Broken = fmt.Sprintf("part %d did not arrive within %s (reservations.barrier_wait)", part, wait)
		}
		return nil
	}
	b.Open = true
	return nil
}
