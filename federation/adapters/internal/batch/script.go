package batch

import (
	"context"
	_ "embed"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"gridgate/federation"
	"gridgate/federation/adapters/internal/meter"
	"gridgate/federation/job"
)

var (
	//go:embed job.sh
	commonScript string
	//go:embed shared.sh
	sharedScript string

	shellName = regexp.MustCompile(`^[A-Za-z_]\w*$`)
	// reservedName matches the variables that the script or some shell keeps for itself.
	reservedName = regexp.MustCompile(`^(gg_.*|BASH.*|IFS|OPTIND|E?UID|PPID|SHELLOPTS|GROUPS|RANDOM|SECONDS|LINENO|_)$`)
)

// ulimits gives each limit's flags and their unit. Shells differ on the flag for processes.
var ulimits = map[job.Limit]struct {
	flags string
	unit  uint64
}{
	job.LimitFileSize: {"f", 512}, job.LimitCoreSize: {"c", 512}, job.LimitDataSize: {"d", 1024},
	job.LimitLockedMemory: {"l", 1024}, job.LimitStackSize: {"s", 1024}, job.LimitVirtualMemory: {"v", 1024},
	job.LimitOpenFiles: {"n", 1}, job.LimitProcesses: {"up", 1},
}

// Quote makes a text one word for a POSIX shell.
func Quote(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }

// writer builds one job's script.
type writer struct {
	strings.Builder
	task *federation.Task
}

// word quotes a text of the job's, in which the gateway's session directory stands for the worker's. No
// line of the result starts with "#", where a batch system would look for a directive, and no carriage
// return comes before a newline, which sbatch refuses.
func (w *writer) word(text string) string {
	parts := strings.Split(text, w.task.Session)
	for i, part := range parts {
		parts[i] = strings.ReplaceAll(Quote(part), "\n", "''\n''")
	}
	return strings.Join(parts, `"$gg_session"`)
}

func (w *writer) words(texts []string) string {
	quoted := make([]string, len(texts))
	for i, text := range texts {
		quoted[i] = w.word(text)
	}
	return strings.Join(quoted, " ")
}

func (w *writer) line(format string, args ...any) { fmt.Fprintf(w, format+"\n", args...) }

func (w *writer) set(name, value string) { w.line("gg_%s=%s", name, w.word(value)) }

// script is the task's whole script. session is its directory on the host.
func (b *Backend) script(ctx context.Context, task *federation.Task, session string) ([]byte, error) {
	launcher, copies, err := b.launch(&task.Spec)
	if err != nil {
		return nil, err
	}
	w := &writer{task: task}
	w.line("#!/bin/sh\ngg_id=\"%s\"\n%s", b.dialect.JobID, meter.Script+commonScript)
	w.set("token", task.Token)
	if !b.options.Unshared {
		w.line("%s\ngg_ignored= gg_session=%s", sharedScript, Quote(session))
	} else if err := w.carry(ctx, b.options.Poll, b.dialect.SuspendNotice); err != nil {
		return nil, err
	}
	if notices := b.dialect; task.Checkpoints && notices.EndNotice != "" {
		w.line("gg_ignored='%s %s'\ngg_relay %[1]s %[2]s", notices.SuspendNotice, notices.EndNotice)
	}
	env := task.Environment(nil)
	for _, name := range []string{"USER", "LOGNAME"} {
		if b.remote() && env[name] == task.Account.Name {
			delete(env, name) // the account there may be another
		}
	}
	w.prepare(launcher, copies, b.remote())
	w.exec(launcher, w.export(env), b.dialect.CountsProcesses)
	w.line("gg_main")
	return []byte(w.String()), nil
}

