package federation_test

import (
	"context"
	"fmt"
	"io"
	"iter"
	"net/url"
	"runtime"
	"testing"
	"time"

	"gridgate/certs"
	"gridgate/federation/job"
	"gridgate/internal/fedtest"
	"gridgate/internal/testenv"
	"gridgate/internal/usage"
)

// weighedLedger notes the largest live heap while records are read from it.
type weighedLedger struct {
	usage.Ledger
	read int
	peak uint64
}

func (l *weighedLedger) Usage(ctx context.Context, who certs.Identity, filter usage.Filter) iter.Seq2[*usage.Record, error] {
	return func(yield func(*usage.Record, error) bool) {
		for r, err := range l.Ledger.Usage(ctx, who, filter) {
			if l.read++; l.read%10_000 == 0 {
				var stats runtime.MemStats
				runtime.GC()
				runtime.ReadMemStats(&stats)
				l.peak = max(l.peak, stats.HeapAlloc)
			}
			if !yield(r, err) {
				return
			}
		}
	}
}

// BenchmarkUsageReport reports on 10,000 stored records and then on 1,000,000, and compares the heaps.
func BenchmarkUsageReport(b *testing.B) {
	const few, many, batch = 10_000, 1_000_000, 2000
	s := fedtest.New(b)
	s.Start(newScripted("a", 1).settings())
	var afterFew time.Time
	for first := 0; first < many; first += batch {
		if first == few {
			time.Sleep(2 * time.Millisecond)
			afterFew = time.Now()
			time.Sleep(2 * time.Millisecond)
		}
		records := make([]*usage.Record, batch)
		for i := range records {
			id := job.ID(fmt.Sprintf("%020d", first+i))
			records[i] = &usage.Record{
				ID: string(id) + ".1", Kind: usage.Attempt, Job: id, Owner: fmt.Sprint("/DC=org/DC=example/CN=user", i%100), VO: "testvo", Account: "grid",
				Backend: "a", Started: time.Now(), Ended: time.Now(), WallSeconds: 60, CPUSeconds: new(58.5), Slots: 1, Outcome: "finished",
			}
		}
		testenv.Check(b, s.AddUsage(b.Context(), records...))
	}
	for _, query := range []string{"by=user,month", "format=ur", "format=apel", "format=csv", "format=json"} {
		b.Run(query, func(b *testing.B) {
			peakHeap := func(records int, before time.Time) float64 {
				q, ledger := testenv.Must(usage.ParseQuery(testenv.Must(url.ParseQuery(query)))), &weighedLedger{Ledger: s.Federation}
				q.Before = before
				testenv.Check(b, usage.Reporter{Ledger: ledger}.Write(b.Context(), io.Discard, s.Admin, q))
				testenv.WantEqual(b, ledger.read, records)
				return float64(ledger.peak)
			}
			for b.Loop() {
				small, large := peakHeap(few, afterFew), peakHeap(many, time.Time{})
				b.ReportMetric(large/(1<<20), "MiB-heap")
				b.ReportMetric(large/small, "x-heap-of-10000")
			}
		})
	}
}
