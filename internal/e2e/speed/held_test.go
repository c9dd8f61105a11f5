package speed_test

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"gridgate/bes/protocol"
	"gridgate/federation"
	"gridgate/federation/job"
	"gridgate/internal/fedtest"
	"gridgate/internal/load"
	"gridgate/internal/testenv"
	"gridgate/soap"
	"gridgate/translators"
)

// sink is a backend that takes jobs, and keeps them running.
type sink struct {
	slots int
	taken atomic.Int64
}

func (k *sink) Probe(context.Context) (federation.Site, error) {
	return federation.Site{Slots: k.slots}, nil
}

func (k *sink) Submit(context.Context, *federation.Task) (federation.Status, error) {
	k.taken.Add(1)
	return federation.Status{State: job.Running}, nil
}

func (k *sink) Await(ctx context.Context, _ *federation.Task, _ job.State) (federation.Status, error) {
	<-ctx.Done()
	return federation.Status{}, ctx.Err()
}

func (k *sink) Control(context.Context, *federation.Task, job.Action) error { return nil }
func (k *sink) Release(context.Context, *federation.Task) error             { return nil }
func (k *sink) Close() error                                                { return nil }

func (k *sink) named(name string) federation.BackendSettings {
	return federation.BackendSettings{Name: name, Type: "sink", Backend: k, MaxQueued: new(0)}
}

// pile is a folder with a store of waiting jobs whose backend is drained, and the ids of an even sample of them.
type pile string

// pileOf fills a store once for each state of the code that writes it.
func pileOf(b *testing.B, owner string, jobs int) pile {
	code := sha256.New()
	for _, pattern := range []string{"federation", "federation/job", "internal/codec", "internal/store", "internal/store/bolt"} {
		for _, file := range testenv.Must(filepath.Glob(filepath.Join(testenv.Root(b), pattern, "*.go"))) {
			if !strings.HasSuffix(file, "_test.go") {
				code.Write(testenv.Must(os.ReadFile(file)))
			}
		}
	}
	stem := filepath.Join(testenv.Root(b), "bin", fmt.Sprint("held-", jobs, "-"))
	dir := fmt.Sprintf("%s%.6x", stem, code.Sum([]byte(nil)))
	if _, err := os.Stat(filepath.Join(dir, "sample")); err == nil {
		return pile(dir)
	}
	for _, stale := range testenv.Must(filepath.Glob(stem + "*")) {
		testenv.Check(b, os.RemoveAll(stale))
	}
	s := fedtest.New(b).Start((&sink{slots: 1}).named(backend))
	testenv.Check(b, s.SetDrained(b.Context(), s.Admin, backend, true))
	ids := fill(b, s, owner, jobs)
	s.Stop()
	var sample strings.Builder
	for i := 0; i < jobs; i += max(1, jobs/10_000) {
		fmt.Fprintln(&sample, ids[i])
	}
	testenv.Check(b, os.MkdirAll(dir, 0o755))
	copyStore(b, filepath.Join(s.Dir, "store"), filepath.Join(dir, "store"))
	testenv.Check(b, os.WriteFile(filepath.Join(dir, "sample"), []byte(sample.String()), 0o644))
	return pile(dir)
}

// fill stores jobs as the BES front does.
func fill(b *testing.B, s *fedtest.Site, owner string, jobs int) []job.ID {
	who, ids := s.Alice, make([]job.ID, jobs)
	who.Name = owner
	definition, _ := translators.ToJSDL(&typical)
	source := federation.Source{Language: string(translators.JSDL), Text: soap.Marshal(definition)}
	rate(b, jobs, 1024, func(i int) error {
		j, err := s.Submit(b.Context(), who, federation.Submission{Spec: typical, Front: "bes", Source: source})
		if err == nil {
			ids[i] = j.ID
		}
		return err
	})
	return ids
}

// copyStore takes any files that a store keeps beside itself, and leaves nothing for a timed sync to write.
func copyStore(b *testing.B, from, to string) {
	testenv.Check(b, os.MkdirAll(filepath.Dir(to), 0o711))
	for _, file := range testenv.Must(filepath.Glob(from + "*")) {
		testenv.Check(b, exec.Command("cp", file, to+strings.TrimPrefix(file, from)).Run())
	}
	syscall.Sync()
}

