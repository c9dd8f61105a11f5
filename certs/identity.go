package certs

import (
	"slices"

	"gridgate/federation/job"
	"gridgate/federation/reservation"
)

// Identity is a proven caller and what the site grants it.
type Identity struct {
	// Name owns jobs: a DN in slash form, the name that a password rule gives, or a token's ISSUER,SUBJECT.
	Name string
	// VO is the virtual organisation for which it acts, if any.
	VO string
	// Account runs its jobs, but for the backends named in Accounts.
	Account  string
	Accounts map[string]string
	// OtherAccounts are those that it may ask for in place of Account: the rest of its grid-mapfile line.
	OtherAccounts []string
	// Backends lists those that it may use. Empty means all.
	Backends []string
	Batch    []job.BatchRule
	Standing job.Standing
	Reserve  reservation.Grant
	// Gateway is believed when it names the owner of a job that it submits.
	Gateway bool
	// Admin sees and controls every job. A limited proxy never has it.
	Admin bool
	// QueryOnly marks a limited proxy under a rule without accept_limited: it reaches its own jobs, but
	// starts none.
	QueryOnly bool
	// Lacks lists what its token's scopes leave out.
	Lacks []Right
}

// Right is a scope of the WLCG token profile. A certificate or a password has them all.
type Right string

// The rights.
const (
	Read   Right = "compute.read"
	Create Right = "compute.create"
	Modify Right = "compute.modify"
	Cancel Right = "compute.cancel"
)

var allRights = []Right{Read, Create, Modify, Cancel}

// Need returns a *job.Error if the identity lacks a right.
func (who Identity) Need(right Right) error {
	if slices.Contains(who.Lacks, right) {
		return job.Errorf(job.Denied, "the token lacks the scope %s", right)
	}
	return nil
}

// Reading is the identity with the right to read, for code that reads a job only in order to change it.
func (who Identity) Reading() Identity {
	who.Lacks = slices.DeleteFunc(slices.Clone(who.Lacks), func(right Right) bool { return right == Read })
	return who
}
