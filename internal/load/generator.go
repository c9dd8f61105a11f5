package load

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

// Phase is one kind of work.
type Phase string

// The phases.
const (
	Latency    Phase = "latency"
	Accept     Phase = "accept"
	Completion Phase = "completion"
	Status     Phase = "status"
	Cleanup    Phase = "cleanup"
)

// mostQueried bounds the jobs for which status requests are kept ready.
const mostQueried = 10_000

// Generator runs one phase at a time, and remembers the jobs that it has made. A phase whose context ends
// returns what it has measured so far.
type Generator struct {
	// Connections is how many requests are under way at once.
	Connections int
	// Progress, if set, is called a few times a second, by one goroutine at a time.
	Progress func(phase Phase, done, planned int)

	service service
	mu      sync.Mutex
	jobs    []*made
	// burst is the jobs of the last Accept, which began at burstBegan.
	burst      []*made
	burstBegan time.Time
}

// made is a job at the site.
type made struct {
	// handle is the site's receipt, until the job is named.
	handle       string
	named, ended bool
	submitted    time.Time
}

func namesOf(c connection, jobs ...*made) ([]string, error) {
	names := make([]string, len(jobs))
	for i, j := range jobs {
		if !j.named {
			name, err := c.nameIn(j.handle)
			if err != nil {
				return nil, err
			}
			j.handle, j.named = name, true
		}
		names[i] = j.handle
	}
	return names, nil
}

// New does not touch the network.
func New(target Target, connections int) (*Generator, error) {
	service, err := target.open()
	return &Generator{service: service, Connections: connections}, err
}

func (g *Generator) newTally(phase Phase, planned int) *tally {
	return &tally{progress: g.Progress, result: Result{Phase: phase, Planned: planned, Errors: map[string]int{}, Deferred: map[string]int{}}}
}

// share opens connections, starts the clock, and shares out pieces of work. It records what they return.
func (g *Generator) share(ctx context.Context, t *tally, connections, pieces int, work func(c connection, piece int) error) {
	opened := g.connect(ctx, t, min(connections, pieces))
	t.start(time.Now())
	var working sync.WaitGroup
	var taken atomic.Int64
	for _, c := range opened {
		working.Go(func() {
			for ctx.Err() == nil && !t.hopeless() {
				piece := int(taken.Add(1)) - 1
				if piece >= pieces {
					return
				}
				if err := work(c, piece); err != nil && ctx.Err() == nil {
					t.record(0, err)
				}
			}
		})
	}
	working.Wait()
	go closeAll(opened) // off the clock
}

func closeAll(connections []connection) {
	for _, c := range connections {
		c.close()
	}
}

// connect returns all the connections or none, since fewer would measure something else.
func (g *Generator) connect(ctx context.Context, t *tally, count int) []connection {
	const handshakesAtOnce = 16
	opened := make([]connection, count)
	dialling, dialCtx := errgroup.WithContext(ctx)
	dialling.SetLimit(handshakesAtOnce)
	for i := range opened {
		dialling.Go(func() (err error) {
			opened[i], err = g.service.connect(dialCtx)
			return err
		})
	}
	err := dialling.Wait()
	if err == nil {
		return opened
	}
	if closeAll(opened); ctx.Err() == nil {
		t.record(0, err)
	}
	return nil
}

