package federation

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	"gridgate/federation/job"
	"gridgate/internal/store"
)

type counter struct{ group, name string }

// footprint is all that a job adds to the indexes and counters. Every write applies the difference between
// two footprints, so they cannot drift from the jobs.
type footprint struct {
	entries []store.Entry
	counts  map[counter]int64
}

func (fp *footprint) index(name, value string) {
	fp.entries = append(fp.entries, store.Entry{Index: name, Value: value})
}

func (fp *footprint) add(name string, n int64) { fp.counts[counter{siteCounters, name}] += n }

func (fp *footprint) addSlots(j *job.Job, name string, n int64) {
	if fp.add(name, n); j.Sender != "" {
		fp.add(parentPrefix(cmp.Or(j.Agent, j.Owner), j.Sender)+name, n)
	}
}

func (fp *footprint) addJobs(j *job.Job, name string, n int64) {
	if fp.add(name, n); j.VO != "" {
		fp.add(voCounter+j.VO+"/"+name, n)
	}
}

// sharesOf is what a job with slots adds to the counters of its owner and its VO.
func sharesOf(j *job.Job, slots int) map[string]int64 {
	shares := map[string]int64{jobsOf + ownerShare + j.Owner: 1, slotsOf + ownerShare + j.Owner: int64(slots)}
	if j.VO != "" {
		shares[jobsOf+voShare+j.VO], shares[slotsOf+voShare+j.VO] = 1, int64(slots)
	}
	return shares
}

func dueOf(slots int, end time.Time) int64 { return int64(slots) * end.UnixMilli() }

func (fp *footprint) addPlaced(j *job.Job, backend string, slots int, due time.Time) {
	if isBooked(j) {
		fp.counts[counter{placedCounters, insideName(j.Spec.Wishes.Reservation, backend)}] = int64(slots)
	} else {
		fp.addSlots(j, claimedCounter+backend, int64(slots))
		fp.counts[counter{placedCounters, dueCounter + backend}] = dueOf(slots, due)
	}
	fp.counts[counter{placedCounters, jobsOf + backendShare + backend}] = 1
	fp.counts[counter{placedCounters, usersPrefix(backend) + j.Owner}] = 1
	for name, n := range sharesOf(j, slots) {
		fp.counts[counter{placedCounters, name}] = n
	}
}

// addClaim counts held slots as if the job had been placed.
func (fp *footprint) addClaim(j *job.Job) {
	fp.addPlaced(j, j.Claim.Backend, j.Claim.Slots, j.Claim.Until)
	fp.counts[counter{placedCounters, holdsCounter + j.Owner}] = 1
}

func footprintOf(j *job.Job) footprint {
	fp, id := footprint{counts: map[counter]int64{{siteCounters, jobsCounter}: 1}}, string(j.ID)
	fp.index(allIndex, id)
	fp.index(ownerIndex+j.Owner, id)
	fp.addState(j)
	fp.addSearchable(j)
	if !j.NotifyAt.IsZero() {
		fp.index(outboxIndex, dueEntry(j.NotifyAt, j.ID))
	}
	if due := nextDeadline(j); !due.IsZero() {
		fp.index(deadlineIndex, dueEntry(due, j.ID))
	}
	if sweep, _, isMember := j.ID.InSweep(); isMember {
		group := sweepCounters + string(sweep)
		fp.counts[counter{group, memberCounter(j)}], fp.counts[counter{group, costCounter}] = 1, int64(j.Cost())
		if fp.index(memberIndex+string(sweep), id); !j.State.Final() {
			fp.index(unfinishedIndex+string(sweep), id)
		}
	}
	if !j.State.Final() {
		fp.addUnfinished(j)
	}
	return fp
}

// stateCounters spares each write the making of a name.
var stateCounters = func() map[job.State]string {
	names := map[job.State]string{}
	for _, state := range job.States() {
		names[state] = stateCounter + string(state)
	}
	return names
}()

