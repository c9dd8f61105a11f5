// Package fork runs jobs as processes on the gateway's own host, each under a shepherd that outlives the
// gateway.
package fork

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"

	"gridgate/federation"
	"gridgate/federation/adapters/fork/internal/shepherd"
	"gridgate/federation/adapters/internal/confine"
	"gridgate/federation/adapters/internal/hostload"
	"gridgate/federation/job"
	"gridgate/internal/codec"
	"gridgate/internal/runas"
)

// defaultPath is the PATH of a job when neither it nor its backend sets one.
const defaultPath = "/usr/local/bin:/usr/bin:/bin"

// Options configures a Backend.
type Options struct {
	// Slots defaults to the number of CPUs.
	Slots int
	// MPILauncher is put before an MPI job's executable, with {processes} replaced by their number.
	// The default is mpiexec -n {processes}, if that is on the gateway's PATH.
	MPILauncher []string
	// SessionDir is on the disk whose free space a guard sees.
	SessionDir string
	Allowance  job.Allowance
	// Cgroup is a cgroup of version 2 under which each job gets its own. It is made if missing. Empty means none.
	Cgroup string
}

// Backend is a federation.Backend. All that is known of a job is in its control folder.
type Backend struct {
	options Options
	meter   hostload.Meter
	crew    crew
	sentry  sentry
}

// New makes a Backend.
func New(options Options) *Backend {
	return &Backend{options: options, meter: hostload.Meter{Dir: cmp.Or(options.SessionDir, "."), Shell: shell}}
}

// Close implements federation.Backend.
func (b *Backend) Close() error {
	b.crew.dismiss()
	b.sentry.stop(true)
	return nil
}

// Vacate implements federation.Resident.
func (b *Backend) Vacate() error {
	b.crew.dismiss()
	b.sentry.stop(false)
	return nil
}

// Release implements federation.Backend. The claim stays until the job's own files go, unless no other shepherd can
// be on its way to it and the job can never run again.
func (b *Backend) Release(ctx context.Context, task *federation.Task) (err error) {
	if l := b.crew.take(task.Token); l != nil {
		l.Close()
	}
	if dir := b.cgroupOf(task); dir != "" {
		err = removeCgroup(dir)
	}
	if j := task.Job; !task.Resubmitted && len(j.Attempts) == 1 && j.Failure == nil && j.ExitCode != nil && *j.ExitCode == 0 {
		err = errors.Join(err, task.Account.RemoveAll(ctx, runas.Path{Name: task.Control}))
	}
	return err
}

// Submit implements federation.Backend.
func (b *Backend) Submit(ctx context.Context, task *federation.Task) (federation.Status, error) {
	plan, refusal := b.plan(task)
	var entry *os.File
	if refusal == nil && plan.Cgroup != "" {
		var err error
		if entry, err = makeCgroup(plan.Cgroup, plan.Allowance); err != nil {
			refusal = job.Errorf(job.Refused, "the job's cgroup cannot be made: %v", err)
		}
		defer entry.Close()
	}
	if refusal != nil && !task.Resubmitted {
		return federation.Ended(refusal), nil
	}
	if refusal != nil {
		return b.observe(ctx, task, "")
	}
	l, err := b.crew.hire(ctx, task.Account)
	if err != nil {
		return federation.Status{}, fmt.Errorf("starting the job's shepherd: %w", err)
	}
	var report shepherd.Report
	var heard bool
	if _, err := l.Write(codec.Encode(plan)); err == nil {
		text, _ := l.next(ctx) // no text is no report
		report, heard = parseReport(text)
	}
	if heard && (!report.Unclaimed || !task.Resubmitted) {
		return b.settle(task, l, report), nil
	}
	// With no report, or none on the claim, only the control folder can say whether the job runs.
	if l.Close(); entry != nil {
		if err := handOver(ctx, task, entry); err != nil {
			return federation.Status{}, fmt.Errorf("handing the job's cgroup to its shepherd: %w", err)
		}
	}
	return b.observe(ctx, task, "")
}

func (b *Backend) plan(task *federation.Task) (*shepherd.Plan, *job.Error) {
	spec := &task.Spec
	stream := func(path string) string {
		if path == "" {
			return ""
		}
		return task.Resolve(path)
	}
	plan := &shepherd.Plan{
		Control: task.Control, Token: task.Token, Session: task.Session, Directory: task.Directory,
		Executable: spec.Executable, Arguments: spec.Arguments, Copies: spec.ProcessCount(),
		Stdin: stream(spec.Stdin), Stdout: stream(spec.Stdout), Stderr: stream(spec.Stderr), AppendOutput: spec.AppendOutput,
		WallTime: spec.WallTime.Duration(), CPUTime: spec.CPUTime.Duration(), Limits: spec.Limits,
		Allowance: b.options.Allowance.For(spec), Backstops: confine.BackstopsOf(b.options.Allowance, b.slots()), Cgroup: b.cgroupOf(task),
	}
	if plan.CPUTime = cmp.Or(plan.CPUTime, plan.Allowance.CPUTime.Duration()); plan.Cgroup != "" {
		plan.Backstops = confine.Backstops{FileBytes: plan.Backstops.FileBytes}
	}
	env := task.Environment(map[string]string{"PATH": defaultPath, "PWD": task.Directory})
	for _, name := range slices.Sorted(maps.Keys(env)) {
		plan.Env = append(plan.Env, name+"="+env[name])
	}
	if spec.Launch != job.LaunchMPI {
		return plan, nil
	}
	launcher, err := b.launcher()
	if err != nil {
		return nil, job.Errorf(job.StartFailed, "the backend has no MPI launcher").In("launch")
	}
	for _, word := range launcher {
		plan.Launcher = append(plan.Launcher, strings.ReplaceAll(word, "{processes}", strconv.Itoa(plan.Copies)))
	}
	plan.Copies = 1
	return plan, nil
}

func statusOf(report shepherd.Report) federation.Status {
	status := federation.Status{State: report.State, ExitCode: report.ExitCode, Signal: report.Signal, Failure: report.Failure, Used: report.Used}
	if report.PID != 0 {
		status.Handle = strconv.Itoa(report.PID)
	}
	return status
}
