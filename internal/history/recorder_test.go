package history_test

import (
	"context"
	"log/slog"
	"maps"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"gridgate/federation/job"
	"gridgate/internal/history"
	"gridgate/internal/store"
	"gridgate/internal/testenv"
)

// memory is as much of a store as the history uses. Its feed rings every site.
type memory struct {
	store.Store
	mu       sync.Mutex
	records  map[store.Key][]byte
	counters map[string]int64
	sites    []*site
	uses     int
}

func newMemory() *memory {
	return &memory{records: map[store.Key][]byte{}, counters: map[string]int64{}}
}

func (m *memory) use() (done func()) {
	m.mu.Lock()
	m.uses++
	return m.mu.Unlock
}

func (m *memory) Get(_ context.Context, key store.Key) (store.Record, error) {
	defer m.use()()
	if m.records[key] == nil {
		return store.Record{}, store.ErrNotFound
	}
	return store.Record{Value: m.records[key]}, nil
}

func (m *memory) Counters(context.Context, string) (map[string]int64, error) {
	defer m.use()()
	return maps.Clone(m.counters), nil
}

func (m *memory) Commit(_ context.Context, batch *store.Batch) error {
	defer m.use()()
	for _, write := range batch.Writes {
		m.records[write.Key] = write.Value
	}
	for _, count := range batch.Counts {
		m.counters[count.Name] += count.Delta
	}
	for _, s := range m.sites {
		s.Changed()
	}
	return nil
}

type site struct {
	*history.Recorder
	tally history.Tally
	stop  func()

	mu   sync.Mutex
	used int
}

func (m *memory) start(t *testing.T, shared bool) *site {
	s := &site{}
	slots := func(context.Context) (job.Slots, error) {
		s.mu.Lock()
		defer s.mu.Unlock()
		return job.Slots{Total: 10, Used: s.used}, nil
	}
	s.Recorder = history.NewRecorder(t.Context(), history.Source{Slots: slots, Tally: &s.tally, Store: m, Shared: shared}, slog.New(slog.DiscardHandler))
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { s.Run(ctx) })
	s.stop = func() { cancel(); running.Wait() }
	t.Cleanup(s.stop)
	defer m.use()()
	m.sites = append(m.sites, s)
	return s
}

func (s *site) use(slots int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.used = slots
	s.Changed()
}

// run shows the tally a job that waits, runs and ends.
func (s *site) run(waited time.Duration, end job.State) {
	j, now := &job.Job{}, time.Now()
	enter := func(state job.State, at time.Time) {
		j.State, j.History = state, append(j.History, job.Event{State: state, Time: at})
		s.tally.JobChanged(j)
	}
	enter(job.Waiting, now.Add(-waited))
	j.Attempts = []job.Attempt{{Started: now}}
	enter(job.Running, now)
	enter(end, now.Add(time.Millisecond))
	s.Changed()
}

func (s *site) points(span string) []history.Point { return testenv.Must(s.Series(span)).Points }

func TestAStepHasTheMeanOfItsSlotsAndTheCountOfItsJobs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, began := newMemory().start(t, false), time.Now().UTC()
		time.Sleep(14 * time.Second) // and a second until the sample
		s.use(8)
		s.run(2*time.Second, job.Finished)
		s.run(4*time.Second, job.Failed)
		time.Sleep(16 * time.Second)
		s.run(time.Minute, job.Cancelled)
		time.Sleep(2 * time.Second)
		testenv.WantEqual(t, s.points("10m"), []history.Point{
			{Start: began, TotalSlots: 10},
			{Start: began.Add(10 * time.Second), TotalSlots: 10, UsedSlots: 4, Started: 2, Finished: 1, Failed: 1, WaitSeconds: 3},
			{Start: began.Add(20 * time.Second), TotalSlots: 10, UsedSlots: 8},
			{Start: began.Add(30 * time.Second), TotalSlots: 10, UsedSlots: 8, Started: 1, Cancelled: 1, WaitSeconds: 60},
		})
		testenv.WantEqual(t, s.points("1h"), []history.Point{
			{Start: began, TotalSlots: 10, UsedSlots: 8 * 17.0 / 32, Started: 3, Finished: 1, Failed: 1, Cancelled: 1, WaitSeconds: 22},
		})
		_, err := s.Series("1y")
		testenv.WantError(t, err, `span must be 10m, 1h, 1d or 7d, and is "1y"`)
	})
}

func TestAQuietSiteLeavesTheStoreAloneAndForgetsWhatIsOld(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := newMemory()
		s := m.start(t, true)
		s.use(3)
		s.run(time.Second, job.Finished)
		time.Sleep(time.Hour)
		m.use()()
		uses := m.uses
		time.Sleep(30*24*time.Hour + time.Second)
		week := s.points("7d")
		testenv.WantEqual(t, m.uses, uses)
		testenv.WantEqual(t, len(week), 84)
		for _, point := range week {
			testenv.WantEqual(t, point, history.Point{Start: point.Start, TotalSlots: 10, UsedSlots: 3})
		}
	})
}

func TestARestartKeepsTheHistoryAndLeavesAGap(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m, began := newMemory(), time.Now().UTC()
		s := m.start(t, false)
		time.Sleep(5 * time.Second)
		s.run(time.Second, job.Finished)
		s.stop()
		time.Sleep(time.Minute)
		s = m.start(t, false)
		time.Sleep(time.Second)
		testenv.WantEqual(t, s.points("10m"), []history.Point{
			{Start: began, TotalSlots: 10, Started: 1, Finished: 1, WaitSeconds: 1}, {Start: began.Add(time.Minute), TotalSlots: 10},
		})
	})
}

func TestADamagedHistoryStartsAfresh(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := newMemory()
		m.start(t, false).stop()
		for key := range m.records {
			m.records[key] = []byte("\xff damaged")
		}
		s := m.start(t, false)
		s.run(time.Second, job.Finished)
		time.Sleep(2 * time.Second)
		s.stop()
		testenv.WantEqual(t, m.start(t, false).points("1h")[0].Finished, 1)
	})
}

func TestEachReplicaCountsTheJobsOfAllOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := newMemory()
		a, b, idle := m.start(t, true), m.start(t, true), m.start(t, true)
		a.run(time.Second, job.Finished)
		b.run(3*time.Second, job.Finished)
		time.Sleep(10 * time.Minute)
		late := m.start(t, true)
		late.run(2*time.Second, job.Failed)
		time.Sleep(time.Minute)
		for _, s := range []*site{a, b, idle, late} {
			point := s.points("1d")[0]
			testenv.WantEqual(t, point, history.Point{Start: point.Start, TotalSlots: 10, Started: 3, Finished: 2, Failed: 1, WaitSeconds: 2})
		}
	})
}