func (fp *footprint) addState(j *job.Job) {
	switch {
	case j.Spec.Sweep == nil:
		fp.add(stateCounters[j.State], 1)
	case j.State == job.Held:
		fp.add(stateCounters[job.Held], unmade(j))
	default:
		fp.add(stateCounters[job.Waiting], unmade(j))
	}
}

func (fp *footprint) addUnfinished(j *job.Job) {
	id, jobs := string(j.ID), int64(1)
	if j.Spec.Sweep != nil {
		jobs = unmade(j)
	}
	fp.add(unfinishedCounter, jobs)
	fp.counts[counter{ownerCounters, j.Owner}] = jobs
	if j.Delegation != "" {
		fp.index(delegationIndex+string(j.Delegation), id)
	}
	if isBooked(j) {
		fp.index(insideIndex+string(j.Spec.Wishes.Reservation), id)
	}
	if needsTending(j) {
		fp.index(tendedIndex, id)
	}
	if len(j.AwaitsJobs) > 0 {
		fp.index(followerIndex, id)
	}
	for _, earlier := range j.AwaitsJobs {
		fp.index(afterIndex+string(earlier), id)
		if sweep, _, isMember := earlier.InSweep(); isMember {
			fp.index(afterIndex+string(sweep), id) // a member may end with its sweep, and never be stored
		}
	}
	if j.HoldsClaim() {
		fp.addClaim(j)
	}
	switch {
	case j.State == job.Held:
	case j.State == job.Waiting || j.Spec.Sweep != nil:
		if fp.addJobs(j, waitingCounter, jobs); !j.HoldsClaim() && !isBooked(j) {
			fp.addSlots(j, wantedCounter+j.Class, jobs*int64(j.Spec.SlotCount()))
		}
		if j.Spec.Sweep == nil {
			line := lineOf(j)
			fp.counts[counter{lineCounters, line}] = 1
			fp.index(waitingIndex+opaque(line), placeInLine(j))
		}
	default:
		fp.addActive(j)
	}
}

func (fp *footprint) addActive(j *job.Job) {
	attempt := j.Attempt()
	fp.counts[counter{activeCounters, attempt.Backend}] = 1
	if fp.index(activeIndex+attempt.Backend, string(j.ID)); awaitsDriver(j) {
		fp.index(handedIndex+attempt.Backend, string(j.ID))
	}
	if holdsSlots(j.State) {
		fp.index(placedIndex+attempt.Backend, string(j.ID))
		fp.addPlaced(j, attempt.Backend, attempt.Slots, attempt.Due)
		if !attempt.Until.IsZero() && !isBooked(j) {
			fp.counts[counter{untilCounters + attempt.Backend, strconv.FormatInt(attempt.Until.Unix(), 10)}] = int64(attempt.Slots)
		}
	}
	if j.State == job.StagingIn || j.State == job.Queued {
		fp.addJobs(j, waitingCounter, 1)
	} else if j.State != job.StagingOut {
		fp.addJobs(j, runningCounter, 1)
	}
}

// changeTo is the batch that turns one footprint into another.
func (fp footprint) changeTo(next footprint, ceilings map[counter]int64) *store.Batch {
	missingFrom := func(entries, others []store.Entry) []store.Entry {
		return slices.DeleteFunc(slices.Clone(entries), func(e store.Entry) bool { return slices.Contains(others, e) })
	}
	batch := &store.Batch{Unindex: missingFrom(fp.entries, next.entries), Index: missingFrom(next.entries, fp.entries)}
	add := func(c counter, delta int64) {
		if delta != 0 {
			batch.Counts = append(batch.Counts, store.Count{Group: c.group, Name: c.name, Delta: delta, Max: ceilings[c]})
		}
	}
	for c, n := range next.counts {
		add(c, n-fp.counts[c])
	}
	for c, n := range fp.counts {
		if _, kept := next.counts[c]; !kept {
			add(c, -n)
		}
	}
	return batch
}
