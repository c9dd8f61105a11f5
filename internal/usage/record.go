// Package usage is what accounting keeps and reports: records, budgets, sums and the formats for export. It stores nothing.
package usage

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"gridgate/federation/job"
)

// Kind says what a Record is of.
type Kind string

// The kinds.
const (
	Attempt Kind = "attempt"
	// Booking is slots that a reservation held, whether or not jobs ran in them.
	Booking Kind = "booking"
)

// Moved and Evicted are the outcomes of an attempt that was given up for another. Any other outcome is a final job.State.
const (
	Moved   = "moved"
	Evicted = "evicted"
)

// A record outlives its job by far, so the text that a user can put in it is bounded.
const longestText, mostGateways = 256, 16

// Record is one use of a backend.
type Record struct {
	// ID is unique at the site.
	ID   string `json:"id"`
	Kind Kind   `json:"kind"`
	// Recorded is when it was stored, which decides the month that it counts in.
	Recorded time.Time `json:"recorded"`
	Job      job.ID    `json:"job,omitempty"`
	// Reservation is the one that was booked, or within which an attempt ran.
	Reservation job.ID `json:"reservation,omitempty"`
	Name        string `json:"name,omitempty"`

	Owner   string `json:"owner"`
	VO      string `json:"vo,omitempty"`
	Account string `json:"account"`
	Backend string `json:"backend"`
	// Via lists the ids of the gateways that the job passed on its way here, and Agent names the last.
	Via   []string `json:"via,omitempty"`
	Agent string   `json:"agent,omitempty"`

	// Started is zero if no program ran.
	Started      time.Time `json:"started,omitzero"`
	Ended        time.Time `json:"ended"`
	QueueSeconds float64   `json:"queue_time_s"`
	WallSeconds  float64   `json:"wall_time_s"`
	// CPUSeconds is nil, and PeakMemoryBytes zero, where it was not measured.
	CPUSeconds      *float64  `json:"cpu_time_s,omitempty"`
	PeakMemoryBytes int64     `json:"peak_memory_bytes,omitempty"`
	Slots           int       `json:"slots"`
	Cost            job.Money `json:"cost"`

	Outcome  string   `json:"outcome"`
	Code     job.Code `json:"code,omitempty"`
	ExitCode *int     `json:"exit_code,omitempty"`
}

// OfAttempt is the record of a job's latest attempt, which has just ended.
func OfAttempt(j *job.Job) *Record {
	a := j.Attempt()
	r := &Record{
		ID: fmt.Sprintf("%s.%d", j.ID, len(j.Attempts)), Kind: Attempt, Job: j.ID, Reservation: j.Spec.Wishes.Reservation, Name: clip(j.Spec.Name),
		Owner: j.Owner, VO: j.VO, Account: j.Grant.AccountOn(a.Backend), Backend: a.Backend, Agent: j.Agent,
		Ended: a.Ended, CPUSeconds: a.Used.CPUSeconds, PeakMemoryBytes: a.Used.PeakMemoryBytes, Slots: a.Slots,
	}
	for _, id := range j.Via[max(len(j.Via)-mostGateways, 0):] {
		r.Via = append(r.Via, clip(id))
	}
	r.setTimes(a, waitingSince(j))
	switch {
	case a.Failure == nil:
		r.Outcome, r.ExitCode, r.Cost, r.Code = string(j.State), j.ExitCode, a.Cost, cmp.Or(j.Failure, &job.Error{}).Code
	case a.Evicted:
		r.Outcome, r.Code = Evicted, a.Failure.Code
	default:
		r.Outcome, r.Code = Moved, a.Failure.Code
	}
	return r
}

// setTimes prefers the wall time that was measured, since the gateway may hear late of a start or an end.
func (r *Record) setTimes(a *job.Attempt, waiting time.Time) {
	r.Started = a.Started
	wall := r.Ended.Sub(cmp.Or(r.Started, r.Ended))
	if measured := a.Used.WallSeconds; measured != nil {
		wall = min(time.Duration(*measured*float64(time.Second)), r.Ended.Sub(a.Placed))
		if latest := r.Ended.Add(-wall); r.Started.IsZero() || r.Started.After(latest) {
			r.Started = latest
		}
	}
	r.WallSeconds, r.QueueSeconds = seconds(wall), seconds(cmp.Or(r.Started, r.Ended).Sub(waiting))
}

// waitingSince is when the job last began to wait before its latest attempt was placed.
func waitingSince(j *job.Job) time.Time {
	for _, event := range slices.Backward(j.History[:len(j.History)-1]) {
		if event.State == job.Waiting {
			return event.Time
		}
	}
	return j.Attempt().Placed
}

// seconds is never negative, even after the clock was set back.
func seconds(d time.Duration) float64 {
	return float64(max(d, 0).Round(time.Millisecond).Milliseconds()) / 1000
}

func clip(text string) string { return strings.ToValidUTF8(text[:min(len(text), longestText)], "") }

// slotSeconds leaves out an attempt within a reservation, since the booking counts those slots.
func (r *Record) slotSeconds() float64 {
	if r.Kind == Attempt && r.Reservation != "" {
		return 0
	}
	return float64(r.Slots) * r.WallSeconds
}

func (r *Record) cpuSeconds() float64 { return *cmp.Or(r.CPUSeconds, new(float64)) }

const monthLayout = "2006-01"

// MonthOf names the month in which a time counts, such as 2026-03.
func MonthOf(at time.Time) string { return at.UTC().Format(monthLayout) }

func (r *Record) month() string { return MonthOf(r.Recorded) }
