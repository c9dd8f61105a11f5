package usage

import (
	"iter"
	"maps"
	"math"
	"slices"

	"gridgate/federation/job"
)

var groupings = map[string]func(*Record) string{
	"user":    func(r *Record) string { return r.Owner },
	"vo":      func(r *Record) string { return r.VO },
	"backend": func(r *Record) string { return r.Backend },
	"month":   (*Record).month,
}

// group has a place for each of the groupings.
type group [4]string

// Sum adds up the records that share what a Query's By names.
type Sum struct {
	By       map[string]string `json:"by"`
	Attempts int64             `json:"attempts"`
	Bookings int64             `json:"bookings"`
	// QueueSeconds and WallSeconds are the attempts'.
	QueueSeconds float64 `json:"queue_time_s"`
	WallSeconds  float64 `json:"wall_time_s"`
	SlotSeconds  float64 `json:"slot_time_s"`
	CPUSeconds   float64 `json:"cpu_time_s"`
	// PeakMemoryBytes is the highest of them.
	PeakMemoryBytes int64     `json:"peak_memory_bytes"`
	Cost            job.Money `json:"cost"`
}

func (s *Sum) add(r *Record) {
	if r.Kind == Booking {
		s.Bookings++
	} else {
		s.Attempts, s.QueueSeconds, s.WallSeconds = s.Attempts+1, s.QueueSeconds+r.QueueSeconds, s.WallSeconds+r.WallSeconds
	}
	s.SlotSeconds, s.CPUSeconds = s.SlotSeconds+r.slotSeconds(), s.CPUSeconds+r.cpuSeconds()
	s.PeakMemoryBytes, s.Cost = max(s.PeakMemoryBytes, r.PeakMemoryBytes), s.Cost+min(r.Cost, math.MaxInt64-s.Cost)
}

// sumsOf holds one Sum for each group, and no record.
func sumsOf(records iter.Seq2[*Record, error], by []string) iter.Seq2[*Sum, error] {
	return func(yield func(*Sum, error) bool) {
		sums := map[group]*Sum{}
		for r, err := range records {
			if err != nil {
				yield(nil, err)
				return
			}
			var g group
			for i, key := range by {
				g[i] = groupings[key](r)
			}
			if sums[g] == nil {
				sums[g] = &Sum{By: map[string]string{}}
			}
			sums[g].add(r)
		}
		for _, g := range slices.SortedFunc(maps.Keys(sums), func(a, b group) int { return slices.Compare(a[:], b[:]) }) {
			s := sums[g]
			for i, key := range by {
				s.By[key] = g[i]
			}
			for _, seconds := range []*float64{&s.QueueSeconds, &s.WallSeconds, &s.SlotSeconds, &s.CPUSeconds} {
				*seconds = math.Round(*seconds*1000) / 1000
			}
			if !yield(s, nil) {
				return
			}
		}
	}
}
