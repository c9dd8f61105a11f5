package cli

import (
	"strings"
	"testing"
	"time"

	"gridgate/federation/job"
	"gridgate/internal/testenv"
)

func TestABarRedrawsOnATerminalAndIsSparingElsewhere(t *testing.T) {
	const (
		first, second = "[--------------------] 0/4, 2 running", "[#####---------------] 1/4, 2 running"
		third, last   = "[##########----------] 2/4, 1 failed", "[####################] 4/4, 1 failed, cost 1.5"
	)
	for redraws, want := range map[bool]string{
		true:  "\r" + strings.Join([]string{first, second, third, last}, "\x1b[K\r") + "\x1b[K\n",
		false: first + "\n" + third + "\n" + last + "\n",
	} {
		var out strings.Builder
		bar, start := &progressBar{to: &out, redraws: redraws}, time.Now()
		bar.show(job.Summary{State: job.Running}, start)
		bar.show(job.Summary{Sweep: &job.Tally{Total: 4, Running: 2}}, start)
		bar.show(job.Summary{Sweep: &job.Tally{Total: 4, Running: 2, Succeeded: 1}}, start.Add(time.Second))
		bar.show(job.Summary{Sweep: &job.Tally{Total: 4, Succeeded: 1, Failed: 1}}, start.Add(lineInterval))
		bar.show(job.Summary{State: job.Failed, Sweep: &job.Tally{Total: 4, Succeeded: 3, Failed: 1, Cost: 1_500_000}}, start.Add(lineInterval))
		bar.end()
		testenv.WantEqual(t, out.String(), want)
	}
}
