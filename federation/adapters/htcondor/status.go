package htcondor

import (
	"context"
	"fmt"
	"strings"

	"gridgate/federation/adapters/internal/batch"
	"gridgate/federation/job"
)

// The values of JobStatus.
const (
	idle = iota + 1
	running
	removed
	completed
	held
	transferringOutput
	suspended
)

// Some values of HoldReasonCode.
const (
	heldByCommand      = 1
	heldByJobPolicy    = 3
	heldAtSubmit       = 15
	heldForSpooling    = 16
	heldByWorker       = 21
	heldBySystemPolicy = 26
	heldForMemory      = 34
	heldForJobDuration = 46
	heldForRunDuration = 47
)

const jobAttributes = "ClusterId,ProcId,JobBatchName,JobStatus,LastJobStatus,NumJobStarts,RequestCpus,HoldReasonCode,HoldReason,RemoveReason,Owner"

type jobAd struct {
	ClusterID, ProcID                                   int
	JobStatus, LastJobStatus, NumJobStarts, RequestCpus int
	HoldReasonCode                                      int
	JobBatchName, HoldReason, RemoveReason, Owner       string
}

func (scheduler) List(ctx context.Context, run batch.Run) ([]batch.Entry, error) {
	return list(ctx, run, `regexp("^gg", JobBatchName)`)
}

// ListAll implements batch.Census.
func (scheduler) ListAll(ctx context.Context, run batch.Run) ([]batch.Entry, error) {
	return list(ctx, run, "true")
}

func list(ctx context.Context, run batch.Run, constraint string) ([]batch.Entry, error) {
	ads, err := query[jobAd](ctx, run, "condor_q", jobAttributes, "-allusers", "-constraint", constraint)
	entries := make([]batch.Entry, len(ads))
	for i, ad := range ads {
		entries[i] = ad.entry()
	}
	return entries, err
}

func (scheduler) Inquire(ctx context.Context, run batch.Run, id string) (batch.Entry, error) {
	absent := batch.Entry{ID: id, State: batch.Absent}
	if !jobID.MatchString(id) {
		return absent, nil
	}
	ads, err := query[jobAd](ctx, run, "condor_q", jobAttributes, id)
	if err != nil {
		return absent, err
	}
	if len(ads) > 0 {
		return ads[0].entry(), nil
	}
	if ads, err = query[jobAd](ctx, run, "condor_history", jobAttributes, id, "-limit", "1"); err != nil || len(ads) == 0 {
		return absent, err
	}
	entry := ads[0].entry()
	if entry.State = batch.Ended; ads[0].JobStatus == removed {
		entry.Failure = ads[0].whyRemoved()
	}
	return entry, nil
}

// entry describes a job that is in the queue.
func (ad *jobAd) entry() batch.Entry {
	entry := batch.Entry{ID: fmt.Sprintf("%d.%d", ad.ClusterID, ad.ProcID), Name: ad.JobBatchName, User: ad.Owner, Slots: ad.RequestCpus}
	switch ad.JobStatus {
	case idle:
		entry.State = batch.Queued
	case running, transferringOutput:
		entry.State = batch.Running
	case suspended:
		entry.State = batch.Suspended
	case completed:
		entry.State = batch.Ended
	case removed: // it leaves the queue once its processes have gone
		if ad.LastJobStatus == running {
			entry.State = batch.Running
		}
	case held:
		if entry.State, entry.Failure = batch.Stuck, ad.whyHeld(); entry.Failure == nil {
			entry.State = batch.Queued
		}
	}
	return entry
}

// whyHeld is nil for a job that only waits to be released. A hold kills a job that runs.
func (ad *jobAd) whyHeld() *job.Error {
	code := job.SiteFailed
	switch ad.HoldReasonCode {
	case heldByCommand, heldAtSubmit, heldForSpooling:
		if ad.NumJobStarts == 0 {
			return nil
		}
		code = job.SystemCancelled
	case heldByJobPolicy, heldByWorker, heldBySystemPolicy:
		if code = job.SystemCancelled; strings.Contains(strings.ToLower(ad.HoldReason), "memory") {
			code = job.MemoryLimit
		}
	case heldForMemory:
		code = job.MemoryLimit
	case heldForJobDuration, heldForRunDuration:
		code = job.TimeLimit
	}
	return job.Errorf(code, "HTCondor held the job: %s", ad.HoldReason)
}

func (ad *jobAd) whyRemoved() *job.Error {
	// The gateway's own expression is the job's. A site's is a "system macro".
	switch ours := strings.Contains(ad.RemoveReason, "job attribute PeriodicRemove"); {
	case !ours:
		return job.Errorf(job.SystemCancelled, "the job was removed from HTCondor: %s", ad.RemoveReason)
	case ad.LastJobStatus == idle:
		return job.Errorf(job.SiteFailed, "HTCondor evicted the job, or lost its worker")
	}
	return job.Errorf(job.TimeLimit, "the job ran past its wall time").In("wall_time_s")
}
