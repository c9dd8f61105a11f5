package federation

import (
	"context"
	"errors"
	"time"

	"gridgate/federation/job"
	"gridgate/internal/store"
)

// keyLife is how long after a submission its idempotency key stays taken, though the job be removed. The request that
// made the job may have been a repeat, with the first still held up in a paused replica or on the network.
const keyLife = time.Hour

var errKeyRetired = job.Errorf(job.WrongState, "a job was submitted under this idempotency key, and has ended and been removed: give a new job a new key")

// retireKey goes with the removal of a job that has a key.
func (f *Federation) retireKey(d *draft) {
	write := store.Write{Key: store.Key{Kind: repeatKind, ID: d.RepeatKey}, If: store.AnyVersion}
	if until := d.Submitted().Add(min(keyLife, f.current.Load().Limits.KeepFinished)); until.After(f.now()) {
		due := dueEntry(until, job.ID(d.RepeatKey))
		write.Value = []byte(due)
		d.entries, d.beside = append(d.entries, store.Entry{Index: retiredIndex, Value: due}), append(d.beside, bell(retiredBell, d.RepeatKey))
	}
	d.beside = append(d.beside, write)
}

// isRetired tells the two values of a repeat record apart.
func isRetired(value []byte) bool {
	_, _, err := parseDue(string(value))
	return err == nil
}

func (f *Federation) freeKey(ctx context.Context, repeatKey job.ID) error {
	key := keyOf(repeatKind, repeatKey)
	record, err := f.store.Get(ctx, key)
	if errors.Is(err, store.ErrNotFound) {
		return nil
	}
	if err != nil || !isRetired(record.Value) {
		return err
	}
	return f.store.Commit(ctx, &store.Batch{
		Writes: []store.Write{{Key: key, If: record.Version}}, Unindex: []store.Entry{{Index: retiredIndex, Value: string(record.Value)}},
	})
}
