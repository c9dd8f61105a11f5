package federation

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"gridgate/federation/job"
	"gridgate/internal/codec"
	"gridgate/internal/store"
)

// Lease binds a pool account to the one identity that may ever have it, until an admin releases it.
type Lease struct {
	Account string    `json:"account"`
	Holder  string    `json:"holder"`
	Since   time.Time `json:"since"`
}

func (l *Lease) entries() []store.Entry {
	return []store.Entry{{Index: leaseIndex, Value: l.Account}, {Index: leaseIndex + "/" + l.Holder, Value: l.Account}}
}

// Leases is the federation's certs.Leases.
type Leases struct{ *Federation }

// Held is the one of the accounts that an identity has, or empty.
func (l Leases) Held(holder string, accounts []string) (string, error) {
	for account, err := range l.entries(l.life, leaseIndex+"/"+holder, listPage) {
		if err != nil || slices.Contains(accounts, account) {
			return account, err
		}
	}
	return "", nil
}

// Take gives an identity the first account that nobody has, unless it has one. It is empty if none is left.
// Two calls for one identity go for the same account, so they cannot take two.
func (l Leases) Take(holder string, accounts []string) (string, error) {
	if held, err := l.Held(holder, accounts); held != "" || err != nil {
		return held, err
	}
	for _, account := range accounts {
		key := store.Key{Kind: leaseKind, ID: account}
		lease, _, err := l.lease(l.life, account)
		if errors.Is(err, store.ErrNotFound) {
			lease = &Lease{account, holder, l.now()}
			err = l.store.Commit(l.life, &store.Batch{Writes: []store.Write{{Key: key, Value: codec.Encode(lease)}}, Index: lease.entries()})
			if err == nil {
				l.log.Info("a pool account was leased", "account", account, "who", holder)
			} else if errors.Is(err, store.ErrConflict) {
				return l.Take(holder, accounts)
			}
		}
		if err != nil || lease.Holder == holder {
			return account, err
		}
	}
	return "", nil
}

func (l Leases) lease(ctx context.Context, account string) (*Lease, uint64, error) {
	record, err := l.store.Get(ctx, store.Key{Kind: leaseKind, ID: account})
	if err != nil {
		return nil, 0, err
	}
	lease, err := codec.Decode[Lease](record.Value)
	return lease, record.Version, err
}

// List gives every lease, by account.
func (l Leases) List(ctx context.Context) ([]Lease, error) {
	all := []Lease{}
	for account, err := range l.entries(ctx, leaseIndex, listPage) {
		var lease *Lease
		if err == nil {
			lease, _, err = l.lease(ctx, account)
		}
		if err == nil {
			all = append(all, *lease)
		} else if !errors.Is(err, store.ErrNotFound) {
			return nil, err
		}
	}
	return all, nil
}

// End frees an account for another identity. It refuses while jobs are kept whose files that one could read.
func (l Leases) End(ctx context.Context, account string) (*Lease, error) {
	lease, version, err := l.lease(ctx, account)
	if errors.Is(err, store.ErrNotFound) {
		return nil, job.Errorf(job.NotFound, "the account %q is not leased", account)
	}
	if err != nil {
		return nil, err
	}
	var kept []string
	for id, err := range l.entries(ctx, ownerIndex+lease.Holder, listPage) {
		var j *job.Job
		if err == nil {
			j, _, err = l.load(ctx, job.ID(id))
		}
		if err != nil && !job.HasCode(err, job.NotFound) {
			return nil, err
		}
		if err == nil && j.Account == account {
			kept = append(kept, id)
		}
	}
	if len(kept) > 0 {
		return nil, job.Errorf(job.WrongState, "%s still has %d jobs as %s, such as %s: clean them first, or let them expire",
			lease.Holder, len(kept), account, strings.Join(kept[:min(len(kept), 3)], ", "))
	}
	err = l.store.Commit(ctx, &store.Batch{Writes: []store.Write{{Key: store.Key{Kind: leaseKind, ID: account}, If: version}}, Unindex: lease.entries()})
	return lease, err
}