func (p pile) store() string { return filepath.Join(string(p), "store") }

// heldSite is a gateway, not yet started, over a copy of a pile.
type heldSite struct {
	site
	jobs   int
	sample []string
}

func newHeldSite(b *testing.B, jobs int) heldSite {
	s := heldSite{site: newSite(b), jobs: jobs}
	p := pileOf(b, s.Alice.DN, jobs)
	copyStore(b, p.store(), s.Config.StoreFile())
	for id := range strings.FieldsSeq(string(testenv.Must(os.ReadFile(filepath.Join(string(p), "sample"))))) {
		reference := protocol.Factory.New("ActivityIdentifier")
		protocol.WriteReference(reference, s.URL+"/bes", job.ID(id))
		s.sample = append(s.sample, load.Fragment(reference))
	}
	return s
}

// start returns milliseconds.
func (s heldSite) start() float64 {
	took := s.StartBuilt(built(s.b))
	testenv.WantEqual(s.b, s.Site().Slots.Waiting, s.jobs)
	return took.Seconds() * 1000
}

func BenchmarkHeld(b *testing.B) {
	most := scaled(*heldJobs)
	b.Run("requests", func(b *testing.B) { heldRequests(b, most) })
	b.Run("placement", func(b *testing.B) { heldPlacement(b, most) })
	b.Run("start", func(b *testing.B) {
		ready, full, tenth := newRow(b, "held-start", most, "held"), newHeldSite(b, most), newHeldSite(b, most/10)
		for range *rounds {
			ours := full.start()
			full.Stop()
			ready.add(ours, tenth.start())
			tenth.Stop()
		}
	})
}

func heldRequests(b *testing.B, most int) {
	rows := []*row{newRow(b, "held-accept", most, "held"), newRow(b, "held-status", most, "held"), newRow(b, "held-slots", most, "held")}
	measure := func(s heldSite) []float64 {
		defer s.profile(fmt.Sprint("held-", s.jobs))()
		generator, asker := s.generator(s.URL, 64, typical), s.BES(s.Alice)
		answered := s.whole(generator.QueryThese(b.Context(), scaled(30_000), s.sample))
		slots := rate(b, scaled(5000), clients, func(int) error {
			seen, err := asker.Site(b.Context())
			if err == nil && seen.Slots.Waiting != s.jobs {
				err = fmt.Errorf("%d jobs wait, of %d", seen.Slots.Waiting, s.jobs)
			}
			return err
		})
		accepted := s.whole(generator.Accept(b.Context(), scaled(5000)))
		s.whole(generator.Clean(b.Context()))
		return []float64{accepted.PerSecond, answered.PerSecond, slots}
	}
	full, few := newHeldSite(b, most), newHeldSite(b, most/100)
	full.start()
	few.start()
	for range *rounds {
		ours := measure(full)
		for i, theirs := range measure(few) {
			rows[i].add(ours[i], theirs)
		}
	}
}

// heldPlacement runs the core in this process, since a real backend's cost would hide that of placement. Each
// round opens the drained backend of a fresh copy, and lasts until its slots are filled.
func heldPlacement(b *testing.B, most int) {
	placed, owner, slots := newRow(b, "held-placement", most, "held"), newSite(b).Alice.DN, min(scaled(2000), most/100)
	measure := func(jobs int) float64 {
		s, taker := fedtest.New(b), &sink{slots: slots}
		copyStore(b, pileOf(b, owner, jobs).store(), filepath.Join(s.Dir, "store"))
		defer s.Start(taker.named(backend)).Stop() // or it would take time from the other side
		runtime.GC()
		began := time.Now()
		testenv.Check(b, s.SetDrained(b.Context(), s.Admin, backend, false))
		poll(b, "the slots to be filled", func() bool { return taker.taken.Load() >= int64(slots) })
		return float64(slots) / time.Since(began).Seconds()
	}
	for range *rounds {
		placed.add(measure(most), measure(most/100))
	}
}
