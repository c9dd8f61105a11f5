package redis

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"gridgate/internal/store"
	"gridgate/internal/store/storetest"
	testbed "gridgate/internal/testbed/redis"
	"gridgate/internal/testenv"
)

// short is a Timeout for tests that wait for it to run out.
const short = time.Second

func mustOpen(t testing.TB, options Options) *Store {
	t.Helper()
	s, err := Open(t.Context(), options)
	testenv.Check(t, err)
	t.Cleanup(func() { s.Close() })
	return s
}

func impatient(options Options) Options {
	options.Timeout = short
	return options
}

func keyOf(id string) store.Key { return store.Key{Kind: "job", ID: id} }

// create shows in the counter if it is applied twice, and as a conflict if it is judged twice.
func create(id string) *store.Batch {
	return &store.Batch{Writes: []store.Write{{Key: keyOf(id), Value: []byte(id)}}, Counts: []store.Count{{Group: "g", Name: "jobs", Delta: 1}}}
}

func count(t *testing.T, s *Store) int64 {
	t.Helper()
	counters, err := s.Counters(t.Context(), "g")
	testenv.Check(t, err)
	return counters["jobs"]
}

func wantIs(t *testing.T, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Errorf("got the error %v, want %v", err, want)
	}
}

// until repeats a call that fails at once while the store is down, and raises no event when that ends.
func until(t *testing.T, what string, met func() bool) {
	t.Helper()
	for deadline, ticks := time.Now().Add(testenv.Patience), time.Tick(10*time.Millisecond); !met(); <-ticks {
		if time.Now().After(deadline) {
			t.Fatalf("waited in vain for %s", what)
		}
	}
}

func awaitRecovery(t *testing.T, s *Store) {
	t.Helper()
	until(t, "the store to recover", func() bool { return s.Commit(t.Context(), &store.Batch{}) == nil })
}

// wire passes connections on to Redis. meddle sees each piece that a client sends, and says whether to cut the client off.
type wire struct {
	address string
	meddle  atomic.Pointer[func(piece []byte) (cut bool)]
}

func startWire(t *testing.T, target string) *wire {
	listener := testenv.Must(net.Listen("tcp", "127.0.0.1:0"))
	w := &wire{address: listener.Addr().String()}
	var copies sync.WaitGroup
	t.Cleanup(func() { listener.Close(); copies.Wait() })
	copies.Go(func() {
		for near, err := listener.Accept(); err == nil; near, err = listener.Accept() {
			far := testenv.Must(net.Dial("tcp", target))
			copies.Go(func() { _, _ = io.Copy(near, far); near.Close() })
			copies.Go(func() { w.pass(near, far) })
		}
	})
	return w
}

func (w *wire) pass(near, far net.Conn) {
	defer far.Close()
	for piece := make([]byte, 1<<16); ; {
		n, err := near.Read(piece)
		if err != nil {
			return
		}
		if meddle := w.meddle.Load(); meddle != nil && (*meddle)(slices.Clone(piece[:n])) {
			near.Close()
			return
		}
		_, _ = far.Write(piece[:n]) // a failure shows at the other end
	}
}

func TestAGroupWhoseAnswerIsLostIsAppliedOnce(t *testing.T) {
	t.Parallel()
	server := testbed.Start(t, testbed.Options{})
	w, witness := startWire(t, server.Address), mustOpen(t, optionsOf(server))
	s := mustOpen(t, Options{Address: w.address})

	var cuts atomic.Int64
	w.meddle.Store(new(func(piece []byte) bool {
		if !isCommit(piece) || cuts.Add(1) > 3 {
			return false
		}
		deliver(server, piece)
		return true
	}))
	testenv.Check(t, s.Commit(t.Context(), create("a")))
	testenv.WantEqual(t, []int64{cuts.Load(), count(t, witness)}, []int64{4, 1})

	cuts.Store(0)
	wantIs(t, s.Commit(t.Context(), create("a")), store.ErrConflict)
}

func TestAnUnsureGroupIsNotAppliedAfterALaterOne(t *testing.T) {
	t.Parallel()
	server := testbed.Start(t, testbed.Options{})
	w := startWire(t, server.Address)
	s := mustOpen(t, Options{Address: w.address, Timeout: short})

	var delayed atomic.Pointer[[]byte]
	w.meddle.Store(new(func(piece []byte) bool {
		if isCommit(piece) {
			delayed.Store(&piece)
		}
		return isCommit(piece)
	}))
	wantIs(t, s.Commit(t.Context(), create("a")), store.ErrUnsure)
	w.meddle.Store(nil)
	awaitRecovery(t, s)
	testenv.WantError(t, errors.New(deliver(server, *delayed.Load())), "STALE")
	testenv.WantEqual(t, count(t, s), 0)
}

func isCommit(piece []byte) bool { return bytes.Contains(piece, []byte(commitScript.Hash())) }

// deliver sends a request on a connection of its own, and returns the start of the answer.
func deliver(server *testbed.Server, request []byte) string {
	conn := testenv.Must(net.Dial("tcp", server.Address))
	defer conn.Close()
	testenv.Must(conn.Write(request))
	return testenv.Must(bufio.NewReader(conn).ReadString('\n'))
}