func (g *Generator) submit(ctx context.Context, t *tally, c connection) (*made, error) {
	j := &made{submitted: time.Now()}
	err := t.insist(ctx, func() (err error) {
		j.handle, err = c.submit()
		return err
	})
	if err != nil {
		return nil, err
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	g.jobs = append(g.jobs, j)
	return j, nil
}

// Accept submits a burst of jobs.
func (g *Generator) Accept(ctx context.Context, jobs int) Result {
	t, before := g.newTally(Accept, jobs), len(g.jobs)
	g.share(ctx, t, g.Connections, jobs, func(c connection, _ int) error {
		j, err := g.submit(ctx, t, c)
		if err == nil {
			t.record(time.Since(j.submitted), nil)
		}
		return err
	})
	g.burst, g.burstBegan = g.jobs[before:], t.began
	return t.finish()
}

// Complete waits for the last burst's jobs. Its clock started with the burst, and a job's latency lasts
// until it is seen to have ended.
func (g *Generator) Complete(ctx context.Context) Result {
	t := g.newTally(Completion, len(g.burst))
	g.share(ctx, t, 1, min(1, len(g.burst)), func(c connection, _ int) error {
		return g.await(ctx, t, c, g.burst, g.burstBegan, t.recordEnd)
	})
	t.began = g.burstBegan
	return t.finish()
}

func (t *tally) recordEnd(j *made, o outcome) {
	var err error
	if o.failure != "" {
		err = errors.New(o.failure)
	}
	t.record(time.Since(j.submitted), err)
}

// Lone times jobs from submission to their end, one after another.
func (g *Generator) Lone(ctx context.Context, jobs int) Result {
	t := g.newTally(Latency, jobs)
	g.share(ctx, t, 1, jobs, func(c connection, _ int) error {
		j, err := g.submit(ctx, t, c)
		if err != nil {
			return err
		}
		return g.await(ctx, t, c, []*made{j}, j.submitted, t.recordEnd)
	})
	return t.finish()
}

// await asks after the oldest jobs that have not ended. It rests for a hundredth of the time so far, so
// that it neither loads a slow site nor hides a quick one.
func (g *Generator) await(ctx context.Context, t *tally, c connection, jobs []*made, began time.Time, ended func(*made, outcome)) error {
	var window []*made
	for failures := 0; len(jobs)+len(window) > 0; {
		room := min(g.service.batch()-len(window), len(jobs))
		window, jobs = append(window, jobs[:room]...), jobs[room:]
		outcomes, err := look(ctx, t, c, window)
		if failures++; err == nil {
			failures = 0
		} else if failures == mostFailures {
			return err
		}
		for i, o := range outcomes {
			if window[i].ended = o.ended; o.ended {
				ended(window[i], o)
			}
		}
		asked := len(window)
		window = slices.DeleteFunc(window, func(j *made) bool { return j.ended })
		if 2*len(window) > asked {
			rest(ctx, min(max(time.Since(began)/100, time.Millisecond/2), time.Second))
		}
		if ctx.Err() != nil {
			return ctx.Err()
		}
	}
	return nil
}

func look(ctx context.Context, t *tally, c connection, jobs []*made) (outcomes []outcome, err error) {
	names, err := namesOf(c, jobs...)
	if err != nil {
		return nil, err
	}
	err = t.insist(ctx, func() (err error) {
		outcomes, err = c.outcomes(names)
		return err
	})
	return outcomes, err
}

// Query asks for the status of the last burst's jobs in turn, one in each request. A GRAM site may have
// forgotten those, so it is asked about a job that sleeps.
func (g *Generator) Query(ctx context.Context, queries int) Result {
	site, forgets := g.service.(*gramSite)
	if !forgets {
		return g.query(ctx, queries, g.burst[:min(len(g.burst), queries, mostQueried)])
	}
	t := g.newTally(Status, queries)
	t.start(time.Now())
	sleeper, err := g.submit(ctx, t, site.sleeping())
	if err != nil {
		t.record(0, err)
		return t.finish()
	}
	return g.query(ctx, queries, []*made{sleeper})
}

// QueryThese is Query for jobs that others made. A name is an ActivityIdentifier's XML, an ARC id or a GRAM contact.
func (g *Generator) QueryThese(ctx context.Context, queries int, names []string) Result {
	jobs := make([]*made, len(names))
	for i, name := range names {
		jobs[i] = &made{handle: name, named: true}
	}
	return g.query(ctx, queries, jobs)
}

func (g *Generator) query(ctx context.Context, queries int, jobs []*made) Result {
	t := g.newTally(Status, queries)
	var requests [][]byte
	g.share(ctx, t, 1, 1, func(c connection, _ int) error {
		names, err := namesOf(c, jobs...)
		for _, name := range names {
			requests = append(requests, c.query(name))
		}
		return err
	})
	if len(requests) == 0 {
		return t.finish()
	}
	g.share(ctx, t, g.Connections, queries, func(c connection, piece int) error {
		began := time.Now()
		err := t.insist(ctx, func() error { return c.ask(requests[piece%len(requests)]) })
		if err == nil {
			t.record(time.Since(began), nil)
		}
		return err
	})
	return t.finish()
}

// Clean cancels the jobs that have not ended, waits for that, and has the site forget them all.
func (g *Generator) Clean(ctx context.Context) Result {
	const mostConnections = 16
	t, connections := g.newTally(Cleanup, len(g.jobs)), min(g.Connections, mostConnections)
	// The newest go first, or each that is cancelled would make room for another to start.
	slices.Reverse(g.jobs)
	batches := slices.Collect(slices.Chunk(g.jobs, g.service.batch()))
	g.jobs, g.burst = nil, nil
	order := func(c connection, verb func([]string) error, jobs []*made) error {
		names, err := namesOf(c, jobs...)
		if err != nil || len(names) == 0 {
			return err
		}
		return t.insist(ctx, func() error { return verb(names) })
	}
	g.share(ctx, t, connections, len(batches), func(c connection, i int) error { return order(c, c.cancel, unended(batches[i])) })
	began := t.began
	g.share(ctx, t, connections, len(batches), func(c connection, i int) error {
		patient, cancel := context.WithTimeout(ctx, replyTimeout)
		defer cancel()
		if err := g.await(patient, t, c, unended(batches[i]), began, func(*made, outcome) {}); err != nil {
			return fmt.Errorf("waiting for cancelled jobs to end: %w", err)
		}
		if err := order(c, c.clean, batches[i]); err != nil {
			return err
		}
		for range batches[i] {
			t.record(time.Since(began), nil)
		}
		return nil
	})
	t.began = began
	return t.finish()
}

func unended(jobs []*made) []*made {
	return slices.DeleteFunc(slices.Clone(jobs), func(j *made) bool { return j.ended })
}
