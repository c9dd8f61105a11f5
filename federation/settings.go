package federation

import (
	"context"
	"maps"
	"slices"
	"time"

	"gridgate/certs"
	"gridgate/federation/job"
	"gridgate/internal/broker/expression"
)

// firstProbeWait is how long a start or a reload waits for a new backend's figures.
const firstProbeWait = 3 * time.Second

// Settings is what a reload can change.
type Settings struct {
	Backends []BackendSettings
	// Aliases are further names for the queue that means any backend, such as the site's own.
	Aliases    []string
	Limits     Limits
	Retry      Retry
	Brokering  Brokering
	Reserving  Reserving
	Accounting Accounting
	Stager     Stager
	Endpoint   Endpoint
	// Identify maps the owner whom a parent gateway names, and Banned says why one's jobs may no longer start.
	// Either may be nil.
	Identify func(name, vo string) (certs.Identity, error)
	Banned   func(name, vo string) error
	// VOs are those whose slots are published.
	VOs []certs.VO
	// Notifiers are keyed by job.Callback.Protocol.
	Notifiers map[string]Notifier
}

// BackendSettings is one backend and how the federation uses it.
type BackendSettings struct {
	// Name is also a queue. It holds no comma.
	Name string
	Type string
	// Backend is closed by the federation. Give the same value again to keep it across a reload,
	// but a new one to put back a backend that was removed.
	Backend Backend
	// Retired takes no jobs and is not probed, like one that was removed, but its jobs are followed after a restart too.
	Retired bool
	// HostBound says that only replicas on one host can drive it: Host, or if that is empty the first that had it.
	HostBound bool
	Host      string
	// MaxQueued is how many slots' worth of jobs may wait at the backend. Nil leaves it to the backend's kind.
	MaxQueued *int
	// MaxQueueTime is how long a job stays queued there while another backend has room. Zero means for ever.
	MaxQueueTime time.Duration
	// MaxRunning bounds the jobs that have slots there. Zero means no bound.
	MaxRunning int64
	Admission  Admission
	// Guard may be nil.
	Guard        *Guard
	Attributes   Attributes
	Applications []Application
	// Runtimes holds the shell script of each runtime environment, by its name.
	Runtimes map[string]string
	Batch    job.Batch
	// Env is added to each job's environment, under what the job sets itself.
	Env map[string]string
}

// Limits bounds what the federation takes on. Every field must be set, but MinFreeDisk may be zero.
type Limits struct {
	// JobsPerIdentity and Jobs count unfinished ones.
	JobsPerIdentity, Jobs int64
	// StagedBytes bounds the files fetched or uploaded for one job.
	StagedBytes int64
	// Members bounds a sweep.
	Members     int64
	MinFreeDisk uint64
	// UploadWait is how long a held job waits for its next upload.
	UploadWait   time.Duration
	KeepFinished time.Duration
}

// configuration is one generation of Settings. It is never changed, only replaced.
type configuration struct {
	Settings
	// members take new jobs. byName also has those that a reload removed, whose jobs are still followed.
	members []*member
	byName  map[string]*member
}

// Reconfigure puts new settings in force, while jobs run.
func (f *Federation) Reconfigure(ctx context.Context, settings Settings) {
	f.reconfiguring.Lock()
	defer f.reconfiguring.Unlock()
	old := f.current.Load()
	settings.Brokering, settings.Reserving = settings.Brokering.withDefaults(), settings.Reserving.withDefaults()
	next := &configuration{Settings: settings, byName: map[string]*member{}}
	maps.Copy(next.byName, old.byName)
	for i, backend := range settings.Backends {
		m := &member{
			BackendSettings: backend, order: i, shown: f.shownName(&settings.Brokering, backend.Name), labels: expression.Labels(backend.Attributes.Labels),
		}
		if known := old.byName[backend.Name]; known != nil && known.Backend == backend.Backend {
			m.monitor = known.monitor
		} else {
			m.monitor = f.startMonitor(backend)
		}
		if next.byName[backend.Name] = m; !backend.Retired {
			next.members = append(next.members, m)
		}
	}

	ctx, cancel := context.WithTimeout(ctx, firstProbeWait)
	defer cancel()
	for _, m := range next.members {
		select {
		case <-m.probed:
		case <-ctx.Done():
		}
	}
	f.current.Store(next)
	for name, m := range old.byName {
		if next.byName[name].monitor != m.monitor {
			m.close()
		} else if !slices.Contains(next.members, next.byName[name]) {
			m.retired.Store(true)
		}
	}
	f.placement.ring()
	f.watchers.ring(feedWatch)
	f.pruning.ring()
	f.duties.review.ring()
}
