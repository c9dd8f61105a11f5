package meter_test

import (
	"testing"

	"gridgate/federation/adapters/internal/meter"
	"gridgate/federation/job"
	"gridgate/internal/testenv"
)

func TestRead(t *testing.T) {
	const dash = "clock 10.25 12.75\n0m0.010000s 0m0.000000s\n1m2.000000s 0m0.500000s\npeak 2048\n"
	for text, want := range map[string]job.Consumption{
		dash:        {WallSeconds: new(2.5), CPUSeconds: new(62.5), PeakMemoryBytes: 2 << 20},
		dash + dash: {WallSeconds: new(2.5), CPUSeconds: new(125.0), PeakMemoryBytes: 4 << 20},
		"clock 0m0,001s 0m0,000s 0m1,250s 0m0,000s":    {CPUSeconds: new(1.25)},
		"clock 1.00 3.00\nuser\t0m0.00s\nsys\t0m0.00s": {WallSeconds: new(2.0)},
		"": {},
	} {
		testenv.WantEqual(t, meter.Read(text), want)
	}
}
