package certs

import "gridgate/federation/job"

// Identity is a proven caller and what the site grants it.
type Identity struct {
	// Name owns jobs: a DN in slash form, or the name that a password rule gives.
	Name string
	// Account runs its jobs, but for the backends named in Accounts.
	Account  string
	Accounts map[string]string
	// OtherAccounts are those that it may ask for in place of Account: the rest of its grid-mapfile line.
	OtherAccounts []string
	// Backends lists those that it may use. Empty means all.
	Backends []string
	Batch    []job.BatchRule
	// Gateway is believed when it names the owner of a job that it submits.
	Gateway bool
	// Admin sees and controls every job. A limited proxy never has it.
	Admin bool
	// QueryOnly marks a limited proxy under a rule without accept_limited: it reaches its own jobs, but
	// starts none.
	QueryOnly bool
}
