package federation

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"gridgate/federation/job"
	"gridgate/internal/broker/memory"
	"gridgate/internal/codec"
	"gridgate/internal/history"
	"gridgate/internal/store"
	"gridgate/internal/usage"
)

// maxFaults keeps the report on a ruined store readable.
const maxFaults = 100

// verifier takes the records' footprints away from the indexes and counters. All must come to nothing.
type verifier struct {
	unseal func(label string, sealed []byte) ([]byte, error)
	faults []string

	entries map[store.Entry]int8
	counts  map[counter]int64
	// needed gives, for a record that must exist, one that relies on it. present lists those of such kinds that do.
	needed  map[store.Key]store.Key
	present map[store.Key]bool
}

// Verify reads a whole store, and says where it disagrees with itself: a record that cannot be decoded or lacks
// another, or an index or a counter that is not what the records make it. unseal is the Open of the site's secret.
func Verify(snapshot store.Snapshot, unseal func(label string, sealed []byte) ([]byte, error)) (faults []string, err error) {
	v := &verifier{
		unseal: unseal, entries: map[store.Entry]int8{}, counts: map[counter]int64{},
		needed: map[store.Key]store.Key{}, present: map[store.Key]bool{},
	}
	for batch, err := range snapshot {
		if err != nil {
			return nil, err
		}
		v.addBatch(batch)
	}
	v.compare()
	if more := len(v.faults) - maxFaults; more > 0 {
		return append(v.faults[:maxFaults], fmt.Sprintf("and %d more", more)), nil
	}
	return v.faults, nil
}

func (v *verifier) fault(format string, args ...any) {
	v.faults = append(v.faults, fmt.Sprintf(format, args...))
}

func (v *verifier) addBatch(batch *store.Batch) {
	for _, write := range batch.Writes {
		if err := v.addRecord(write.Key, write.Value); err != nil {
			v.fault("the %s record %.80q cannot be read: %v", write.Key.Kind, write.Key.ID, err)
		}
	}
	for _, entry := range batch.Index {
		// A sweep's record lists only the first of its uploads.
		if sweep, isUpload := strings.CutPrefix(entry.Index, uploadIndex); isUpload {
			v.needed[keyOf(jobKind, job.ID(sweep))] = store.Key{Kind: "index", ID: entry.Index}
		} else {
			v.tally(entry, 1)
		}
	}
	for _, count := range batch.Counts {
		// What was spent stays when its usage records expire, and so do the history's totals when their jobs do.
		if !strings.HasPrefix(count.Group, spentCounters) && count.Group != history.Counters {
			v.counts[counter{count.Group, count.Name}] += count.Delta
		}
	}
}

func (v *verifier) tally(entry store.Entry, n int8) {
	if v.entries[entry] += n; v.entries[entry] == 0 {
		delete(v.entries, entry)
	}
}

func (v *verifier) expect(fp footprint) {
	for i, entry := range fp.entries {
		if !slices.Contains(fp.entries[:i], entry) {
			v.tally(entry, -1)
		}
	}
	for c, n := range fp.counts {
		v.counts[c] -= n
	}
}

// decodeAs decodes a record, and expects its footprint if it has one.
func decodeAs[T any](v *verifier, value []byte, footprintOf func(*T) footprint) error {
	record, err := codec.Decode[T](value)
	if err == nil && footprintOf != nil {
		v.expect(footprintOf(record))
	}
	return err
}

