package federation

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"gridgate/federation/job"
)

// Snapshot is the federation at one moment. Every interface publishes this same one.
type Snapshot struct {
	Slots     job.Slots `json:"slots"`
	Accepting bool      `json:"accepting"`
	// Jobs counts all that are stored, final ones too.
	Jobs     int             `json:"jobs"`
	Backends []BackendStatus `json:"backends"`
}

// Health says whether a backend takes jobs.
type Health string

// The healths.
const (
	Healthy Health = "healthy"
	Down    Health = "down" // its figures are stale, so it offers no slots
)

// BackendStatus is one backend in a Snapshot.
type BackendStatus struct {
	Name   string `json:"name"`
	Type   string `json:"type"`
	Health Health `json:"health"`
	// Reason explains a Health other than Healthy, to an admin.
	Reason       string `json:"reason"`
	Total        int    `json:"total"`
	Free         int    `json:"free"`
	OS           string `json:"os,omitempty"`
	Architecture string `json:"architecture,omitempty"`
	MemoryBytes  int64  `json:"memory_bytes,omitempty"`
}

// Site sums the backends. It calls none of them, and reads no job.
func (f *Federation) Site(ctx context.Context) (Snapshot, error) {
	counters, err := f.store.Counters(ctx, siteCounters)
	if err != nil {
		return Snapshot{}, err
	}
	snapshot := Snapshot{Jobs: int(counters[jobsCounter])}
	if snapshot.Accepting, err = f.accepting(ctx); err != nil {
		return Snapshot{}, err
	}
	members := f.current.Load().members
	free := map[string]int{}
	for _, m := range members {
		status := m.status(int(counters[claimedCounter+m.Name]))
		snapshot.Backends, free[m.Name] = append(snapshot.Backends, status), status.Free
	}
	setAside(free, wantedSlots(counters))

	slots := job.Slots{Running: int(counters[runningCounter]), Waiting: int(counters[waitingCounter])}
	for i := range snapshot.Backends {
		backend := &snapshot.Backends[i]
		backend.Free = free[backend.Name]
		slots.Total, slots.Free = slots.Total+backend.Total, slots.Free+backend.Free
	}
	slots.Used = slots.Total - slots.Free
	snapshot.Slots = slots
	return snapshot, nil
}

func (m *member) status(claimed int) BackendStatus {
	latest := m.latest.Load()
	site := &latest.site
	status := BackendStatus{Name: m.Name, Type: m.Type, OS: site.OS, Architecture: site.Architecture, MemoryBytes: site.MemoryBytes}
	if latest.stale != nil {
		status.Health, status.Reason = Down, latest.stale.Error()
	} else {
		status.Health, status.Total, status.Free = Healthy, site.Slots, max(site.share()-claimed, 0)
	}
	return status
}

// demand is the slots that one class of waiting jobs asks for.
type demand struct {
	class    string
	backends []string
	slots    int
}

// wantedSlots lists the classes that have waiting jobs, those with the least choice first.
func wantedSlots(counters map[string]int64) []demand {
	var demands []demand
	for name, slots := range counters {
		if class, ok := strings.CutPrefix(name, wantedCounter); ok {
			demands = append(demands, demand{class, backendsOf(class), int(slots)})
		}
	}
	slices.SortFunc(demands, func(a, b demand) int {
		return cmp.Or(cmp.Compare(len(a.backends), len(b.backends)), strings.Compare(a.class, b.class))
	})
	return demands
}

// setAside takes what waiting jobs ask for out of the free slots of the backends that they can use.
func setAside(free map[string]int, demands []demand) {
	for _, d := range demands {
		for _, backend := range d.backends {
			taken := min(free[backend], d.slots)
			free[backend], d.slots = free[backend]-taken, d.slots-taken
		}
	}
}
