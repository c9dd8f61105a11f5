package federation

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"gridgate/internal/codec"
	"gridgate/internal/store"
)

// Replica is one of several gateways that share a store and act as one.
type Replica struct {
	// Name tells it from the others, and Host names the machine that it runs on.
	Name, Host string
	// Lease is how long it keeps its work after it has fallen silent.
	Lease time.Duration
	// Shared is the settings on which all must agree, by their keys. Open refuses to join replicas that have others.
	Shared map[string]string
}

// ReplicaStatus is one that is running.
type ReplicaStatus struct {
	Name    string    `json:"name"`
	Host    string    `json:"host"`
	Started time.Time `json:"started"`
	// Leads says that it places jobs, sends callbacks and coordinates reservations.
	Leads bool `json:"leads"`
	// Drives lists the backends whose jobs it starts and follows.
	Drives []string `json:"drives"`
}

// presence is what a replica tells the others of itself.
type presence struct {
	Name    string            `json:"name"`
	Holder  string            `json:"holder"`
	Host    string            `json:"host"`
	Started time.Time         `json:"started"`
	Gateway string            `json:"gateway"`
	Shared  map[string]string `json:"shared"`
	// Backends are those that it has configured.
	Backends []string `json:"backends"`
}

// read returns nil for a record that is not there.
func read[T any](ctx context.Context, from store.Store, key store.Key) (*T, error) {
	record, err := from.Get(ctx, key)
	if errors.Is(err, store.ErrNotFound) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	value, err := codec.Decode[T](record.Value)
	if err != nil {
		return nil, fmt.Errorf("the record %s/%s is damaged: %w", key.Kind, key.ID, err)
	}
	return value, nil
}

func overwrite[T any](ctx context.Context, in store.Store, key store.Key, value *T) error {
	return in.Commit(ctx, &store.Batch{Writes: []store.Write{{Key: key, If: store.AnyVersion, Value: codec.Encode(value)}}})
}

// presences lists the running replicas by name.
func (f *Federation) presences(ctx context.Context, holders map[string]string) (all []*presence, err error) {
	for _, lease := range slices.Sorted(maps.Keys(holders)) {
		if name, isReplica := strings.CutPrefix(lease, replicaLease); isReplica {
			p, err := read[presence](ctx, f.store, store.Key{Kind: replicaKind, ID: name})
			if err != nil {
				return nil, err
			}
			if p != nil && p.Holder == holders[lease] {
				all = append(all, p)
			}
		}
	}
	return all, nil
}

// announce stores this replica's presence when that has changed. It needs f.duties.reviewing.
func (f *Federation) announce(ctx context.Context, holders map[string]string) error {
	if f.replica == nil {
		return nil
	}
	d, config := &f.duties, f.current.Load()
	if d.tenureOf(replicaLease+f.replica.Name) == nil {
		// After a crash, the lease of the process before this one has yet to run out.
		if d.announced, d.namesake = nil, cmp.Or(d.namesake, time.Now()); time.Since(d.namesake) > time.Minute+f.replica.Lease {
			d.namesake = time.Time{}
			f.log.Warn("another running gateway has this one's name: give each its own `replica`", "holder", holders[replicaLease+f.replica.Name])
		}
		return nil
	}
	if d.namesake = (time.Time{}); d.announced == config {
		return nil
	}
	err := overwrite(ctx, f.store, store.Key{Kind: replicaKind, ID: f.replica.Name}, &presence{
		Name: f.replica.Name, Holder: f.holder, Host: f.replica.Host, Started: f.started, Gateway: f.id, Shared: f.replica.Shared,
		Backends: slices.Collect(maps.Keys(config.byName)),
	})
	if err == nil {
		d.announced = config
	}
	return err
}

// checkAgreement keeps out a replica that could not read the others' credentials, or find their jobs' files.
func (f *Federation) checkAgreement(ctx context.Context) error {
	if f.replica == nil {
		return nil
	}
	holders, err := f.store.Holders(ctx)
	if err != nil {
		return err
	}
	delete(holders, replicaLease+f.replica.Name)
	others, err := f.presences(ctx, holders)
	for _, other := range others {
		if other.Gateway != f.id {
			return fmt.Errorf("secret_file differs from that of the running replica %s: give every replica the same file", other.Name)
		}
		for _, key := range slices.Sorted(maps.Keys(f.replica.Shared)) {
			if theirs, known := other.Shared[key]; known && theirs != f.replica.Shared[key] {
				return fmt.Errorf("%s is %q here and %q on the running replica %s: replicas must agree on it", key, f.replica.Shared[key], theirs, other.Name)
			}
		}
	}
	return err
}

// Replicas lists those that are running. A gateway whose store is its own has none.
func (f *Federation) Replicas(ctx context.Context) ([]ReplicaStatus, error) {
	holders, err := f.store.Holders(ctx)
	if err != nil {
		return nil, err
	}
	running, err := f.presences(ctx, holders)
	replicas := []ReplicaStatus{}
	for _, p := range running {
		status := ReplicaStatus{Name: p.Name, Host: p.Host, Started: p.Started, Leads: holders[leadLease] == p.Holder, Drives: []string{}}
		for _, lease := range slices.Sorted(maps.Keys(holders)) {
			if backend, drives := strings.CutPrefix(lease, backendLease); drives && backend != mover.Name && holders[lease] == p.Holder {
				status.Drives = append(status.Drives, backend)
			}
		}
		replicas = append(replicas, status)
	}
	return replicas, err
}

// mayDrive reports whether this replica can drive a backend. If it cannot and nobody does, the backend is down.
func (f *Federation) mayDrive(ctx context.Context, m *member, free bool) (bool, error) {
	if f.replica == nil || !m.HostBound {
		return true, nil
	}
	host, err := f.hostOf(ctx, m)
	if err != nil {
		return false, err
	}
	var deserted error
	if free && host != f.replica.Host {
		deserted = fmt.Errorf("no replica is running on its host, %s: start one there, or move the backend with on_host", host)
	}
	f.setDeserted(m, deserted)
	return host == f.replica.Host, nil
}

// hostOf is the host that a backend's settings name, or else the first that had it.
func (f *Federation) hostOf(ctx context.Context, m *member) (string, error) {
	key := store.Key{Kind: siteKind, ID: hostRecord + m.Name}
	known, err := f.store.Get(ctx, key)
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return "", err
	}
	host := cmp.Or(m.Host, string(known.Value), f.replica.Host)
	if host != f.replica.Host || host == string(known.Value) {
		return host, nil
	}
	if err = f.store.Commit(ctx, &store.Batch{Writes: []store.Write{{Key: key, If: known.Version, Value: []byte(host)}}}); errors.Is(err, store.ErrConflict) {
		return f.hostOf(ctx, m)
	}
	return host, err
}

// takeTurn is for a decision that no counter can bound: one that rests on a backend's users, or on a calendar. Its
// writes fail the batch if another replica has made such a decision since. It needs f.placing, and comes before the reading.
func (f *Federation) takeTurn(ctx context.Context) ([]store.Write, error) {
	if f.replica == nil {
		return nil, nil
	}
	last, err := f.store.Get(ctx, turnKey)
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return nil, err
	}
	return []store.Write{{Key: turnKey, If: last.Version, Value: []byte(f.replica.Name)}}, f.catchUp(ctx)
}
