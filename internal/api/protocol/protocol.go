// Package protocol holds the JSON API's messages, which its server and its clients share, and makes one call of it.
// The document internal/api/openapi.yaml says what each field means.
package protocol

import (
	"errors"
	"time"

	"gridgate/federation/job"
)

// Root starts every path of the API.
const Root = "/api/v1"

// LongestWait keeps a reply within the patience of clients and of the proxies on their way.
const LongestWait = 50 * time.Second

// The largest page of a search, and the most jobs that are looked at for one.
const (
	LargestPage = 1000
	LongestScan = 20_000
)

// The headers.
const (
	KeyHeader    = "Idempotency-Key"
	OffsetHeader = "Gridgate-Offset"
	EndedHeader  = "Gridgate-Ended"
)

// Caller is an identity as it sees itself.
type Caller struct {
	Name     string   `json:"name"`
	VO       string   `json:"vo,omitempty"`
	Account  string   `json:"account"`
	Admin    bool     `json:"admin"`
	Backends []string `json:"backends,omitempty"`
	Rights   []string `json:"rights"`
}

// Page is part of a search. It may be empty and still have a Next.
type Page struct {
	Jobs []job.Summary `json:"jobs"`
	Next string        `json:"next,omitempty"`
}

// Detail is all that can be seen of a job.
type Detail struct {
	job.Summary
	Front    string        `json:"front"`
	Account  string        `json:"account"`
	Session  string        `json:"session_dir,omitempty"`
	Spec     job.Spec      `json:"spec"`
	Attempts []job.Attempt `json:"attempts"`
	History  []job.Event   `json:"history"`
}

// Description is a job in a description language.
type Description struct {
	Language string `json:"language"`
	Text     string `json:"text"`
}

// Outcome is how a request about several jobs fared. Both lists are in the request's order.
type Outcome struct {
	Jobs     []job.Summary `json:"jobs"`
	Refusals []Refusal     `json:"refusals,omitempty"`
}

// Err joins the refusals, and is nil if there are none.
func (o *Outcome) Err() error {
	var all []error
	for _, refusal := range o.Refusals {
		all = append(all, &refusal.Error)
	}
	return errors.Join(all...)
}

// Refusal is that of one job among several.
type Refusal struct {
	Index int    `json:"index"`
	ID    job.ID `json:"id,omitempty"`
	job.Error
}

// Action is something that is done to a job.
type Action string

// The actions.
const (
	Cancel  Action = "cancel"
	Suspend Action = "suspend"
	Resume  Action = "resume"
	Release Action = "release"
	Rerun   Action = "rerun"
	Clean   Action = "clean"
)

// Control acts on the jobs that are listed, or else on those of an owner and a backend, or on All.
type Control struct {
	Action  Action   `json:"action"`
	IDs     []job.ID `json:"ids,omitempty"`
	Owner   string   `json:"owner,omitempty"`
	Backend string   `json:"backend,omitempty"`
	All     bool     `json:"all,omitempty"`
}

// Wait asks for the end of all of some jobs, or of Any.
type Wait struct {
	IDs []job.ID `json:"ids"`
	Any bool     `json:"any,omitempty"`
	// TimeoutSeconds defaults to LongestWait.
	TimeoutSeconds *float64 `json:"timeout_s,omitempty"`
}

// Waited has the jobs of a Wait, in its order.
type Waited struct {
	Done bool          `json:"done"`
	Jobs []job.Summary `json:"jobs"`
}

// Changes is job.News.
type Changes struct {
	Cursor  string   `json:"cursor"`
	IDs     []job.ID `json:"ids"`
	Unknown bool     `json:"unknown"`
}

// Whois names what the mapping is to be explained for.
type Whois struct {
	Subject string `json:"subject"`
}
