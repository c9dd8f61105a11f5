package protocol

import (
	"strconv"

	"github.com/beevik/etree"

	"gridgate/federation/job"
)

func writeUsed(status *etree.Element, used job.Consumption) {
	addSeconds := func(name string, seconds *float64) {
		if seconds != nil {
			gg.AddText(status, name, strconv.FormatFloat(*seconds, 'f', -1, 64))
		}
	}
	addSeconds("WallTime", used.WallSeconds)
	addSeconds("CPUTime", used.CPUSeconds)
	if used.PeakMemoryBytes > 0 {
		gg.AddText(status, "PeakMemory", strconv.FormatInt(used.PeakMemoryBytes, 10))
	}
}

func readUsed(status *etree.Element) job.Consumption {
	seconds := func(name string) *float64 {
		if n, err := strconv.ParseFloat(gg.Text(status, name), 64); err == nil {
			return &n
		}
		return nil
	}
	return job.Consumption{WallSeconds: seconds("WallTime"), CPUSeconds: seconds("CPUTime"), PeakMemoryBytes: number(gg.Text(status, "PeakMemory"))}.Credible()
}
