package federation

import (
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
	repeatKind   = "repeat"   // by the hash of an owner and an idempotency key: a job id, or its entry in the retired index
	resourceKind = "resource" // by its id: a sealed Resource
	ticketKind   = "ticket"   // by its id: a stub
	leaseKind    = "lease"    // by account: a Lease
	usageKind    = "usage"    // by a due entry of when it was recorded, and its id: a usage.Record
	bookingKind  = "booking"  // by a reservation's id: a booking
	replicaKind  = "replica"  // by its name: a presence
	figuresKind  = "figures"  // by backend: its figures
	failuresKind = "failures" // by backend: a sharedRecord
	lessonKind   = "lesson"   // by an id: lessons
	siteKind     = "site"     // "closed" exists while no jobs are accepted, and "drained/" + backend while that is; "memory" is the broker's
	hostRecord   = "host/"    // + backend: a site record, with the host that it stays with

	// A bell is the deletion of a record that never exists. It only shows in the feed.
	handedBell  = "handed"  // by backend: an attempt awaits a driver
	tendBell    = "tend"    // by job id: it needs tending
	partedBell  = "parted"  // by a replica's name: it has given its leases back
	retiredBell = "retired" // by a repeat record's id: it has outlived its job

	allIndex        = "all"         // job ids, which sort by age
	ownerIndex      = "owner/"      // + owner: job ids
	stateIndex      = "state/"      // + one of stateGroups: job ids
	nameIndex       = "name/"       // + the opaque form of a name in lower case: job ids
	ranIndex        = "ran/"        // + backend: the ids of the jobs that it has, or last had
	waitingIndex    = "waiting/"    // + a line's opaque name: places in line
	activeIndex     = "active/"     // + backend: the ids of jobs that are placed there and not final
	handedIndex     = "handed/"     // + backend: those of them that no driver has taken up
	followerIndex   = "follower"    // the ids of jobs that await others
	lessonIndex     = "lesson"      // the ids of lessons
	outboxIndex     = "outbox"      // due entries
	deadlineIndex   = "deadline"    // due entries
	resourceIndex   = "resource/"   // + kind, a slash and the owner: resource ids
	placedIndex     = "placed/"     // + backend: the ids of the jobs that have slots there
	ticketIndex     = "ticket"      // due entries of stubs
	retiredIndex    = "retired"     // due entries of the repeat records that have outlived their jobs
	tendedIndex     = "tended"      // the ids of unfinished sweeps, and of jobs that await others
	afterIndex      = "after/"      // + a job's id: those that await it
	memberIndex     = "member/"     // + a sweep's id: its stored members
	unfinishedIndex = "unfinished/" // + a sweep's id: those of them that are not final
	uploadIndex     = "upload/"     // + a sweep's id: the uploads that it awaits
	leaseIndex      = "lease"       // leased accounts; + a slash and a holder: that one's
	usageIndex      = "usage"       // the keys of usage records; + a slash and an owner's opaque name: that one's
	lapseIndex      = "lapse"       // due entries of resources
	delegationIndex = "delegation/" // + a resource's id: the unfinished jobs whose proxy it gave
	bookingIndex    = "booking"     // reservations' ids; + a slash and an owner: that one's
	calendarIndex   = "calendar"    // those of them that hold something
	choreIndex      = "chore"       // their due entries
	tidingIndex     = "tiding"      // due entries of those that have something to tell
	insideIndex     = "inside/"     // + a reservation's id: the unfinished jobs that name it

	siteCounters      = "site"
	jobsCounter       = "jobs"
	unfinishedCounter = "unfinished"
	runningCounter    = "running"
	waitingCounter    = "waiting"
	stateCounter      = "state/"    // + a state: its jobs, with a sweep's members in place of the sweep
	claimedCounter    = "claimed/"  // + backend: the slots of its attempts
	wantedCounter     = "wanted/"   // + class: the slots of its waiting jobs
	parentCounter     = "parent/"   // + a parent gateway's opaque name, a slash and one of the last two: its jobs' part of that
	guardCounter      = "guard/"    // + backend: its guard.State, which a site record of that name has too
	voCounter         = "vo/"       // + a VO, a slash and "running" or "waiting": its jobs
	drainedCounter    = "drained/"  // + backend: 1 while it is drained
	resourceCounters  = "resources" // by owner: how many
	ownerCounters     = "owner"     // by owner: unfinished jobs
	activeCounters    = "active"    // by backend: the jobs in its active index
	lineCounters      = "lines"     // by encoded line: its waiting jobs
	spentCounters     = "spent/"    // + a budget holder's opaque name: see usage.Record.Charges
	usageCounters     = "usage/"    // + a month: see usage.Record.Totals
	sweepCounters     = "sweep/"    // + a sweep's id: see memberCounter
	bookingCounters   = "bookings"  // by owner: reservations that are not final
	linkCounters      = "links"     // by link: the bandwidth of bookings that have begun
	untilCounters     = "until/"    // + backend: by Unix time, the slots of attempts whose limits run out then

	placedCounters = "placed"  // what has slots, firm tickets included:
	jobsOf         = "jobs/"   // + a share: how many
	slotsOf        = "slots/"  // + an owner's or a VO's share: their slots
	dueCounter     = "due/"    // + backend: each slot's expected end in Unix milliseconds, summed
	usersCounter   = "users/"  // + backend, a slash and an owner: jobs
	begunCounter   = "begun/"  // + backend: the slots of bookings that have begun
	insideCounter  = "inside/" // + a reservation's id, a slash and a backend: the slots of the jobs in that part
	holdsCounter   = "holds/"  // + owner: firm tickets

	// A share is one of these and a name.
	ownerShare, voShare, backendShare = "owner/", "vo/", "backend/"
)

var closedKey, memoryKey = store.Key{Kind: siteKind, ID: "closed"}, store.Key{Kind: siteKind, ID: "memory"}

// turnKey names the replica that last took a turn.
var turnKey = store.Key{Kind: siteKind, ID: "turn"}

func bell(kind, id string) store.Write {
	return store.Write{Key: store.Key{Kind: kind, ID: id}, If: store.AnyVersion}
}

// isOutage reports whether the store itself is the trouble.
func isOutage(err error) bool {
	return errors.Is(err, store.ErrUnavailable) || errors.Is(err, store.ErrUnsure)
}

func keyOf(kind string, id job.ID) store.Key { return store.Key{Kind: kind, ID: string(id)} }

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

func atBackend(s job.State) bool  { return s == job.Queued || s == job.Running || s == job.Suspended }
func holdsSlots(s job.State) bool { return s == job.StagingIn || atBackend(s) }
func isActive(s job.State) bool   { return holdsSlots(s) || s == job.StagingOut }

func notFound(id job.ID) error { return job.Errorf(job.NotFound, "there is no job %.64q", id) }

// load returns a job and its record's version.
func (f *Federation) load(ctx context.Context, id job.ID) (*job.Job, uint64, error) {
	record, err := f.store.Get(ctx, keyOf(jobKind, id))
	if errors.Is(err, store.ErrNotFound) {
		j, err := f.loadUnmade(ctx, id)
		return j, store.Absent, err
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
	return f.entriesAfter(ctx, index, "", pageSize)
}

func (f *Federation) entriesAfter(ctx context.Context, index, start string, pageSize int) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		for after := start; ; {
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