func TestARedisThatIsDownRefusesAndRecovers(t *testing.T) {
	t.Parallel()
	for name, fault := range map[string]struct{ begin, end func(*testbed.Server) }{
		"killed": {(*testbed.Server).Kill, (*testbed.Server).Restart},
		"paused": {(*testbed.Server).Pause, (*testbed.Server).Resume},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := testbed.Start(t, testbed.Options{})
			s := mustOpen(t, impatient(optionsOf(server)))
			awaitRecovery(t, s)
			testenv.Check(t, s.Commit(t.Context(), create("a")))
			fault.begin(server)
			_, err := s.Get(t.Context(), keyOf("a"))
			wantIs(t, err, store.ErrUnavailable)
			for range 1000 { // these would take many minutes if each waited
				wantIs(t, s.Commit(t.Context(), create("b")), store.ErrUnavailable)
			}
			fault.end(server)
			awaitRecovery(t, s)
			testenv.WantEqual(t, count(t, s), 1)
		})
	}
}

func TestARedisThatRefusesWritesIsStillRead(t *testing.T) {
	t.Parallel()
	for code, setting := range map[string]string{"OOM": "maxmemory", "NOREPLICAS": "min-replicas-to-write"} {
		server := testbed.Start(t, testbed.Options{})
		s := mustOpen(t, optionsOf(server))
		testenv.Check(t, s.Commit(t.Context(), create("a")))
		testenv.Check(t, server.Do("config", "set", setting, 1).Err())
		err := s.Commit(t.Context(), create("b"))
		wantIs(t, err, store.ErrUnavailable)
		testenv.WantError(t, err, code)
		testenv.WantEqual(t, count(t, s), 1)
		if code == "OOM" {
			testenv.WantEqual(t, len(storetest.Lines(t, s.Snapshot(t.Context()))), 2)
		}
		testenv.Check(t, server.Do("config", "set", setting, 0).Err())
		testenv.Check(t, s.Commit(t.Context(), create("b")))
	}
}

func TestFlushedScriptsAreLoadedAgain(t *testing.T) {
	t.Parallel()
	server := testbed.Start(t, testbed.Options{})
	s := mustOpen(t, optionsOf(server))
	testenv.Check(t, server.Do("script", "flush").Err())
	testenv.Check(t, s.Commit(t.Context(), create("a")))
	testenv.Check(t, server.Do("script", "flush").Err())
	testenv.WantEqual(t, count(t, s), 1)
}

func TestUndoneWritesShowAsAGapAndTheirNumbersAreNotReused(t *testing.T) {
	t.Parallel()
	server := testbed.Start(t, testbed.Options{Settings: []string{"appendonly no"}})
	s := mustOpen(t, optionsOf(server))
	testenv.Check(t, server.Do("save").Err())
	var lastVersion, lastFence uint64
	for round := range 3 { // each also undoes the leap of the one before
		start := testenv.Must(s.Position(t.Context()))
		testenv.Check(t, s.Commit(t.Context(), create("a")))
		record, lease := testenv.Must(s.Get(t.Context(), keyOf("a"))), testenv.Must(s.Acquire(t.Context(), "l", fmt.Sprint(round), time.Hour))
		if record.Version == lastVersion || lease.Fence == lastFence {
			t.Errorf("the version %d and the fence %d follow %d and %d", record.Version, lease.Fence, lastVersion, lastFence)
		}
		lastVersion, lastFence = record.Version, lease.Fence
		_, seen, err := s.Changes(t.Context(), start)
		testenv.Check(t, err)

		server.Restart()
		awaitRecovery(t, s)
		for _, position := range []uint64{start, seen} {
			_, _, err = s.Changes(t.Context(), position)
			wantIs(t, err, store.ErrGap)
		}
		wantIs(t, s.Commit(t.Context(), &store.Batch{Leases: []store.Lease{lease}}), store.ErrFenced)
	}
}

func TestLostDataIsNeverTakenForANewSite(t *testing.T) {
	t.Parallel()
	losses := map[string]func(*testbed.Server){
		"flushed":   func(server *testbed.Server) { server.Do("flushall") },
		"restarted": (*testbed.Server).Restart,
		"evicted":   func(server *testbed.Server) { server.Do("del", DefaultPrefix+":records") },
	}
	for name, lose := range losses {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := testbed.Start(t, testbed.Options{Settings: []string{"appendonly no"}})
			s := mustOpen(t, impatient(optionsOf(server)))
			awaitRecovery(t, s)
			wantRefusal := func(words string) {
				t.Helper()
				until(t, words, func() bool {
					_, err := s.Get(t.Context(), keyOf("a"))
					wantIs(t, err, store.ErrUnavailable)
					return t.Failed() || strings.Contains(err.Error(), words)
				})
				wantIs(t, s.Commit(t.Context(), create("b")), store.ErrUnavailable)
			}
			lose(server)
			wantRefusal("has lost some or all of the site's data")
			if name == "evicted" {
				_, err := Open(t.Context(), optionsOf(server))
				wantIs(t, err, errLost)
			} else {
				mustOpen(t, optionsOf(server))
				wantRefusal("holds another store")
			}
		})
	}
}

