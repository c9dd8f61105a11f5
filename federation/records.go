package federation

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"strings"
	"time"

	"gridgate/federation/job"
	"gridgate/internal/codec"
	"gridgate/internal/store"
)

// What the federation keeps in the store. A change to any of this is a new store.FormatVersion.
const (
	jobKind      = "job"      // by job id: a job.Job
	sourceKind   = "source"   // by job id: a Source
	secretsKind  = "secrets"  // by job id: sealed secrets
	repeatKind   = "repeat"   // by the hash of an owner and an idempotency key: a job id
	resourceKind = "resource" // by its id: a sealed Resource
	leaseKind    = "lease"    // by account: a Lease
	siteKind     = "site"     // "closed" exists while no jobs are accepted, and "drained/" + backend while that is

	allIndex        = "all"         // job ids, which sort by age
	ownerIndex      = "owner/"      // + owner: job ids
	waitingIndex    = "waiting/"    // + class: job ids
	activeIndex     = "active"      // the ids of jobs that are placed and not final
	outboxIndex     = "outbox"      // due entries
	deadlineIndex   = "deadline"    // due entries
	resourceIndex   = "resource/"   // + kind, a slash and the owner: resource ids
	leaseIndex      = "lease"       // leased accounts; + a slash and a holder: that one's
	lapseIndex      = "lapse"       // due entries of resources
	delegationIndex = "delegation/" // + a resource's id: the unfinished jobs whose proxy it gave

	siteCounters      = "site"
	jobsCounter       = "jobs"
	unfinishedCounter = "unfinished"
	runningCounter    = "running"
	waitingCounter    = "waiting"
	claimedCounter    = "claimed/"  // + backend: the slots of its attempts
	wantedCounter     = "wanted/"   // + class: the slots of its waiting jobs
	parentCounter     = "parent/"   // + a parent gateway's opaque name, a slash and one of the last two: its jobs' part of that
	voCounter         = "vo/"       // + a VO, a slash and "running" or "waiting": its jobs
	drainedCounter    = "drained/"  // + backend: 1 while it is drained
	resourceCounters  = "resources" // by owner: how many
	ownerCounters     = "owner"     // by owner: unfinished jobs
)

var closedKey = store.Key{Kind: siteKind, ID: "closed"}

func keyOf(kind string, id job.ID) store.Key { return store.Key{Kind: kind, ID: string(id)} }

// A class is the set of backends that some waiting jobs share. Each class is one queue, so placement looks
// at the heads of a few queues and never at all jobs.
func classOf(backends []string) string { return strings.Join(backends, ",") }

func backendsOf(class string) []string { return strings.Split(class, ",") }

func parentPrefix(parent, sender string) string {
	return parentCounter + opaque(parent+"\x00"+sender) + "/"
}

// A due entry is a time and a job id, and sorts by the time.
const dueLayout = "20060102T150405.000000000"

func dueEntry(at time.Time, id job.ID) string { return at.UTC().Format(dueLayout) + " " + string(id) }

func parseDue(entry string) (time.Time, job.ID, error) {
	at, id, _ := strings.Cut(entry, " ")
	due, err := time.Parse(dueLayout, at)
	return due, job.ID(id), err
}

type counter struct{ group, name string }

// footprint is all that a job adds to the indexes and counters. Every write applies the difference between
// two footprints, so they cannot drift from the jobs.
type footprint struct {
	entries []store.Entry
	counts  map[counter]int64
}

func footprintOf(j *job.Job) footprint {
	fp := footprint{counts: map[counter]int64{{siteCounters, jobsCounter}: 1}}
	index := func(name, value string) {
		fp.entries = append(fp.entries, store.Entry{Index: name, Value: value})
	}
	add := func(name string, n int) { fp.counts[counter{siteCounters, name}] += int64(n) }
	addSlots := func(name string, n int) {
		if add(name, n); j.Sender != "" {
			add(parentPrefix(cmp.Or(j.Agent, j.Owner), j.Sender)+name, n)
		}
	}

	addJob := func(name string) {
		if add(name, 1); j.VO != "" {
			add(voCounter+j.VO+"/"+name, 1)
		}
	}

	id := string(j.ID)
	index(allIndex, id)
	index(ownerIndex+j.Owner, id)
	if !j.NotifyAt.IsZero() {
		index(outboxIndex, dueEntry(j.NotifyAt, j.ID))
	}
	if due := nextDeadline(j); !due.IsZero() {
		index(deadlineIndex, dueEntry(due, j.ID))
	}
	if j.Delegation != "" && !j.State.Final() {
		index(delegationIndex+string(j.Delegation), id)
	}
	if !j.State.Final() {
		add(unfinishedCounter, 1)
		fp.counts[counter{ownerCounters, j.Owner}] = 1
	}
	if isActive(j.State) {
		index(activeIndex, id)
	}
	if holdsSlots(j.State) {
		addSlots(claimedCounter+j.Attempt().Backend, j.Attempt().Slots)
	}
	switch j.State {
	case job.Waiting:
		index(waitingIndex+classOf(j.Eligible), id)
		addSlots(wantedCounter+classOf(j.Eligible), j.Spec.SlotCount())
		addJob(waitingCounter)
	case job.StagingIn, job.Queued:
		addJob(waitingCounter)
	case job.Running, job.Suspended:
		addJob(runningCounter)
	}
	return fp
}

func atBackend(s job.State) bool  { return s == job.Queued || s == job.Running || s == job.Suspended }
func holdsSlots(s job.State) bool { return s == job.StagingIn || atBackend(s) }
func isActive(s job.State) bool   { return holdsSlots(s) || s == job.StagingOut }

func notFound(id job.ID) error { return job.Errorf(job.NotFound, "there is no job %.64q", id) }

// load returns a job and its record's version.
func (f *Federation) load(ctx context.Context, id job.ID) (*job.Job, uint64, error) {
	record, err := f.store.Get(ctx, keyOf(jobKind, id))
	if errors.Is(err, store.ErrNotFound) {
		return nil, 0, notFound(id)
	}
	if err != nil {
		return nil, 0, err
	}
	j, err := codec.Decode[job.Job](record.Value)
	if err != nil {
		return nil, 0, fmt.Errorf("the record of job %s is damaged: %w", id, err)
	}
	return j, record.Version, nil
}

// entries walks an index a page at a time.
func (f *Federation) entries(ctx context.Context, index string, pageSize int) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		for after := ""; ; {
			page, err := f.store.Range(ctx, index, after, pageSize)
			if err != nil {
				yield("", err)
				return
			}
			for _, after = range page {
				if !yield(after, nil) {
					return
				}
			}
			if len(page) < pageSize {
				return
			}
		}
	}
}
