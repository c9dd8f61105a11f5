package federation

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"gridgate/federation/job"
	"gridgate/internal/guard"
)

// Snapshot is the federation at one moment. Every interface publishes this same one.
type Snapshot struct {
	Slots     job.Slots `json:"slots"`
	Accepting bool      `json:"accepting"`
	// Jobs counts all that are stored, final ones too.
	Jobs     int             `json:"jobs"`
	Backends []BackendStatus `json:"backends"`
	VOs      []VOStatus      `json:"vos,omitempty"`
	// Gateways are this one's id, and then those of the others through which it reaches slots.
	Gateways []string `json:"-"`
}

// OfferRecord counts a backend's claimed offers whose jobs have succeeded, and those that did so in the time offered.
type OfferRecord struct {
	Claimed int `json:"claimed"`
	Kept    int `json:"kept"`
	// LateSeconds is the mean delay of the others.
	LateSeconds float64 `json:"late_s"`
}

// VOStatus is the slots that one VO can use, and its own jobs.
type VOStatus struct {
	Name     string    `json:"name"`
	Slots    job.Slots `json:"slots"`
	Backends []string  `json:"backends"`
}

// BackendStatus is one backend in a Snapshot.
type BackendStatus struct {
	Name   string `json:"name"`
	Type   string `json:"type"`
	Health Health `json:"health"`
	// Reason explains a Health other than Healthy, to an admin.
	Reason string `json:"reason"`
	// Drained says that an admin keeps new jobs off it.
	Drained bool `json:"drained"`
	// Guard is open, suspended or vacated for one that has a guard, and Variables is what that last measured.
	Guard     string             `json:"guard,omitempty"`
	Variables map[string]float64 `json:"variables,omitempty"`
	// Total and Free are zero while it takes no jobs.
	Total        int    `json:"total"`
	Free         int    `json:"free"`
	OS           string `json:"os,omitempty"`
	Architecture string `json:"architecture,omitempty"`
	MemoryBytes  int64  `json:"memory_bytes,omitempty"`
	// Offers is how well it has kept those that were claimed.
	Offers   OfferRecord `json:"offers,omitzero"`
	Runtimes []string    `json:"runtimes,omitempty"`
	// Below has the backends of one that is a gateway, as it last told them.
	Below []job.Branch `json:"below,omitempty"`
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
	config := f.current.Load()
	allowed, err := f.allowed(ctx, config.members)
	if err != nil {
		return Snapshot{}, err
	}
	var leaves forest
	snapshot.Backends, leaves = survey(config.members, counters, allowed, f.now())
	snapshot.Gateways, snapshot.Slots = f.gatewaysOf(leaves.all), summed(leaves.all, counters, "")
	for i, b := range snapshot.Backends {
		record := f.memory.Backend(b.Name)
		snapshot.Backends[i].Offers = OfferRecord{record.Offers, record.Kept, record.Late.Seconds() / float64(max(record.Offers-record.Kept, 1))}
	}
	for _, vo := range config.VOs {
		status := VOStatus{Name: vo.Name}
		for _, m := range config.named(vo.Backends, nil) {
			status.Backends = append(status.Backends, m.Name)
		}
		status.Slots = summed(leaves.of(status.Backends), counters, voCounter+vo.Name+"/")
		snapshot.VOs = append(snapshot.VOs, status)
	}
	return snapshot, nil
}

// JobsByState counts the jobs in each state, and reads none. A sweep counts as its members.
func (f *Federation) JobsByState(ctx context.Context) (map[job.State]int, error) {
	counters, err := f.store.Counters(ctx, siteCounters)
	jobs := map[job.State]int{}
	for state, name := range stateCounters {
		jobs[state] = int(counters[name])
	}
	return jobs, err
}

func summed(leaves []*job.Leaf, counters map[string]int64, prefix string) job.Slots {
	total, free := sumOf(leaves)
	return job.Slots{
		Total: total, Free: free, Used: total - free, Running: int(counters[prefix+runningCounter]), Waiting: int(counters[prefix+waitingCounter]),
	}
}

// survey describes backends, and lists their leaves with what is free once every waiting job has its slots.
func survey(members []*member, counters map[string]int64, allowed map[string]int, now time.Time) (backends []BackendStatus, leaves forest) {
	leaves = forest{byID: map[string]*job.Leaf{}, byBackend: map[string][]*job.Leaf{}}
	for _, m := range members {
		latest := m.latest.Load()
		status, usable := m.status(latest, counters, now)
		if backends = append(backends, status); usable {
			leaves.add(m.Name, latest.site.Leaves, max(latest.site.share()-int(counters[claimedCounter+m.Name]), 0))
		}
		if most, limited := allowed[m.Name]; limited {
			leaves.shrink(m.Name, most)
		}
	}
	leaves.reserve(wantedSlots(counters))
	for i := range backends {
		backends[i].Total, backends[i].Free = sumOf(leaves.byBackend[backends[i].Name])
	}
	return backends, leaves
}

func (m *member) status(latest *reading, counters map[string]int64, now time.Time) (status BackendStatus, usable bool) {
	site := &latest.site
	status = BackendStatus{
		Name: m.Name, Type: m.Type, Health: Healthy, Drained: counters[drainedCounter+m.Name] > 0,
		OS: site.OS, Architecture: site.Architecture, MemoryBytes: site.MemoryBytes, Runtimes: m.runtimes(), Below: site.Below,
	}
	aside, mayTry := m.record.standing(now)
	guarded := m.guardReason(counters)
	if m.Guard != nil {
		status.Guard, status.Variables = guardNames[guard.State(counters[guardCounter+m.Name])], m.gauged.Load().variables
	}
	if latest.stale != nil {
		status.Health, status.Reason = Down, latest.stale.Error()
	} else if status.Reason = cmp.Or(guarded, aside, site.Trouble); status.Reason != "" {
		status.Health = Degraded
	}
	// One that may be tried publishes its slots, or no parent would ever send the job that tries it.
	return status, latest.stale == nil && !status.Drained && guarded == "" && (aside == "" || mayTry)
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
