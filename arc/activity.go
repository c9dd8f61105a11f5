package arc

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/beevik/etree"

	"gridgate/federation/job"
	"gridgate/internal/info"
)

const failed = "FAILED"

// states gives each of a job's states its REST one. DIRAC raises an exception on any name that A-REX lacks.
var states = map[job.State]string{
	job.Held: "PREPARING", job.Waiting: "QUEUING", job.StagingIn: "QUEUING", job.Queued: "QUEUING", job.Running: "RUNNING",
	job.Suspended: "HELD", job.StagingOut: "FINISHING", job.Finished: "FINISHED", job.Failed: failed, job.Cancelled: "KILLED",
}

func stateOf(j *job.Job) string {
	switch {
	case j.State == job.Finished && !j.Succeeded(): // ARC calls an exit code other than 0 a failure
		return failed
	case j.Stop != nil && !j.State.Final():
		return "KILLING"
	}
	return states[j.State]
}

// errorOf is empty unless the job is failed or killed.
func errorOf(j *job.Job) string {
	switch {
	case !j.State.Final() || j.Succeeded():
		return ""
	case j.Failure == nil && j.Signal == 0:
		return fmt.Sprintf("the program exited with the code %d", *j.ExitCode)
	}
	return j.Summary().Reason
}

func stamp(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format(time.RFC3339)
}

// addFields appends each name and value of which the value is not empty.
func addFields(parent *etree.Element, fields ...[2]string) {
	for _, field := range fields {
		if field[1] != "" {
			addText(parent, field[0], field[1])
		}
	}
}

func positive[N int | int64 | job.Seconds](n N) string {
	if n <= 0 {
		return ""
	}
	return fmt.Sprint(n)
}

func (h *handler) addInfo(ctx context.Context, _ *call, j *job.Job, part *etree.Element) error {
	part.CreateElement("info_document").AddChild(h.activity(ctx, j))
	return nil
}

// activity is a job in GLUE 2.
func (h *handler) activity(ctx context.Context, j *job.Job) *etree.Element {
	e, spec := etree.NewElement("ComputingActivity"), j.Spec.Expand(job.Places{Home: ".", Session: "."})
	e.CreateAttr("xmlns", info.GLUE2Namespace)
	var exitCode, restartState, used, cpu, memory string
	var started, ended, erased, proxyEnd time.Time
	if attempt := j.Attempt(); attempt != nil && !attempt.Started.IsZero() {
		started = attempt.Started
		used = fmt.Sprint(int64(cmp.Or(attempt.Ended, time.Now()).Sub(started).Seconds()))
		if seconds := attempt.Used.CPUSeconds; seconds != nil {
			cpu = fmt.Sprintf("%.0f", *seconds)
		}
		memory = positive((attempt.Used.PeakMemoryBytes + 1<<10 - 1) >> 10) // A-REX gives kB, where GLUE says MB
	}
	if j.State.Final() {
		ended, erased = j.History[len(j.History)-1].Time, j.Deadline
	}
	// HTCondor takes FAILED with an exit code for a normal end, so a job that the site failed shows none.
	if j.ExitCode != nil && j.Failure == nil {
		exitCode = fmt.Sprint(*j.ExitCode)
	}
	if stateOf(j) == failed {
		restartState = "arcrest:QUEUING" // arcresume wants to be told that it can
	}
	if j.HasSecrets {
		if proxy, _ := h.Federation.Credential(ctx, j.ID); proxy != nil { // the rest is worth telling without it
			proxyEnd = proxy.NotAfter()
		}
	}
	addFields(e,
		[2]string{"ID", "urn:caid:" + h.Hostname + ":" + interfaceName + ":" + string(j.ID)}, [2]string{"Name", spec.Name},
		[2]string{"Type", "single"}, [2]string{"IDFromEndpoint", "urn:idfe:" + string(j.ID)},
		[2]string{"State", "arcrest:" + stateOf(j)}, [2]string{"RestartState", restartState},
		[2]string{"ExitCode", exitCode}, [2]string{"Error", errorOf(j)}, [2]string{"Owner", j.Owner}, [2]string{"LocalOwner", j.Account},
		[2]string{"RequestedTotalWallTime", positive(spec.WallTime)}, [2]string{"RequestedTotalCPUTime", positive(spec.CPUTime)},
		[2]string{"RequestedSlots", positive(spec.SlotCount())},
		[2]string{"StdIn", spec.Stdin}, [2]string{"StdOut", spec.Stdout}, [2]string{"StdErr", spec.Stderr}, [2]string{"LogDir", j.Notes[logDirNote]},
		[2]string{"Queue", cmp.Or(append(spec.Queues, job.AnyQueue)...)}, [2]string{"UsedTotalWallTime", used},
		[2]string{"UsedTotalCPUTime", cpu}, [2]string{"UsedMainMemory", memory},
		[2]string{"SubmissionTime", stamp(j.Submitted())}, [2]string{"StartTime", stamp(started)}, [2]string{"EndTime", stamp(ended)},
		[2]string{"WorkingAreaEraseTime", stamp(erased)}, [2]string{"ProxyExpirationTime", stamp(proxyEnd)},
	)
	return e
}
