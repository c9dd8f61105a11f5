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

func TestRunTimesScaleBySpeedAndTheOldestAreForgotten(t *testing.T) {
	var m memory.Memory
	for i := range int64(10_001) {
		m.Measure(strconv.FormatInt(i, 10), "fast", 2, time.Minute, time.Unix(i, 0))
	}
	testenv.WantEqual(t, []time.Duration{m.RunTime("9999", "fast", 9), m.RunTime("9999", "slow", 0.5), m.RunTime("0", "fast", 2)}, []time.Duration{time.Minute, 4 * time.Minute, 0})
}
