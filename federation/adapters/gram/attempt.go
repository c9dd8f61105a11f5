package gram

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"gridgate/federation"
	"gridgate/federation/adapters/internal/parcel"
	"gridgate/federation/adapters/internal/siteinfo"
	"gridgate/federation/job"
	"gridgate/internal/runas"
)

// The files of an attempt, in its folder on the gateway and in URLs.
const (
	recordFile = "record"
)

// attempt is what this process holds of a task.
type attempt struct {
	*Backend
	// latest is the task as the core last gave it, for the site's requests.
	latest atomic.Pointer[federation.Task]
	poked  chan struct{}
	// delegated is nil until this process has given the site a proxy.
	delegated atomic.Pointer[delegation]
	// overflowed says that the site sent more than MaxBytes.
	overflowed atomic.Bool
	// justStarted says that the last Await has told of the job's start.
	justStarted atomic.Bool

	// turn is held while the site is asked about the job, and guards what follows.
	turn   sync.Mutex
	record record
	loaded bool
	// resent counts the requests to deliver the output again.
	resent int
}

// record is what must outlast the gateway. It is stored before the site hears of what it says.
type record struct {
	// Contact replaces the task's Handle after a restart of the job's manager, or a new offer.
	Contact string
	// Committed says that the job may have been told to start.
	Committed bool
	// Withdrawn says that the job was found queued, and may have been told to end.
	Withdrawn bool
	// Offers counts the jobs that took the place of one which never ran.
	Offers int
}

func (b *Backend) attemptOf(task *federation.Task) *attempt {
	b.mu.Lock()
	defer b.mu.Unlock()
	a := b.attempts[task.Token]
	if a == nil {
		a = &attempt{Backend: b, poked: make(chan struct{}, 1)}
		b.attempts[task.Token] = a
		b.busy.Store(true)
		defer b.gass.announce()
	}
	a.latest.Store(task)
	return a
}

func (b *Backend) find(token string) *attempt {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.attempts[token]
}

func (b *Backend) load() (slots siteinfo.Load) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, a := range b.attempts {
		task := a.latest.Load()
		slots.Add(task.Job.State, task.Spec.SlotCount())
	}
	return slots
}

func (b *Backend) forget(task *federation.Task) {
	b.mu.Lock()
	defer b.mu.Unlock()
	delete(b.attempts, task.Token)
}

func (a *attempt) poke() {
	select {
	case a.poked <- struct{}{}:
	default:
	}
}

func (a *attempt) rest(ctx context.Context) error {
	select {
	case <-a.poked:
	case <-time.After(min(a.options.Poll, a.options.ProxyLife/4)):
	case <-ctx.Done():
	}
	return ctx.Err()
}

func folderOf(task *federation.Task) string { return filepath.Join(task.Control, "gram-"+task.Token) }

func pathOf(task *federation.Task, file string) runas.Path {
	return runas.Path{Name: filepath.Join(folderOf(task), file)}
}

// inTurn does work with the record at hand.
func (a *attempt) inTurn(ctx context.Context, task *federation.Task, work func() error) error {
	a.turn.Lock()
	defer a.turn.Unlock()
	if !a.loaded {
		a.record = record{Contact: task.Handle}
		file, err := task.Account.Open(ctx, pathOf(task, recordFile), os.O_RDONLY, 0)
		if err == nil {
			err = errors.Join(json.NewDecoder(file).Decode(&a.record), file.Close())
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		// A job that has left the queue was committed, whatever became of its record.
		a.record.Committed = a.record.Committed || !task.Job.Attempt().Started.IsZero()
		a.loaded = true
	}
	return work()
}

func (a *attempt) note(ctx context.Context, task *federation.Task, edit func(*record)) error {
	next := a.record
	if edit(&next); next == a.record {
		return nil
	}
	err := parcel.WriteFile(ctx, task, pathOf(task, recordFile), job.Transfer{}, func(w io.Writer) error { return json.NewEncoder(w).Encode(next) })
	// After an error the file may hold either.
	a.record, a.loaded = next, err == nil
	return err
}
