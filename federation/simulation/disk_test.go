package simulation

import (
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"gridgate/internal/store"
)

// feedLength is short, so that replicas that were away find a gap.
const feedLength = 64

type name struct{ group, name string }

type heldLease struct {
	fence  uint64
	holder string
	until  time.Time
}

// disk is a store that shows each write at once, and loses some of those that it has not synced when it fails over.
type disk struct {
	mu       sync.Mutex
	records  map[store.Key]store.Record
	indexes  map[name]bool
	counters map[name]int64
	leases   map[string]heldLease

	// unsynced holds the changes after the last sync, oldest first.
	unsynced []*change
	// position also numbers versions and fences, and is never undone.
	position uint64
	feed     []store.Key
	grew     chan struct{}
	down     bool
	// lost counts the changes that were undone.
	lost int
}

// change is one commit. A failover leaves its outcome unknown to the caller, whether it survives or not.
type change struct {
	undo   []func()
	unsure bool
}

func newDisk() *disk {
	return &disk{
		records: map[store.Key]store.Record{}, indexes: map[name]bool{}, counters: map[name]int64{}, leases: map[string]heldLease{}, grew: make(chan struct{}),
	}
}

// put sets a value, or removes it, and notes how to take that back.
func put[K comparable, V any](c *change, into map[K]V, key K, value V, keep bool) {
	set := func(value V, keep bool) {
		if delete(into, key); keep {
			into[key] = value
		}
	}
	old, had := into[key]
	c.undo = append(c.undo, func() { set(old, had) })
	set(value, keep)
}

// use runs a call unless the store is down.
func (d *disk) use(call func() error) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.down {
		return store.ErrUnavailable
	}
	return call()
}

func (d *disk) check(batch *store.Batch) error {
	for _, lease := range batch.Leases {
		if d.leases[lease.Name].fence != lease.Fence {
			return store.ErrFenced
		}
	}
	for _, write := range batch.Writes {
		if write.If != store.AnyVersion && d.records[write.Key].Version != write.If {
			return store.ErrConflict
		}
	}
	for _, count := range batch.Counts {
		if count.Max > 0 && count.Delta > 0 && d.counters[name{count.Group, count.Name}]+count.Delta > count.Max {
			return &store.FullError{Count: count}
		}
	}
	return nil
}

func (d *disk) apply(c *change, batch *store.Batch) error {
	if err := d.check(batch); err != nil {
		return err
	}
	for _, write := range batch.Writes {
		d.position, d.feed = d.position+1, append(d.feed[max(len(d.feed)-feedLength, 0):], write.Key)
		put(c, d.records, write.Key, store.Record{Version: d.position, Value: write.Value}, write.Value != nil)
	}
	for i, entry := range slices.Concat(batch.Unindex, batch.Index) {
		put(c, d.indexes, name{entry.Index, entry.Value}, true, i >= len(batch.Unindex))
	}
	for _, count := range batch.Counts {
		sum := d.counters[name{count.Group, count.Name}] + count.Delta
		put(c, d.counters, name{count.Group, count.Name}, sum, sum != 0)
	}
	if len(batch.Writes) > 0 {
		d.wake()
	}
	return nil
}

func (d *disk) acquire(c *change, lease *store.Lease, holder string, ttl time.Duration, fresh uint64) error {
	held := d.leases[lease.Name]
	if held.holder != holder && time.Now().Before(held.until) {
		return store.ErrFenced
	}
	if lease.Fence = held.fence; held.holder != holder {
		lease.Fence = fresh
	}
	put(c, d.leases, lease.Name, heldLease{lease.Fence, holder, time.Now().Add(ttl)}, true)
	return nil
}

func (d *disk) wake() {
	close(d.grew)
	d.grew = make(chan struct{})
}

// sync makes a change durable, with all before it.
func (d *disk) sync(c *change) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.unsynced = d.unsynced[slices.Index(d.unsynced, c)+1:]; c.unsure {
		return store.ErrUnsure
	}
	return nil
}

// fail takes the store down. A part of the unsynced changes survives, from the oldest on.
func (d *disk) fail(survives float64) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for i, c := range slices.Backward(d.unsynced) {
		if c.unsure = true; float64(i) >= survives*float64(len(d.unsynced)) {
			d.lost++
			for _, undo := range slices.Backward(c.undo) {
				undo()
			}
		}
	}
	d.unsynced, d.feed, d.position, d.down = nil, nil, d.position+1, true
	d.wake()
}

func (d *disk) recover() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.down = false
}

func (d *disk) entries(index, after string, limit int) (entries []string) {
	for entry := range d.indexes {
		if entry.group == index && entry.name > after {
			entries = append(entries, entry.name)
		}
	}
	slices.Sort(entries)
	return entries[:min(len(entries), limit)]
}

func (d *disk) group(group string) map[string]int64 {
	counters := map[string]int64{}
	for counter, n := range d.counters {
		if counter.group == group {
			counters[counter.name] = n
		}
	}
	return counters
}

func (d *disk) snapshot() *store.Batch {
	d.mu.Lock()
	defer d.mu.Unlock()
	var all store.Batch
	for key, record := range d.records {
		all.Writes = append(all.Writes, store.Write{Key: key, Value: record.Value})
	}
	for entry := range d.indexes {
		all.Index = append(all.Index, store.Entry{Index: entry.group, Value: entry.name})
	}
	for counter, n := range d.counters {
		all.Counts = append(all.Counts, store.Count{Group: counter.group, Name: counter.name, Delta: n})
	}
	return &all
}

// remains lists the counters and index entries other than those that outlast jobs.
func (d *disk) remains() (left []name) {
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.DeleteFunc(slices.AppendSeq(slices.Collect(maps.Keys(d.counters)), maps.Keys(d.indexes)), func(n name) bool {
		return strings.HasPrefix(n.group, "usage") || strings.HasPrefix(n.group, "spent/")
	})
}
