package gridway

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"regexp"
	"strings"
	"time"
	"unicode"

	"gridgate/federation"
	"gridgate/federation/adapters/internal/parcel"
	"gridgate/federation/job"
	"gridgate/internal/runas"
)

// sentRecord claims the one right to run gwsubmit, and holds the time.
const sentRecord = "sent"

var submitted = regexp.MustCompile(`JOB ID: *(\d+)`)

// Submit runs gwsubmit at most once. A repeat finds the job by its name.
func (b *Backend) Submit(ctx context.Context, task *federation.Task) (federation.Status, error) {
	template, failure := b.templateOf(task)
	if failure != nil {
		return federation.Ended(failure), nil
	}
	if sent, err := parcel.Recall(ctx, task, sentRecord); err == nil {
		return b.settle(ctx, task, sent, nil)
	} else if !errors.Is(err, fs.ErrNotExist) {
		return federation.Status{}, err
	}
	file := filepath.Join(parcel.Folder(task), "job.jt")
	err := parcel.Script{OutputURL: "file:///dev/null", ProxyRefresh: 10 * b.options.Poll}.Lay(ctx, task, parcel.Folder(task))
	if err == nil {
		err = task.Account.WriteFile(ctx, runas.Path{Name: file}, template)
	}
	if err != nil {
		return parcel.Unsent(ctx, task, err)
	}
	sent := time.Now().Format(time.RFC3339Nano)
	if err := parcel.Record(ctx, task, sentRecord, sent); err != nil {
		return federation.Status{}, err
	}
	reply, err := b.run(context.WithoutCancel(ctx), task, "gwsubmit", "-v", "-t", file)
	if m := submitted.FindSubmatch(reply); m != nil {
		return federation.Status{State: job.Queued, Handle: string(m[1])}, nil
	}
	return b.settle(ctx, task, sent, err)
}

// settle learns what became of a gwsubmit that gave no id. cause is its error, if this call ran it.
func (b *Backend) settle(ctx context.Context, task *federation.Task, sent string, cause error) (federation.Status, error) {
	found, err := b.find(ctx, task)
	at, _ := time.Parse(time.RFC3339Nano, sent) // a spoilt record counts as old
	switch _, refused := errors.AsType[*complaint](cause); {
	case err != nil:
		return federation.Status{}, err
	case found[task.Token].ID != "":
		return federation.Status{State: job.Queued, Handle: found[task.Token].ID}, nil
	case refused:
		return federation.Ended(job.Errorf(job.Refused, "GridWay refused the job: %v", cause)), nil
	case time.Since(at) < b.options.Timeout:
		return federation.Status{}, errors.New("gwsubmit has not answered, and gwps does not list the job yet")
	}
	return federation.Ended(job.Errorf(job.Lost, "gwsubmit did not answer and gwps does not list the job, so it may or may not have run")), nil
}

// templateOf turns off all that would have GridWay run the job a second time.
func (b *Backend) templateOf(task *federation.Task) ([]byte, *job.Error) {
	spec := &task.Spec
	switch {
	case spec.Executable == "":
		return nil, job.Errorf(job.Unsupported, "GridWay knows no application %q", spec.Application).In("application")
	case spec.GPUs > 0:
		return nil, job.Errorf(job.Unsupported, "GridWay cannot be asked for GPUs").In("gpus")
	case spec.Launch == job.LaunchMPI, spec.Launch == job.LaunchMultiple && spec.ProcessCount() > 1:
		return nil, job.Errorf(job.Unsupported, "GridWay's wrapper starts one process, and no MPI").In("launch")
	case spec.Hosts > 1, spec.Exclusive:
		return nil, job.Errorf(job.Unsupported, "GridWay cannot be asked for a number of hosts, or for hosts of the job's own").In("hosts")
	}
	own := cmp.Or(spec.GridWay, &job.GridWay{})
	requirements, err := allOf(b.options.Requirements, own.Requirements)
	rank, badRank := allOf(own.Rank)
	if err = cmp.Or(err, badRank); err != nil {
		return nil, job.Errorf(job.Unsupported, "%v", err).In("gridway")
	}
	return fmt.Appendf(nil, `NAME = %s
EXECUTABLE = /bin/sh
ARGUMENTS = %s
INPUT_FILES = %s
STDOUT_FILE = %s
STDERR_FILE = err
NP = %d
REQUIREMENTS = %s
RANK = %s
RESCHEDULE_ON_FAILURE = no
NUMBER_OF_RETRIES = 1
RESCHEDULING_INTERVAL = 0
SUSPENSION_TIMEOUT = 0
CPULOAD_THRESHOLD = 0
`, nameOf(task), parcel.ScriptFile, strings.Join(parcel.Inputs(task), ", "), parcel.OutputFile, spec.SlotCount(), requirements, rank), nil
}

// allOf joins expressions so that none can reach beyond its own parentheses, or its line.
func allOf(expressions ...string) (string, error) {
	const longest = 250
	var terms []string
	for _, text := range expressions {
		if text = strings.TrimSuffix(strings.TrimSpace(text), ";"); text == "" {
			continue
		}
		if !isClosed(text) {
			return "", fmt.Errorf("the expression %.80q has an unmatched parenthesis or quote, or a line break", text)
		}
		terms = append(terms, "("+text+")")
	}
	joined := strings.Join(terms, " & ")
	if len(joined) > longest {
		return "", fmt.Errorf("the expression %.80q is longer than the %d bytes that GridWay keeps", joined, longest)
	}
	return joined, nil
}

func isClosed(expression string) bool {
	depth, quoted := 0, false
	for _, r := range expression {
		switch {
		case r == '"':
			quoted = !quoted
		case r == '(' && !quoted:
			depth++
		case r == ')' && !quoted:
			depth--
		}
		if depth < 0 || unicode.IsControl(r) && r != '\t' {
			return false
		}
	}
	return depth == 0 && !quoted
}
