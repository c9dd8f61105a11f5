package federation_test

import (
	"fmt"
	"log/slog"
	"slices"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"gridgate/federation"
	"gridgate/federation/job"
	"gridgate/internal/fedtest"
	"gridgate/internal/testenv"
)

var quiet = slog.New(slog.DiscardHandler)

// crowded is a federation of 100 backends, in which ten owners' jobs wait.
func crowded(b *testing.B, waiting int) *fedtest.Site {
	b.Helper()
	var backends []*scripted
	for i := range 100 {
		backends = append(backends, newScripted(fmt.Sprintf("site%02d", i), 10_000))
	}
	s := fedtest.New(b).Start(settingsOf(backends...)...)
	s.Halt()
	crowd(b, s, waiting)
	return s
}

func crowd(b *testing.B, s *fedtest.Site, jobs int) {
	b.Helper()
	var submitting errgroup.Group
	submitting.SetLimit(256)
	for i := range jobs {
		who := s.Alice
		who.Name += fmt.Sprint(i % 10)
		submitting.Go(func() error {
			_, err := s.Submit(b.Context(), who, federation.Submission{Spec: program(1)})
			return err
		})
	}
	testenv.Check(b, submitting.Wait())
}

// BenchmarkPlacement times rounds of placement, from reading the queues to the synced write. It starts no job.
func BenchmarkPlacement(b *testing.B) {
	b.ReportAllocs()
	sites := []*fedtest.Site{crowded(b, 1000), crowded(b, 100_000)}
	var times [2][]time.Duration
	for b.Loop() {
		for i, s := range sites {
			began := time.Now()
			testenv.Check(b, s.PlaceNow(b.Context()))
			times[i] = append(times[i], time.Since(began))
			crowd(b, s, federation.RoundSize)
		}
	}
	var each [2]float64
	for i, s := range sites {
		var placed int
		for j, err := range s.Jobs(b.Context(), s.Admin, federation.Filter{}) {
			if testenv.Check(b, err); j.State == job.StagingIn {
				placed++
			}
		}
		testenv.WantEqual(b, placed, len(times[i])*federation.RoundSize)
		each[i] = slices.Sorted(slices.Values(times[i]))[len(times[i])/2].Seconds() / federation.RoundSize
	}
	b.ReportMetric(1/each[0], "placements/s")
	b.ReportMetric(each[1]/each[0], "cost-with-100000/1000")
}

// BenchmarkARoundOverManyQueues finds no room for 5,000 jobs, each with a requirement of its own.
func BenchmarkARoundOverManyQueues(b *testing.B) {
	full := newScripted("full", 1)
	full.site.Foreign = 1
	s := fedtest.New(b).Start(full.settings())
	s.Halt()
	for i := range 5000 {
		s.Accept(wishing(program(1), "requirements", fmt.Sprintf("finish < %d", i)))
	}
	for b.Loop() {
		testenv.Check(b, s.PlaceNow(b.Context()))
	}
}
