package federation

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"gridgate/federation/job"
	"gridgate/federation/reservation"
	"gridgate/internal/broker/calendar"
)

// moverSlots bounds the jobs at once that only move files. They are placed on a backend with no name.
const moverSlots = 64

// vacancy is what one backend can still take.
type vacancy struct {
	*member
	site *Site
	// ceiling is the most slots that may be claimed there, and room what is left of it.
	ceiling, room int
	// queues lets a job wider than the room go, so that a busy cluster is not closed to wide jobs.
	queues bool
	// onTrial says that it is set aside, and takes only one job.
	onTrial bool
	// claimed and jobs count its attempts' slots and its attempts. due sums each of those slots' expected ends.
	claimed   int
	jobs, due int64

	mostJobs, mostUsers allowance
	// users is the owners of its jobs. It is nil unless they are limited.
	users map[string]bool
	// gaps is what its bookings and its jobs leave. It is nil where there is no booking to keep clear of.
	gaps *calendar.Calendar
}

// mover stands for the backend with no name.
var mover = &member{monitor: &monitor{}}

func (v *vacancy) free() int { return max(v.site.share()-v.claimed, 0) }

func (v *vacancy) capped() bool { return v.jobs >= v.mostJobs.most }

func (v *vacancy) need(spec *job.Spec) int {
	if spec.Exclusive && v.site.Hosts == 1 {
		return v.site.Slots
	}
	if v.member == mover {
		return 1
	}
	return spec.SlotCount()
}

func (v *vacancy) takes(need int) bool { return v.room >= need || (v.queues && v.room > 0) }

// fill counts an attempt that has been decided on.
func (v *vacancy) fill(owner string, attempt *job.Attempt) {
	if v.users != nil {
		v.users[owner] = true
	}
	v.room, v.claimed, v.jobs, v.due = v.room-attempt.Slots, v.claimed+attempt.Slots, v.jobs+1, v.due+dueOf(attempt.Slots, attempt.Due)
	if v.gaps != nil {
		*v.gaps = v.gaps.With(reservation.Window{Start: attempt.Placed, End: attempt.Until}, int64(attempt.Slots))
	}
	if v.onTrial || v.capped() {
		v.room = 0
	}
}

// outlook is the backends that take jobs, and who has how much of them, at one moment.
type outlook struct {
	*Federation
	config    *configuration
	at        time.Time
	vacancies map[string]*vacancy
	// site and placed are the two groups of counters.
	site, placed map[string]int64
	// backlog is the slots that waiting jobs will ask of each backend. A round leaves it out, since it keeps its own order.
	backlog map[string]float64
}

func (f *Federation) lookOut(ctx context.Context) (o *outlook, err error) {
	o = &outlook{Federation: f, config: f.current.Load()}
	if o.site, err = f.store.Counters(ctx, siteCounters); err != nil {
		return nil, err
	}
	if o.placed, err = f.store.Counters(ctx, placedCounters); err != nil {
		return nil, err
	}
	o.at = f.now() // after the counters, so that no attempt is dated before the end of the one whose slot it takes
	o.vacancies = map[string]*vacancy{"": {member: mover, site: &Site{Slots: moverSlots}, ceiling: moverSlots, mostJobs: allowance{most: unlimited}}}
	for _, m := range o.config.members {
		latest := m.latest.Load()
		aside, mayTry := m.record.standing(o.at)
		if latest.stale != nil || latest.site.Slots == 0 || o.site[drainedCounter+m.Name] > 0 || (aside != "" && !mayTry) || m.guardReason(o.site) != "" {
			continue
		}
		queued := m.maxQueued(&latest.site)
		v := &vacancy{member: m, site: &latest.site, ceiling: latest.site.share() + queued, queues: queued > 0, onTrial: mayTry}
		if v.mostJobs, v.mostUsers = m.allowances(); v.mostUsers.most != unlimited {
			v.countUsers(o.placed)
		}
		o.vacancies[m.Name] = v
	}
	for name, v := range o.vacancies {
		v.claimed, v.jobs, v.due = int(o.site[claimedCounter+name]), o.placed[jobsOf+backendShare+name], o.placed[dueCounter+name]
		if v.room = v.ceiling - v.claimed; v.capped() {
			v.room = 0
		}
	}
	return o, o.findGaps(ctx)
}

// lookAhead is lookOut for a job that would join the end of the queue.
func (f *Federation) lookAhead(ctx context.Context) (*outlook, error) {
	o, err := f.lookOut(ctx)
	if err != nil {
		return nil, err
	}
	o.backlog = map[string]float64{}
	for _, d := range wantedSlots(o.site) {
		var slots int
		open := o.open(d.backends)
		for _, v := range open {
			slots += v.site.Slots
		}
		for _, v := range open {
			o.backlog[v.Name] += float64(d.slots) * float64(v.site.Slots) / float64(slots)
		}
	}
	return o, nil
}

// open lists those of some backends that take jobs.
func (o *outlook) open(backends []string) []*vacancy {
	open := make([]*vacancy, 0, len(backends))
	for _, name := range backends {
		if v := o.vacancies[name]; v != nil {
			open = append(open, v)
		}
	}
	return open
}

// caps gives the counters of running jobs that bound a job's owner, with their bounds. Zero is no bound.
func (o *outlook) caps(j *job.Job) (owner, vo int64) {
	return cmp.Or(j.Grant.MaxRunning, o.config.Brokering.MaxRunning), o.config.voNamed(j.VO).MaxRunning
}

// atCap says why no more of an owner's jobs may be placed, if that is so.
func (o *outlook) atCap(j *job.Job) string {
	switch owner, vo := o.caps(j); {
	case owner > 0 && o.placed[jobsOf+ownerShare+j.Owner] >= owner:
		return fmt.Sprintf("you have %s running, which is the most (max_running)", count(int(owner), "job"))
	case vo > 0 && o.placed[jobsOf+voShare+j.VO] >= vo:
		return fmt.Sprintf("the VO %s has %s running, which is the most (max_running)", j.VO, count(int(vo), "job"))
	}
	return ""
}

// ceilings has the store enforce what the outlook has allowed, in case another writer came between.
func (o *outlook) ceilings(j *job.Job, v *vacancy, slots int) map[counter]int64 {
	owner, vo := o.caps(j)
	return map[counter]int64{
		{siteCounters, claimedCounter + v.Name}: int64(slots), {placedCounters, jobsOf + backendShare + v.Name}: v.mostJobs.most,
		{placedCounters, jobsOf + ownerShare + j.Owner}: owner, {placedCounters, jobsOf + voShare + j.VO}: vo,
	}
}
