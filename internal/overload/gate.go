// Package overload shares the gateway between its callers: a rate of requests for each, turns at the processor while
// they compete, and a bound on the memory that large requests take between them.
package overload

import (
	"context"
	"net/netip"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"

	"gridgate/federation/job"
)

const (
	// While several callers are active, each starts so many requests in a round of the scheduler.
	turnsPerCaller = 4
	activeFor      = 5 * time.Second
	// The table keeps between this many callers and twice as many. One who is forgotten starts afresh.
	remembered = 8192
)

// Limits are the settings of the same names.
type Limits struct {
	RequestsPerSecond, RequestBurst int
	BodyBytes, ConcurrentBodyBytes  int64
	Handshake                       time.Duration
}

// Caller is an identity, or the address of a client that has proved none.
type Caller struct {
	name    string
	address netip.Addr
}

// CallerOf takes an identity's name, which may be empty, and its client's host:port.
func CallerOf(name, client string) Caller {
	if name != "" {
		return Caller{name: name}
	}
	from, _ := netip.ParseAddrPort(client) // any that have no address count as one
	return Caller{address: Origin(from.Addr())}
}

// Origin is what counts as one address. A host on IPv6 can take any of its /64, unless that is a link's own.
func Origin(addr netip.Addr) netip.Addr {
	if addr = addr.Unmap(); addr.Is6() && addr.IsGlobalUnicast() {
		return netip.PrefixFrom(addr, 64).Masked().Addr()
	}
	return addr
}

// Gate admits requests. A nil Gate admits all.
type Gate struct {
	limits Limits
	memory *memory

	mu            sync.Mutex
	recent, older map[Caller]*account
	// last made the latest request, at lastAt. Anybody else's latest was at otherAt.
	last            Caller
	lastAt, otherAt time.Time
}

// account is what one caller has used.
type account struct {
	rate  *rate.Limiter
	turns chan struct{}
	// share bounds its large requests.
	share *semaphore.Weighted
}

// NewGate makes a Gate.
func NewGate(limits Limits) *Gate {
	return &Gate{limits: limits, memory: newMemory(max(limits.ConcurrentBodyBytes, limits.BodyBytes)), recent: map[Caller]*account{}}
}

// Limits are those that the Gate was made with.
func (g *Gate) Limits() Limits { return g.limits }

// Admit waits for the caller's turn, or refuses it with a *job.Error. The Pass must be ended.
func (g *Gate) Admit(ctx context.Context, caller Caller) (*Pass, error) {
	if g == nil {
		return nil, nil
	}
	now := time.Now()
	a, contested := g.note(caller, now)
	if !a.rate.AllowN(now, 1) {
		return nil, job.Errorf(job.OverLimit, "you have sent more than the limit of %d requests a second (limits.requests_per_second)", g.limits.RequestsPerSecond)
	}
	if contested {
		select {
		case a.turns <- struct{}{}:
			// A flood would queue in the scheduler, ahead of everybody. This makes it queue here, with only its
			// turns in the scheduler's line. A request that goes on to wait for something else holds none.
			runtime.Gosched()
			<-a.turns
		case <-ctx.Done():
			return nil, job.Errorf(job.Closed, "the request was interrupted")
		}
	}
	return &Pass{gate: g, account: a}, nil
}

func (g *Gate) note(caller Caller, now time.Time) (_ *account, contested bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if caller != g.last {
		g.last, g.otherAt = caller, g.lastAt
	}
	g.lastAt = now
	a := g.recent[caller]
	if a == nil {
		if a = g.older[caller]; a == nil {
			a = g.newAccount(caller)
		}
		if len(g.recent) >= remembered {
			g.older, g.recent = g.recent, map[Caller]*account{}
		}
		g.recent[caller] = a
	}
	return a, now.Sub(g.otherAt) < activeFor
}

func (g *Gate) newAccount(caller Caller) *account {
	a := &account{
		rate:  rate.NewLimiter(rate.Limit(g.limits.RequestsPerSecond), g.limits.RequestBurst),
		turns: make(chan struct{}, turnsPerCaller), share: g.memory.strangers,
	}
	if caller.name != "" {
		a.share = semaphore.NewWeighted(g.memory.unit)
	}
	return a
}

// Pass is an admitted request. A nil Pass bounds nothing.
type Pass struct {
	gate    *Gate
	account *account
	// mu guards what it has of its caller's share, and of the gate's memory.
	mu                sync.Mutex
	share, kept, work int64
	large             atomic.Bool
}

// End gives back all that the request took.
func (p *Pass) End() {
	if p.Large() {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.release()
	}
}

type passKey struct{}

// In returns a context that carries the Pass to a front.
func (p *Pass) In(ctx context.Context) context.Context { return context.WithValue(ctx, passKey{}, p) }

// From is the Pass of the request that ctx belongs to.
func From(ctx context.Context) *Pass {
	p, _ := ctx.Value(passKey{}).(*Pass)
	return p
}
