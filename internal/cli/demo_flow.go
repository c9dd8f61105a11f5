package cli

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"time"

	"gridgate/bes/client"
	"gridgate/federation/job"
	"gridgate/translators"
)

const (
	// flowScript takes a number of steps, and the exit code that follows them.
	flowScript = `for step in $(seq "$0"); do echo "step $step of $0, on $SITE"; sleep 2; done; [ "$1" = 0 ] || echo "did not converge" >&2; exit "$1"`
	// firstJobs come at once, so that there is something to see.
	firstJobs = 12
	// mostWaiting holds the flow back while an admin has drained the sites.
	mostWaiting = 20
	// tide is how long the flow takes to rise past what the sites can run, and to fall again.
	tide = 3 * time.Minute
)

var flowNames = []string{"ocean-model", "align-reads", "ice-sheet", "call-variants", "downscale", "assemble"}

// flowJob is the nth. Some exit with an error, and some pass their time limit.
func flowJob(n int) job.Spec {
	steps, exit := 3+rand.IntN(15), 0
	spec := job.Spec{
		Name: fmt.Sprintf("%s-%03d", flowNames[n%len(flowNames)], n+1), Executable: "/bin/sh", Stdout: "stdout", Stderr: "stderr",
		Slots: 1 + rand.IntN(4), WallTime: 60,
	}
	switch n % 17 {
	case 5:
		exit = 3
	case 10:
		spec.WallTime = job.Seconds(steps)
	}
	spec.Arguments = []string{"-c", flowScript, fmt.Sprint(steps), fmt.Sprint(exit)}
	return spec
}

// flow submits jobs as the members, until ctx ends.
func (d *demo) flow(ctx context.Context) error {
	sites := make([]*client.Client, len(d.members))
	for i, member := range d.members {
		var err error
		if sites[i], err = d.connect(member); err != nil {
			return err
		}
		defer sites[i].Close()
	}
	// A request that was cut short could leave a job that nobody ends.
	whole, began := context.WithoutCancel(ctx), time.Now()
	for n := 0; ctx.Err() == nil; n++ {
		now, err := d.admin.Site(whole)
		if err == nil && now.Slots.Waiting < mostWaiting {
			definition, _ := translators.ToJSDL(new(flowJob(n))) // the gateway reads all that it writes
			_, err = sites[n%len(sites)].Create(whole, definition, "")
		}
		if err != nil && !job.HasCode(err, job.Closed) {
			return err
		}
		if n >= firstJobs {
			perSecond := 0.65 + 0.4*math.Sin(2*math.Pi*float64(time.Since(began))/float64(tide))
			select {
			case <-time.After(time.Duration(float64(time.Second) / perSecond)):
			case <-ctx.Done():
			}
		}
	}
	return nil
}
