package fork

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"gridgate/federation"
	"gridgate/federation/adapters/fork/internal/shepherd"
	"gridgate/federation/job"
)

// CheckCgroup says why dir cannot be Options.Cgroup. It changes nothing.
func CheckCgroup(dir string) error {
	offered := "cgroup.controllers"
	if _, err := os.Stat(dir); errors.Is(err, fs.ErrNotExist) {
		dir, offered = filepath.Dir(dir), "cgroup.subtree_control"
	} else if members, _ := os.ReadFile(filepath.Join(dir, "cgroup.procs")); len(members) > 0 { // its absence shows below
		return fmt.Errorf("%s holds processes, so it cannot share out memory: name a cgroup that holds none", dir)
	}
	text, err := os.ReadFile(filepath.Join(dir, offered))
	if err != nil {
		return fmt.Errorf("%s is no cgroup of version 2", dir)
	}
	for _, controller := range []string{"memory", "pids"} {
		if !slices.Contains(strings.Fields(string(text)), controller) {
			return fmt.Errorf("%s lacks %s", filepath.Join(dir, offered), controller)
		}
	}
	if unix.Access(dir, unix.W_OK) != nil {
		return fmt.Errorf("the gateway's account cannot write %s", dir)
	}
	return nil
}

// cgroupOf is empty where jobs get none.
func (b *Backend) cgroupOf(task *federation.Task) string {
	if b.options.Cgroup == "" {
		return ""
	}
	return filepath.Join(b.options.Cgroup, "job-"+task.Token)
}

// makeCgroup may be repeated. It returns the way in.
func makeCgroup(dir string, allowed job.Allowance) (*os.File, error) {
	parent := filepath.Dir(dir)
	err := os.MkdirAll(dir, 0o755)
	set := func(dir, file, value string) {
		if err == nil {
			err = os.WriteFile(filepath.Join(dir, file), []byte(value), 0)
		}
	}
	if err == nil {
		// The shepherd reads the counters, whatever the gateway's umask.
		err = errors.Join(os.Chmod(parent, 0o755), os.Chmod(dir, 0o755))
	}
	set(parent, "cgroup.subtree_control", "+memory +pids")
	if allowed.Processes > 0 {
		set(dir, "pids.max", strconv.FormatInt(allowed.Processes, 10))
	}
	if allowed.MemoryBytes > 0 {
		set(dir, "memory.max", strconv.FormatInt(allowed.MemoryBytes, 10))
		set(dir, "memory.oom.group", "1")
		if _, noSwap := os.Stat(filepath.Join(dir, "memory.swap.max")); noSwap == nil {
			set(dir, "memory.swap.max", "0")
		}
	}
	if err != nil {
		return nil, err
	}
	return os.OpenFile(filepath.Join(dir, "cgroup.procs"), os.O_WRONLY, 0)
}

// handOver gives a shepherd the way into its job's cgroup. One that has it already takes the message for an empty line.
func handOver(ctx context.Context, task *federation.Task, entry *os.File) error {
	conn, err := task.Account.Dial(ctx, shepherd.Socket(task.Control, task.Token))
	if err == nil {
		defer conn.Close()
		_, _, err = conn.WriteMsgUnix([]byte("\n"), unix.UnixRights(int(entry.Fd())), nil)
	}
	if hasGone(err) || errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// removeCgroup also ends what a job that killed its shepherd has left.
func removeCgroup(dir string) (err error) {
	const tries, pause = 100, 20 * time.Millisecond
	for range tries {
		if err = os.Remove(dir); !errors.Is(err, syscall.EBUSY) {
			break
		}
		_ = os.WriteFile(filepath.Join(dir, "cgroup.kill"), []byte("1"), 0) // the removal reports what stays
		time.Sleep(pause)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
