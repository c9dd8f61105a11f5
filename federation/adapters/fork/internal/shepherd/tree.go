package shepherd

import (
	"bytes"
	"errors"
	"os"
	"strconv"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// maxSweeps bounds how often the tree is searched for processes that were forked during a sweep.
const maxSweeps = 20

// exit is the end of one child.
type exit struct {
	pid       int
	status    syscall.WaitStatus
	cpu       time.Duration
	peakBytes int64
}

// reapAll reports each child's end, orphans' too, and closes the channel when none is left.
func reapAll() <-chan exit {
	exits := make(chan exit)
	go func() {
		defer close(exits)
		for {
			var status syscall.WaitStatus
			var usage syscall.Rusage
			pid, err := syscall.Wait4(-1, &status, 0, &usage)
			if err == nil {
				exits <- exit{pid, status, time.Duration(usage.Utime.Nano() + usage.Stime.Nano()), usage.Maxrss << 10}
			} else if !errors.Is(err, syscall.EINTR) {
				return
			}
		}
	}()
	return exits
}

// signalTree signals every descendant once, whatever its session or process group.
func signalTree(signal syscall.Signal) {
	signalled := map[int]bool{}
	for range maxSweeps {
		before := len(signalled)
		for _, pid := range descendants() {
			if !signalled[pid] {
				signalled[pid] = true
				_ = syscall.Kill(pid, signal) // it may have ended
			}
		}
		// What a SIGTERM handler starts, to tidy up, is left alone until SIGKILL.
		if len(signalled) == before || signal == syscall.SIGTERM {
			return
		}
	}
}

func processes() (pids []int) {
	entries, _ := os.ReadDir("/proc") // what could be read still counts
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			pids = append(pids, pid)
		}
	}
	return pids
}

// listsChildren is false on a kernel without CONFIG_PROC_CHILDREN.
var listsChildren = sync.OnceValue(func() bool { return unix.Access("/proc/thread-self/children", unix.R_OK) == nil })

// descendants lists this process's, parents before their children, so that a shell is stopped before it can see one end.
func descendants() []int {
	childrenOf := listedChildren
	if !listsChildren() {
		childrenOf = searchedChildren()
	}
	found, seen := childrenOf(os.Getpid()), map[int]bool{}
	for i := 0; i < len(found); i++ {
		if pid := found[i]; !seen[pid] { // a pid reused during the scan could close a loop
			found, seen[pid] = append(found, childrenOf(pid)...), true
		}
	}
	return found
}

// listedChildren costs nothing for the host's other processes, where a search by every job would cost their square.
func listedChildren(pid int) (children []int) {
	tasks := "/proc/" + strconv.Itoa(pid) + "/task/"
	threads, _ := os.ReadDir(tasks) // what has ended has none
	for _, thread := range threads {
		list, _ := os.ReadFile(tasks + thread.Name() + "/children")
		for child := range bytes.FieldsSeq(list) {
			children = append(children, int(number(child)))
		}
	}
	return children
}

func searchedChildren() func(pid int) []int {
	children := map[int][]int{}
	for _, pid := range processes() {
		parent := parentOf(pid)
		children[parent] = append(children[parent], pid)
	}
	return func(pid int) []int { return children[pid] }
}

// statOf gives the fields after the command's name, which may hold spaces and brackets.
func statOf(pid int) [][]byte {
	stat, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat") // a process that has gone has none
	return bytes.Fields(stat[bytes.LastIndexByte(stat, ')')+1:])
}

// parentOf is 0 for a process that has gone.
func parentOf(pid int) int {
	fields := statOf(pid)
	if len(fields) < 2 {
		return 0
	}
	parent, _ := strconv.Atoi(string(fields[1]))
	return parent
}