// launch gives the words before the executable, and how often the script itself starts the whole.
func (b *Backend) launch(spec *job.Spec) (launcher []string, copies int, err error) {
	switch {
	case spec.Launch == job.LaunchMPI:
		if launcher = b.options.MPILauncher; len(launcher) == 0 {
			return nil, 0, job.Errorf(job.Unsupported, "the backend has no MPI launcher").In("launch")
		}
	case spec.ProcessCount() == 1:
	case len(b.dialect.Spreader) > 0:
		launcher = b.dialect.Spreader
	case spec.Hosts > 1 || (spec.SlotsPerHost > 0 && spec.SlotsPerHost < spec.SlotCount()):
		return nil, 0, job.Errorf(job.Unsupported, "the backend starts copies of a program on one host only").In("hosts")
	default:
		return nil, spec.ProcessCount(), nil
	}
	launcher = slices.Clone(launcher)
	for i, word := range launcher {
		launcher[i] = strings.ReplaceAll(word, "{processes}", strconv.Itoa(spec.ProcessCount()))
	}
	return launcher, 1, nil
}

// prepare writes gg_prepare, which sets the job's variables and makes the folders that it may count on.
func (w *writer) prepare(launcher []string, copies int, remote bool) {
	task, spec := w.task, &w.task.Spec
	w.line("gg_prepare() {\ngg_count=%d gg_append=%t", copies, spec.AppendOutput)
	w.set("directory", task.Directory)
	w.set("executable", spec.Executable)
	w.set("prologue", task.Batch.Prologue)
	w.set("launcher", strings.Join(launcher[:min(len(launcher), 1)], ""))
	if remote && strings.HasPrefix(task.Directory, task.Session+"/") {
		w.line(`mkdir -p -- "$gg_directory"`)
	}
	if remote && spec.Scratch != "" {
		w.line("mkdir -p -- %s || gg_fail scratch", w.word(scratchOf(task)))
	}
	for _, stream := range [][2]string{{"stdin", spec.Stdin}, {"stdout", spec.Stdout}, {"stderr", spec.Stderr}} {
		name, path := stream[0], os.DevNull
		if stream[1] != "" {
			path = task.Resolve(stream[1])
		}
		w.set(name, path)
		if folder := filepath.Dir(path); name != "stdin" && strings.HasPrefix(folder, task.Session+"/") {
			w.line("mkdir -p -- %s", w.word(folder))
		}
	}
	w.line("}")
}

func scratchOf(task *federation.Task) string {
	if filepath.IsAbs(task.Spec.Scratch) {
		return filepath.Clean(task.Spec.Scratch)
	}
	return filepath.Join(task.Home, task.Spec.Scratch)
}

// export writes gg_export, and returns the variables that a shell cannot set.
func (w *writer) export(env map[string]string) (odd []string) {
	w.line("gg_export() {\nexport PATH PWD")
	for _, name := range slices.Sorted(maps.Keys(env)) {
		if shellName.MatchString(name) && !reservedName.MatchString(name) {
			w.line("export %s=%s", name, w.word(env[name]))
		} else {
			odd = append(odd, name+"="+env[name])
		}
	}
	w.line("}")
	return odd
}

// exec writes gg_exec, which becomes the program.
func (w *writer) exec(launcher, oddVariables []string, siteCountsProcesses bool) {
	spec := &w.task.Spec
	w.line("gg_exec() {")
	if spec.CPUTime > 0 {
		// SIGXCPU comes at the first, and SIGKILL at the second for a program that catches it.
		w.line("gg_limit -t %d\ngg_limit -S -t %d", spec.CPUTime+1, spec.CPUTime)
	}
	for _, name := range slices.Sorted(maps.Keys(spec.Limits)) {
		if name == job.LimitProcesses && siteCountsProcesses {
			continue
		}
		for _, flag := range ulimits[name].flags {
			fmt.Fprintf(w, "gg_limit -%c %d || ", flag, spec.Limits[name]/ulimits[name].unit)
		}
		w.line(":")
	}
	w.WriteString("gg_become ")
	if len(oddVariables) > 0 {
		// env would take a program with "=" in its path for one more variable.
		fmt.Fprintf(w, "/usr/bin/env -- %s /usr/bin/nice -n 0 ", w.words(oddVariables))
	}
	if len(launcher) > 0 {
		fmt.Fprintf(w, `"$gg_launcher" %s `, w.words(launcher[1:]))
	}
	w.line("\"$gg_program\" %s\n}", w.words(spec.Arguments))
}
