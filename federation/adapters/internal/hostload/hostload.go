// Package hostload measures what a plain host is doing for its own users.
package hostload

import (
	"context"
	_ "embed"
	"errors"
	"strconv"
	"strings"
	"time"

	"gridgate/federation"
)

//go:embed sample.sh
var script string

const (
	// firstWindow is the time between two samples where there is no recent one.
	firstWindow = 500 * time.Millisecond
	longest     = 10 * time.Minute
	// The kernel's threads descend from one process. They work for jobs too.
	initPID, kernelPID = 1, 2
)

// Meter is not safe for concurrent use.
type Meter struct {
	// Dir is on the disk whose free space is told.
	Dir string
	// Shell runs /bin/sh on the host with some arguments, as a child of the gateway or of its login.
	Shell func(ctx context.Context, args ...string) (string, error)

	last *sample
}

type process struct {
	parent int
	// started tells a pid that has been used again. ticks is its CPU time, with that of the children that it has reaped.
	started, ticks int64
}

type sample struct {
	taken time.Time
	// facts holds the first number of each named line, and ticks all CPUs' time.
	facts     map[string]float64
	ticks     int64
	processes map[int]process
	// roots are the gateway's own processes and its jobs' first ones.
	roots map[int]bool
}

// Measure is a federation.Gauge's. The CPU load is the mean since the last call.
func (m *Meter) Measure(ctx context.Context) (map[string]float64, error) {
	if m.last == nil || time.Since(m.last.taken) > longest {
		if err := m.take(ctx); err != nil {
			return nil, err
		}
	}
	before := m.last
	select {
	case <-time.After(firstWindow - time.Since(before.taken)):
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if err := m.take(ctx); err != nil {
		return nil, err
	}
	facts := m.last.facts
	variables := map[string]float64{"local_cpu_load": m.last.localLoadSince(before), "load_average": facts["load"], federation.LocalUsers: facts["users"]}
	for fact, name := range map[string]string{"memory": "free_memory_bytes", "disk": "free_disk_bytes"} {
		if kibibytes, told := facts[fact]; told {
			variables[name] = kibibytes * 1024
		}
	}
	return variables, nil
}

func (m *Meter) take(ctx context.Context) error {
	printed, err := m.Shell(ctx, "-c", script, "hostload", m.Dir)
	if err != nil {
		return err
	}
	s := parse(printed)
	if _, seen := s.processes[initPID]; !seen || s.ticks == 0 {
		return errors.New("other accounts' processes cannot be seen in /proc: mount it without hidepid")
	}
	m.last = s
	return nil
}

func sum(fields []string) (total int64) {
	for _, field := range fields {
		n, _ := strconv.ParseInt(field, 10, 64) // what is no number adds nothing
		total += n
	}
	return total
}

func parse(printed string) *sample {
	s := &sample{taken: time.Now(), facts: map[string]float64{}, processes: map[int]process{}, roots: map[int]bool{}}
	for line := range strings.Lines(printed) {
		fields := strings.Fields(line)
		// A process's name comes in brackets, and may hold anything.
		stat := strings.Fields(line[strings.LastIndexByte(line, ')')+1:])
		switch {
		case len(fields) < 2:
		case strings.Contains(line, ")") && len(stat) >= 20:
			p, pid := process{parent: int(sum(stat[1:2])), started: sum(stat[19:20]), ticks: sum(stat[11:15])}, int(sum(fields[:1]))
			if pid == initPID {
				p.ticks = sum(stat[11:13]) // it reaps jobs too
			}
			s.processes[pid] = p
		case s.ticks > 0: // a piece of such a name
		case fields[0] == "root":
			s.roots[int(sum(fields[1:2]))] = true
		case fields[0] == "cpu":
			s.ticks = sum(fields[1:min(len(fields), 9)]) // guests' time is in the users' already
		default:
			s.facts[fields[0]], _ = strconv.ParseFloat(fields[1], 64) // likewise
		}
	}
	return s
}

func (s *sample) isLocal(pid int) bool {
	for range len(s.processes) + 1 { // pids that were reused during the scan could close a loop
		if s.roots[pid] || (pid == kernelPID && s.processes[pid].parent == 0) {
			return false
		}
		if pid = s.processes[pid].parent; pid == 0 {
			break
		}
	}
	return true
}

// localLoadSince is in percent of all CPUs. It adds up the local processes, since taking jobs' time from the whole
// would count a job that has just ended as local.
func (s *sample) localLoadSince(before *sample) float64 {
	var ticks int64
	for pid, p := range s.processes {
		if s.isLocal(pid) {
			if ticks += p.ticks; before.processes[pid].started == p.started {
				ticks -= before.processes[pid].ticks
			}
		}
	}
	// All the time of one that has ended is in its parent's now, though some was counted before.
	for pid, p := range before.processes {
		if s.processes[pid].started != p.started && p.parent != initPID && before.isLocal(p.parent) {
			ticks -= p.ticks
		}
	}
	const tenths = 1000
	return float64(min(max(ticks*tenths/max(s.ticks-before.ticks, 1), 0), tenths)) / 10
}
