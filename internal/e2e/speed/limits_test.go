package speed_test

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"syscall"
	"testing"
	"time"

	"gridgate/internal/load"
	"gridgate/internal/store"
	"gridgate/internal/store/bolt"
	"gridgate/internal/testenv"
)

// BenchmarkFork also measures the disk that its jobs leave in use.
func BenchmarkFork(b *testing.B) {
	jobs := scaled(3000)
	completed, disk := newRow(b, "fork", jobs, "jobs"), newRow(b, "disk", jobs, "jobs")
	for range *rounds {
		s := start(b)
		ours := s.generator(s.URL, clients, trivial)
		s.whole(ours.Accept(b.Context(), scaled(100)))
		s.whole(ours.Complete(b.Context()))
		before, stop := s.allocated(), s.profile("fork")
		s.whole(ours.Accept(b.Context(), jobs))
		result := s.whole(ours.Complete(b.Context()))
		stop()
		s.Stop()
		disk.add(float64(s.allocated()-before) / float64(jobs))
		completed.add(result.PerSecond, rate(b, jobs, 2*runtime.NumCPU(), shellTrue))
	}
}

func shellTrue(int) error {
	pid, err := syscall.ForkExec("/bin/sh", []string{"sh", "-c", "/bin/true"}, nil)
	if err != nil {
		return err
	}
	var status syscall.WaitStatus
	if _, err = syscall.Wait4(pid, &status, 0, nil); err == nil && status != 0 {
		err = fmt.Errorf("sh ended with the status %#x", status)
	}
	return err
}

// allocated counts the blocks under data_dir, which holds session_dir. A file with several links counts once.
func (s site) allocated() (bytes int64) {
	seen := map[uint64]bool{}
	testenv.Check(s.b, filepath.Walk(s.Config.DataDir, func(_ string, info fs.FileInfo, err error) error {
		if os.IsNotExist(err) {
			return nil // the gateway is still tidying up
		} else if err != nil {
			return err
		}
		if stat := info.Sys().(*syscall.Stat_t); !seen[stat.Ino] {
			seen[stat.Ino], bytes = true, bytes+stat.Blocks*512
		}
		return nil
	}))
	return bytes
}

func BenchmarkSerial(b *testing.B) {
	jobs := scaled(10_000)
	accepted := newRow(b, "serial", jobs, "jobs")
	for range *rounds {
		s := startDrained(b)
		sample, stop := s.Submit(trivial), s.profile("serial")
		result := s.whole(s.generator(s.URL, 1, trivial).Accept(b.Context(), jobs))
		stop()
		s.Stop()

		used := testenv.Must(bolt.Open(s.Config.StoreFile()))
		record := testenv.Must(used.Get(b.Context(), store.Key{Kind: "job", ID: string(sample)}))
		testenv.Check(b, used.Close())
		fresh := testenv.Must(bolt.Open(filepath.Join(s.Dir, "commits")))
		accepted.add(result.PerSecond, rate(b, jobs, 1, func(i int) error {
			return fresh.Commit(b.Context(), &store.Batch{Writes: []store.Write{{Key: store.Key{Kind: "job", ID: fmt.Sprintf("%0*d", len(sample), i)}, Value: record.Value}}})
		}))
		testenv.Check(b, fresh.Close())
	}
}

// BenchmarkOverload offers far more at once than the gateway can take. Every job must still be accepted in the end.
func BenchmarkOverload(b *testing.B) {
	jobs := scaled(30_000)
	accepted, memory := newRow(b, "overload-accept", jobs, "jobs"), newRow(b, "overload-memory", jobs, "jobs")
	for range *rounds {
		calm := startDrained(b)
		usual := calm.whole(calm.generator(calm.URL, 64, trivial).Accept(b.Context(), jobs))
		calm.Stop()

		s := startDrained(b)
		flood, stop := s.generator(s.URL, 1000, trivial), s.profile("overload")
		results, peak := make(chan load.Result, 1), int64(0)
		go func() { results <- flood.Accept(b.Context(), jobs) }()
		for ; len(results) == 0; <-time.After(20 * time.Millisecond) {
			peak = max(peak, s.Memory("RssAnon"))
		}
		stop()
		result := s.whole(<-results)
		testenv.WantEqual(b, s.Site().Slots.Waiting, jobs)
		b.Logf("median %.0f ms, 99%% within %.0f ms, deferred: %v", result.MedianMS, result.P99MS, result.Deferred)
		accepted.add(result.PerSecond, usual.PerSecond)
		memory.add(float64(peak) / 1e6)
		s.Stop()
	}
}