func (v *verifier) addRecord(key store.Key, value []byte) (err error) {
	defer func() {
		if recover() != nil { // a footprint takes a sound record for granted
			err = errors.New("its fields contradict each other")
		}
	}()
	listedIn := func(indexes ...string) (fp footprint) {
		for _, index := range indexes {
			fp.index(index, key.ID)
		}
		return fp
	}
	switch key.Kind {
	case jobKind:
		v.present[key] = true
		return decodeAs(v, value, func(j *job.Job) footprint { return v.jobFootprint(key, j) })
	case sourceKind:
		v.needed[keyOf(jobKind, job.ID(key.ID))] = key
		return decodeAs[Source](v, value, nil)
	case secretsKind:
		v.present[key], v.needed[keyOf(jobKind, job.ID(key.ID))] = true, key
		return decodeSealed[secrets](v, key.ID, value, nil)
	case repeatKind:
		if isRetired(value) {
			v.tally(store.Entry{Index: retiredIndex, Value: string(value)}, -1)
		} else {
			v.present[key], v.needed[keyOf(jobKind, job.ID(value))] = true, key
		}
	case resourceKind:
		return decodeSealed(v, resourceKind+key.ID, value, (*Resource).footprint)
	case ticketKind:
		return decodeAs(v, value, func(s *stub) footprint { return s.footprint(job.ID(key.ID)) })
	case leaseKind:
		return decodeAs(v, value, func(l *Lease) footprint { return footprint{entries: l.entries()} })
	case usageKind:
		return decodeAs(v, value, func(r *usage.Record) footprint { return usageFootprint(key.ID, r) })
	case bookingKind:
		return decodeAs(v, value, (*booking).footprint)
	case lessonKind:
		return decodeAs(v, value, func(*[]lesson) footprint { return listedIn(lessonIndex) })
	case replicaKind:
		return decodeAs[presence](v, value, nil)
	case figuresKind:
		return decodeAs[figures](v, value, nil)
	case failuresKind:
		return decodeAs[sharedRecord](v, value, nil)
	case siteKind:
		return v.addSiteRecord(key, value)
	}
	return nil // other kinds are not the federation's
}

func decodeSealed[T any](v *verifier, label string, sealed []byte, footprintOf func(*T) footprint) error {
	plain, err := v.unseal(label, sealed)
	if err != nil {
		return fmt.Errorf("it is garbled, or %w", err)
	}
	return decodeAs(v, plain, footprintOf)
}

func (v *verifier) jobFootprint(key store.Key, j *job.Job) footprint {
	if string(j.ID) != key.ID {
		v.fault("the job record %.80q holds the job %.80q", key.ID, j.ID)
	}
	if j.HasSecrets {
		v.needed[keyOf(secretsKind, j.ID)] = key
	}
	if j.RepeatKey != "" {
		v.needed[store.Key{Kind: repeatKind, ID: j.RepeatKey}] = key
	}
	return footprintOf(j)
}

func (v *verifier) addSiteRecord(key store.Key, value []byte) error {
	switch {
	case key == memoryKey:
		return new(memory.Memory).Decode(value)
	case strings.HasPrefix(key.ID, drainedCounter):
		v.counts[counter{siteCounters, key.ID}]--
	case strings.HasPrefix(key.ID, guardCounter):
		v.counts[counter{siteCounters, key.ID}] -= int64(value[0])
	}
	return nil
}

// compare reports after the records that cannot be read, since its faults follow from those.
func (v *verifier) compare() {
	unreadable := len(v.faults)
	for key, by := range v.needed {
		if !v.present[key] {
			v.fault("the %s record %.80q is missing, which the %s %.80q refers to", key.Kind, key.ID, by.Kind, by.ID)
		}
	}
	for entry, n := range v.entries {
		if n > 0 {
			v.fault("the index %.80q lists %.80q, which no record accounts for", entry.Index, entry.Value)
		} else {
			v.fault("the index %.80q lacks %.80q", entry.Index, entry.Value)
		}
	}
	maps.DeleteFunc(v.counts, func(_ counter, n int64) bool { return n == 0 })
	for c, n := range v.counts {
		v.fault("the counter %.80q of %.80q is off by %+d", c.name, c.group, n)
	}
	slices.Sort(v.faults[:unreadable])
	slices.Sort(v.faults[unreadable:])
}
