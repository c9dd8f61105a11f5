package bolt

import (
	"encoding/binary"

	"go.etcd.io/bbolt"

	"gridgate/internal/store"
)

// fill is how full a page is left when it splits. Ids grow with time, so most keys come after their neighbours.
const fill = 0.9

type counterName struct{ group, name string }

// group is one transaction, in which many callers' changes share a sync.
type group struct {
	records, indexes, counters, leases *bbolt.Bucket
	// sums are the counters that it has read, as it leaves them. Most changes of a group touch the same few.
	sums map[counterName]*sum
	// written is for the feed.
	written []store.Key
}

type sum struct{ stored, now int64 }

func newGroup(tx *bbolt.Tx) *group {
	g := &group{
		records: tx.Bucket(recordsBucket), indexes: tx.Bucket(indexesBucket), counters: tx.Bucket(countersBucket), leases: tx.Bucket(leasesBucket),
		sums: map[counterName]*sum{},
	}
	g.records.FillPercent, g.indexes.FillPercent = fill, fill
	return g
}

func (g *group) sumOf(count store.Count) *sum {
	name := counterName{count.Group, count.Name}
	if g.sums[name] == nil {
		stored := int64(number(g.counters.Get(join(count.Group, count.Name))))
		g.sums[name] = &sum{stored, stored}
	}
	return g.sums[name]
}

func (g *group) check(batch *store.Batch) error {
	for _, lease := range batch.Leases {
		if number(g.leases.Get(join(lease.Name, ""))) != lease.Fence {
			return store.ErrFenced
		}
	}
	for _, write := range batch.Writes {
		if write.If != store.AnyVersion && number(g.records.Get(join(write.Key.Kind, write.Key.ID))) != write.If {
			return store.ErrConflict
		}
	}
	for i, count := range batch.Counts {
		if count.Max <= 0 || count.Delta <= 0 {
			continue
		}
		total := g.sumOf(count).now
		for _, other := range batch.Counts[:i+1] {
			if other.Name == count.Name && other.Group == count.Group {
				total += other.Delta
			}
		}
		if total > count.Max {
			return &store.FullError{Count: count}
		}
	}
	return nil
}

func (g *group) apply(batch *store.Batch) error {
	for _, write := range batch.Writes {
		if err := g.write(write); err != nil {
			return err
		}
	}
	for _, entry := range batch.Unindex {
		if err := g.indexes.Delete(join(entry.Index, entry.Value)); err != nil {
			return err
		}
	}
	for _, entry := range batch.Index {
		if err := g.indexes.Put(join(entry.Index, entry.Value), []byte{}); err != nil {
			return err
		}
	}
	for _, count := range batch.Counts {
		g.sumOf(count).now += count.Delta
	}
	return nil
}

// write uses the feed's position as the version, so a key that is deleted and made again never repeats one.
func (g *group) write(write store.Write) error {
	version, err := g.records.NextSequence()
	if err != nil {
		return err
	}
	key := join(write.Key.Kind, write.Key.ID)
	if g.written = append(g.written, write.Key); write.Value == nil {
		return g.records.Delete(key)
	}
	return g.records.Put(key, append(binary.BigEndian.AppendUint64(make([]byte, 0, 8+len(write.Value)), version), write.Value...))
}

func (g *group) storeSums() (err error) {
	for name, sum := range g.sums {
		switch key := join(name.group, name.name); {
		case err != nil || sum.now == sum.stored:
		case sum.now == 0:
			err = g.counters.Delete(key)
		default:
			err = g.counters.Put(key, bytesOf(uint64(sum.now)))
		}
	}
	return err
}
