package memory_test

import (
	"math"
	"strconv"
	"testing"
	"time"

	"gridgate/internal/broker/memory"
	"gridgate/internal/testenv"
)

func TestUsageHalvesAndSteadyUseGivesItsSlots(t *testing.T) {
	var m memory.Memory
	now := time.Unix(0, 0)
	for range 100_000 {
		now = now.Add(time.Second)
		m.Charge("a", 8, now, time.Hour)
	}
	testenv.WantEqual(t, []float64{math.Round(m.Load("a", now, time.Hour)), math.Round(m.Load("a", now.Add(2*time.Hour), time.Hour))}, []float64{8, 2})
}

func TestRunTimesScaleBySpeed(t *testing.T) {
	var m memory.Memory
	m.Measure("known", "fast", 2, time.Minute, time.Unix(0, 0))
	testenv.WantEqual(t, []time.Duration{m.RunTime("known", "fast", 9), m.RunTime("known", "slow", 0.5), m.RunTime("new", "fast", 2)}, []time.Duration{time.Minute, 4 * time.Minute, 0})
}

func TestAFullMemoryKeepsItsSizeAndItsRecentKinds(t *testing.T) {
	const kinds = 12_000
	var m memory.Memory
	for i := range kinds {
		m.Measure(strconv.Itoa(i), "fast", 1, time.Minute, time.Unix(int64(i), 0))
	}
	known := func(from int) (n int) {
		for i := from; i < kinds; i++ {
			if m.RunTime(strconv.Itoa(i), "fast", 1) > 0 {
				n++
			}
		}
		return n
	}
	testenv.WantEqual(t, [2]int{known(0), known(kinds - 1000)}, [2]int{10_000, 1000})
}
