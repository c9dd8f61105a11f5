package shepherd

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"gridgate/federation/job"
	"gridgate/internal/runas"
)

// A file that was just staged is busy while any process that was forking then has yet to exec.
const (
	busyTries = 50
	busyPause = 20 * time.Millisecond
)

// program is one process to start, as execve takes it.
type program struct {
	Path      string
	Args, Env []string
	Limits    []rlimit
	Nice      int
	// EntersCgroup says that the limiter has entryFD.
	EntersCgroup bool
}

// launch starts the job's copies, and returns their pids. It closes the way into the cgroup, which may be nil.
func launch(plan *Plan, entry *os.File) (map[int]bool, *job.Error) {
	defer entry.Close()
	if err := os.Chdir(plan.Directory); err != nil {
		return nil, job.Errorf(job.BadDirectory, "the working directory %s cannot be entered: %v", plan.Directory, cause(err)).In("directory")
	}
	defer os.Chdir("/") //nolint:errcheck // it only keeps an idle shepherd from holding a file system
	p, failure := programOf(plan)
	if failure != nil {
		return nil, failure
	}
	stdout, failure := openOutput(plan, "stdout", plan.Stdout)
	if failure != nil {
		return nil, failure
	}
	defer stdout.Close()
	stderr, failure := openOutput(plan, "stderr", plan.Stderr)
	if failure != nil {
		return nil, failure
	}
	defer stderr.Close()

	pids := map[int]bool{}
	for range plan.Copies {
		// Each copy reads the whole input.
		stdin, failure := openStream("stdin", plan.Stdin, os.O_RDONLY)
		if failure != nil {
			return nil, failure
		}
		files := []uintptr{stdin.Fd(), stdout.Fd(), stderr.Fd()}
		if entry != nil {
			files = append(files, entry.Fd())
		}
		pid, err := p.start(files)
		stdin.Close()
		if err != nil {
			return nil, startFailure(p.Path, err)
		}
		pids[pid] = true
	}
	return pids, nil
}

func programOf(plan *Plan) (*program, *job.Error) {
	path, failure := find(plan.Executable, append([]string{plan.Directory}, searchPath(plan.Env)...))
	if failure != nil {
		return nil, failure
	}
	p := &program{Path: path, Args: slices.Concat(plan.Launcher, []string{path}, plan.Arguments), Env: plan.Env, Limits: rlimitsOf(plan)}
	p.Path, p.Nice, p.EntersCgroup = p.Args[0], plan.Allowance.Nice, plan.Cgroup != ""
	return p, nil
}

func searchPath(env []string) []string {
	for _, variable := range env {
		if path, ok := strings.CutPrefix(variable, "PATH="); ok {
			return filepath.SplitList(path)
		}
	}
	return nil
}

// find makes an executable's path absolute. A bare name is the first in dirs that may be run.
func find(name string, dirs []string) (string, *job.Error) {
	candidates := []string{name}
	if !strings.Contains(name, "/") {
		candidates = nil
		for _, dir := range dirs {
			candidates = append(candidates, filepath.Join(dir, name))
		}
	}
	var denied string
	for _, candidate := range candidates {
		info, err := os.Stat(candidate)
		switch {
		case err == nil && !info.IsDir() && unix.Access(candidate, unix.X_OK) == nil:
			if !filepath.IsAbs(candidate) {
				candidate = filepath.Join(dirs[0], candidate)
			}
			return candidate, nil
		case denied == "" && (err == nil || (len(candidates) == 1 && errors.Is(err, fs.ErrPermission))):
			denied = candidate
		}
	}
	if denied != "" {
		return "", job.Errorf(job.NotExecutable, "the executable %s may not be run: check its permissions", denied).In("executable")
	}
	return "", job.Errorf(job.NoExecutable, "the executable %s does not exist", name).In("executable")
}

func openOutput(plan *Plan, field, path string) (*os.File, *job.Error) {
	if strings.HasPrefix(path, plan.Session+"/") {
		_ = os.MkdirAll(filepath.Dir(path), 0o700) // the open reports what is wrong
	}
	// Appending lets copies, and stdout and stderr, share a file.
	flag := os.O_WRONLY | os.O_CREATE | os.O_APPEND
	if !plan.AppendOutput {
		flag |= os.O_TRUNC
	}
	return openStream(field, path, flag)
}

func openStream(field, path string, flag int) (*os.File, *job.Error) {
	if path == "" {
		path = os.DevNull
	}
	// A FIFO would otherwise block the open, where no cancel reaches.
	fd, err := unix.Open(path, flag|unix.O_NONBLOCK|unix.O_NOCTTY|unix.O_CLOEXEC, 0o644)
	if err == nil {
		err = unix.SetNonblock(fd, false)
	}
	if err != nil {
		return nil, job.Errorf(job.BadStream, "the %s file %s cannot be opened: %v", field, path, err).In(field)
	}
	return os.NewFile(uintptr(fd), path), nil
}

// start runs a script with no #! line through the shell, as execvp does.
func (p *program) start(streams []uintptr) (pid int, err error) {
	for range busyTries {
		if pid, err = p.spawn(streams); !errors.Is(err, syscall.ETXTBSY) {
			break
		}
		time.Sleep(busyPause)
	}
	if !errors.Is(err, syscall.ENOEXEC) || isBinary(p.Path) {
		return pid, err
	}
	script := *p
	script.Path, script.Args = "/bin/sh", append([]string{"/bin/sh"}, p.Args...)
	return script.spawn(streams)
}

func isBinary(path string) bool {
	file, err := os.Open(path)
	if err != nil {
		return true
	}
	defer file.Close()
	head := make([]byte, 80)
	n, _ := file.Read(head) // an empty file is an empty script
	return slices.Contains(head[:n], 0)
}

func (p *program) spawn(streams []uintptr) (int, error) {
	if len(p.Limits) > 0 || p.EntersCgroup {
		return p.spawnLimited(streams)
	}
	return forkExec(p.Path, p.Args, p.Env, streams)
}

func forkExec(path string, args, env []string, files []uintptr) (pid int, err error) {
	// Its own group, so that `kill 0` spares the shepherd. It ends with a shepherd that is killed, since nobody could then
	// count, cancel or report it. That signal follows the thread that forks, so no goroutine may end while bound to one.
	attributes := &syscall.ProcAttr{Env: env, Files: files, Sys: &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}}
	runas.WithUsualTimers(func() { pid, err = syscall.ForkExec(path, args, attributes) })
	return pid, err
}

func startFailure(path string, err error) *job.Error {
	switch {
	case errors.Is(err, errNoEntry):
		return job.Errorf(job.Refused, "the job could not enter its cgroup: the site's admin must check job_limits.cgroup")
	case errors.Is(err, fs.ErrNotExist):
		return job.Errorf(job.NoExecutable, "the interpreter or loader that %s names does not exist", path).In("executable")
	case errors.Is(err, fs.ErrPermission), errors.Is(err, syscall.ENOEXEC):
		return job.Errorf(job.NotExecutable, "the executable %s cannot be run: %v", path, err).In("executable")
	}
	return job.Errorf(job.StartFailed, "%s could not be started: %v", path, err)
}

// cause leaves out the operation and the path.
func cause(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	}
	return err
}