func TestANewerFormatIsRefusedUntouched(t *testing.T) {
	t.Parallel()
	server := testbed.Start(t, testbed.Options{})
	mustOpen(t, optionsOf(server)).Close()
	testenv.Check(t, server.Do("hset", DefaultPrefix+":meta", "format", store.FormatVersion+1).Err())
	server.Restart()
	before := server.Info()["rdb_changes_since_last_save"]
	_, err := Open(t.Context(), optionsOf(server))
	for _, err := range []error{err, Restore(t.Context(), optionsOf(server), storetest.SnapshotOf()), errors.Join(Check(t.Context(), optionsOf(server)).Faults...)} {
		testenv.WantError(t, err, fmt.Sprint("format version ", store.FormatVersion+1))
	}
	testenv.WantEqual(t, server.Info()["rdb_changes_since_last_save"], before)
}

func TestWritesAreRefusedWithoutEnoughReplicas(t *testing.T) {
	t.Parallel()
	primary := testbed.Start(t, testbed.Options{})
	replica := testbed.Start(t, testbed.Options{Settings: []string{"replicaof " + strings.Replace(primary.Address, ":", " ", 1)}})
	s := mustOpen(t, Options{Address: primary.Address, MinReplicas: 1, Timeout: short})
	awaitRecovery(t, s)

	replica.Pause()
	wantIs(t, s.Commit(t.Context(), create("a")), store.ErrUnsure)
	for _, batch := range []*store.Batch{create("b"), {}} {
		err := s.Commit(t.Context(), batch)
		wantIs(t, err, store.ErrUnavailable)
		testenv.WantError(t, err, "store.min_replicas asks for 1")
	}
	replica.Resume()
	awaitRecovery(t, s)
	testenv.WantEqual(t, count(t, s), 1)

	_, err := Open(t.Context(), optionsOf(replica))
	testenv.WantError(t, err, "it is a replica")
}

// flood commits new records from many goroutines, until stop is called. That returns the outcomes by id.
func flood(t *testing.T, stores []*Store, acknowledged *atomic.Int64) (stop func() map[string]error) {
	var mu sync.Mutex
	var stopped atomic.Bool
	var writers errgroup.Group
	outcomes := map[string]error{}
	for writer := range 16 {
		writers.Go(func() error {
			for i, ticks := 0, time.Tick(10*time.Millisecond); !stopped.Load() && t.Context().Err() == nil; i++ {
				id := fmt.Sprint(writer, "-", i)
				err := stores[writer%len(stores)].Commit(t.Context(), create(id))
				if err == nil {
					acknowledged.Add(1)
				} else if <-ticks; !errors.Is(err, store.ErrUnavailable) && !errors.Is(err, store.ErrUnsure) {
					return err
				}
				mu.Lock()
				outcomes[id] = err
				mu.Unlock()
				if i%8 == 0 {
					<-ticks // spares the CPU for the Sentinels
				}
			}
			return nil
		})
	}
	return func() map[string]error {
		stopped.Store(true)
		testenv.Check(t, writers.Wait())
		return outcomes
	}
}

func TestFailoversLoseAndDoubleNothing(t *testing.T) {
	t.Parallel()
	set := testbed.StartSet(t, testbed.Options{})
	stores := []*Store{mustOpen(t, optionsOfSet(set)), mustOpen(t, optionsOfSet(set))}
	var acknowledged atomic.Int64
	stop := flood(t, stores, &acknowledged)
	progress := func() {
		goal := acknowledged.Load() + 200
		until(t, "more commits", func() bool { return acknowledged.Load() >= goal })
	}
	for _, fault := range []struct{ begin, end func(*testbed.Server) }{
		{(*testbed.Server).Kill, (*testbed.Server).Restart}, {(*testbed.Server).Pause, (*testbed.Server).Resume},
	} {
		old := set.WaitWhole()
		progress()
		position := testenv.Must(stores[0].Position(t.Context()))
		fault.begin(old)
		progress()
		var err error
		for err == nil {
			_, position, err = stores[0].Changes(t.Context(), position)
		}
		wantIs(t, err, store.ErrGap)
		fault.end(old)
	}
	progress()
	outcomes := stop()

	awaitRecovery(t, stores[1])
	kept := map[string]bool{}
	for batch, err := range stores[1].Snapshot(t.Context()) {
		testenv.Check(t, err)
		for _, write := range batch.Writes {
			kept[write.Key.ID] = true
		}
	}
	for id, err := range outcomes {
		if kept[id] != (err == nil) && !errors.Is(err, store.ErrUnsure) {
			t.Errorf("the commit of %s gave %v, and it is kept: %t", id, err, kept[id])
		}
	}
	testenv.WantEqual(t, count(t, stores[1]), int64(len(kept)))
	t.Logf("%d of %d commits were acknowledged", acknowledged.Load(), len(outcomes))
}
