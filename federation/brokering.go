package federation

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"time"

	"gridgate/certs"
	"gridgate/federation/job"
)

// Brokering is how the site places jobs. A zero field takes its default.
type Brokering struct {
	// Policy is for jobs that name none.
	Policy string
	// Requirements and Rank apply to every job. MaxRunning is for each identity whose rule has none.
	Requirements, Rank string
	MaxRunning         int64
	// Weights defaults to 1 for each.
	Weights *Weights
	// DispatchRate bounds the placements a second.
	DispatchRate float64
	// HalfLife is that of past usage. A job that has been passed over for Ageing goes first.
	HalfLife, Ageing time.Duration

	TicketTTL, OfferTimeout time.Duration
	// MaxHolds bounds one identity's firm tickets.
	MaxHolds      int64
	CounterOffers bool
	// OpaqueNames keeps backends' names from all but admins.
	OpaqueNames bool
}

// Weights multiply the ranks that are summed.
type Weights struct{ Job, Identity, VO, Site float64 }

func (b Brokering) withDefaults() Brokering {
	b.Weights = cmp.Or(b.Weights, &Weights{1, 1, 1, 1})
	b.HalfLife, b.Ageing = cmp.Or(b.HalfLife, 24*time.Hour), cmp.Or(b.Ageing, time.Hour)
	b.TicketTTL, b.OfferTimeout, b.MaxHolds = cmp.Or(b.TicketTTL, time.Minute), cmp.Or(b.OfferTimeout, 5*time.Second), cmp.Or(b.MaxHolds, 16)
	return b
}

// Attributes is what an admin says of a backend, for requirements, ranks and policies.
type Attributes struct {
	// OS, Architecture and MemoryBytes override what the site tells.
	OS, Architecture string
	MemoryBytes      int64
	Labels           map[string]string
	// Price is for one slot and one minute.
	Price job.Money
	// Speed is relative to other backends'. Zero means 1.
	Speed    float64
	Priority int
	// Bandwidth is the bytes a second at which inputs reach a remote site, until that has been measured.
	Bandwidth int64
}

func (a *Attributes) speed() float64 { return cmp.Or(a.Speed, 1) }

func (c *configuration) voNamed(name string) job.Standing {
	if i := slices.IndexFunc(c.VOs, func(vo certs.VO) bool { return vo.Name == name }); i >= 0 {
		return c.VOs[i].Standing
	}
	return job.Standing{}
}

// shownName is a backend's name as users see it.
func (f *Federation) shownName(b *Brokering, name string) string {
	if !b.OpaqueNames || name == "" {
		return name
	}
	return "site-" + idAlphabet.EncodeToString(f.secret.Sign("backend " + name)[:5])
}

// Shown is a backend's name as an identity sees it.
func (f *Federation) Shown(who certs.Identity, backend string) string {
	if who.Admin {
		return backend
	}
	return f.shownName(&f.current.Load().Brokering, backend)
}

// ShownSite is Site as an identity sees it.
func (f *Federation) ShownSite(ctx context.Context, who certs.Identity) (Snapshot, error) {
	site, err := f.Site(ctx)
	site.Backends = f.shownBackends(who, site.Backends)
	for _, vo := range site.VOs {
		for i, name := range vo.Backends {
			vo.Backends[i] = f.Shown(who, name)
		}
	}
	return site, err
}

// shownBackends takes out, in place, what only an admin may know.
func (f *Federation) shownBackends(who certs.Identity, backends []BackendStatus) []BackendStatus {
	for i := 0; i < len(backends) && !who.Admin; i++ {
		b := &backends[i]
		if b.Name, b.Reason, b.Variables = f.Shown(who, b.Name), "", nil; f.current.Load().Brokering.OpaqueNames {
			b.Below = nil
		}
	}
	return backends
}

// masked puts the names that an identity sees into a job that has just been read.
func (f *Federation) masked(who certs.Identity, j *job.Job) *job.Job {
	if j == nil || who.Admin || !f.current.Load().Brokering.OpaqueNames {
		return j
	}
	for i := range j.Attempts {
		a := &j.Attempts[i]
		named, shown := regexp.MustCompile(`\b`+regexp.QuoteMeta(a.Backend)+`\b`), f.Shown(who, a.Backend)
		for _, failure := range []*job.Error{a.Failure, j.Failure} {
			if failure != nil && a.Backend != "" {
				failure.Message = named.ReplaceAllLiteralString(failure.Message, shown)
			}
		}
		a.Backend = shown
	}
	return j
}
