package batch

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"regexp"
	"strconv"
	"strings"
	"syscall"

	"gridgate/federation"
	"gridgate/federation/adapters/internal/meter"
	"gridgate/federation/job"
)

func claimRecord(task *federation.Task) string { return task.Token + ".claim" }
func exitRecord(task *federation.Task) string  { return task.Token + ".exit" }

// claim says who has a token. A script writes its job's id, and the gateway writes why the job will not run.
type claim struct {
	byScript bool
	// id may be empty, also for a script's.
	id     string
	barred *job.Error
}

func (c claim) isBarred() bool { return c.barred != nil }

var jobID = regexp.MustCompile(`^[0-9][\w.-]*`)

func (b *Backend) readClaim(ctx context.Context, task *federation.Task) (claim, error) {
	text, err := b.files.Read(ctx, task, claimRecord(task))
	if errors.Is(err, fs.ErrNotExist) {
		return claim{}, nil
	}
	if err != nil {
		return claim{}, err
	}
	if why := new(job.Error); json.Unmarshal(text, why) == nil && why.Code != "" {
		return claim{barred: why}, nil
	}
	return claim{byScript: true, id: string(jobID.Find(text))}, nil
}

// bar takes the token, so that no script can run the program, unless somebody has it. It returns the claim
// that holds.
func (b *Backend) bar(ctx context.Context, task *federation.Task, why *job.Error) (claim, error) {
	text, err := json.Marshal(why)
	if err == nil {
		err = b.files.Create(ctx, task, claimRecord(task), text)
	}
	if !errors.Is(err, fs.ErrExist) {
		return claim{barred: why}, err
	}
	held, err := b.readClaim(ctx, task)
	if err == nil && held == (claim{}) {
		err = errors.New("the job's claim exists, but cannot be read yet")
	}
	return held, err
}

// outcome is a script's exit record.
type outcome struct {
	status federation.Status
	// disturbed says that the script got a signal, which the batch system may have sent.
	disturbed bool
}

// standsAlone reports whether there is a record, and no sign that the site ended the job. A program can end
// of the site's signal a moment before the script gets its own.
func (o *outcome) standsAlone() bool {
	return o != nil && !o.disturbed && (o.status.ExitCode == nil || *o.status.ExitCode <= 128)
}

// readOutcome returns nil while there is no whole record.
func (b *Backend) readOutcome(ctx context.Context, task *federation.Task) (*outcome, error) {
	text, err := b.files.Read(ctx, task, exitRecord(task))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	return parseOutcome(string(text), task), nil
}

// parseOutcome reads a line "used FIGURES" if there is one, "calm|disturbed WORD DETAIL", and a last line "end".
func parseOutcome(text string, task *federation.Task) *outcome {
	text, whole := strings.CutSuffix(text, "\nend\n")
	var used string
	if strings.HasPrefix(text, "used ") {
		used, text, _ = strings.Cut(text, "\n")
	}
	mood, text, _ := strings.Cut(text, " ")
	word, detail, _ := strings.Cut(text, " ")
	if !whole {
		return nil
	}
	o := &outcome{status: federation.Status{State: job.Finished, Used: meter.Read(used)}, disturbed: mood != "calm"}
	code, err := strconv.Atoi(detail)
	if err != nil || (word != "exit" && word != "signal") {
		o.status.Failure = scriptFailure(word, oneLine(detail), task)
		return o
	}
	if o.status.ExitCode = &code; word == "signal" {
		o.status.Signal = code - 128
	}
	if limit := task.Spec.CPUTime; limit > 0 && o.status.Signal == int(syscall.SIGXCPU) {
		o.status.Failure = job.Errorf(job.TimeLimit, "the job used more than its CPU time of %s", limit.Duration()).In("cpu_time_s")
	}
	return o
}

func scriptFailure(word, detail string, task *federation.Task) *job.Error {
	spec := &task.Spec
	switch word {
	case "directory":
		return job.Errorf(job.BadDirectory, "the working directory %s cannot be entered", task.Directory).In(word)
	case "scratch":
		return job.Errorf(job.BadDirectory, "the scratch directory %s cannot be made", spec.Scratch).In(word)
	case "stdin", "stdout", "stderr":
		path := map[string]string{"stdin": spec.Stdin, "stdout": spec.Stdout, "stderr": spec.Stderr}[word]
		return job.Errorf(job.BadStream, "the %s file %s cannot be opened", word, task.Resolve(path)).In(word)
	case "missing":
		return job.Errorf(job.NoExecutable, "the executable %s does not exist", spec.Executable).In("executable")
	case "interpreter":
		return job.Errorf(job.NoExecutable, "the interpreter or loader that %s names does not exist", spec.Executable).In("executable")
	case "denied":
		return job.Errorf(job.NotExecutable, "the executable %s may not be run: check its permissions and its format", spec.Executable).In("executable")
	case "launcher":
		return job.Errorf(job.Refused, "the worker has no launcher %s: the site's admin must check mpi_launcher and the prologue", detail)
	case "prologue":
		return job.Errorf(job.Refused, "%s", strings.TrimSuffix("the site's prologue failed: "+detail, ": "))
	case "fetch":
		return job.Errorf(job.Refused, "the worker could not fetch the job's files from the gateway: %s", detail)
	case "return":
		return job.Errorf(job.StageOutFailed, "the worker could not return the job's files to the gateway: %s", detail).In("stage_out")
	}
	return job.Errorf(job.Lost, "how the job ended cannot be learnt: the script that watched it was killed")
}
