package guard

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"syscall"
)

const maxReportBytes = 64 << 10

// runProbe ends the probe, and all that it has started, once it has said END. Its errors follow the probe's name.
func runProbe(ctx context.Context, command []string) (map[string]float64, error) {
	report, into, err := os.Pipe()
	if err != nil {
		return nil, fmt.Errorf("cannot be run: %w", err)
	}
	defer report.Close()
	probe := exec.CommandContext(context.WithoutCancel(ctx), command[0], command[1:]...)
	probe.Stdout, probe.SysProcAttr = into, &syscall.SysProcAttr{Setpgid: true}
	err = probe.Start()
	if into.Close(); err != nil {
		return nil, fmt.Errorf("cannot be run: %w", err)
	}
	defer context.AfterFunc(ctx, func() { report.Close() })()
	variables, err := parse(io.LimitReader(report, maxReportBytes))
	_ = syscall.Kill(-probe.Process.Pid, syscall.SIGKILL) // it may have ended
	// One that is stuck in the kernel must not hold the guard up.
	ended := make(chan error, 1)
	go func() { ended <- probe.Wait() }()
	if err == nil {
		return variables, nil
	}
	select {
	case <-ctx.Done():
	case exit := <-ended:
		if ctx.Err() == nil && exit != nil && probe.ProcessState.Exited() {
			return nil, fmt.Errorf("%w, and ended with %v", err, exit) //nolint:errorlint // the status only explains
		}
	}
	if ctx.Err() != nil {
		return nil, errors.New("did not print END in time")
	}
	return nil, err
}

var assignment = regexp.MustCompile(`^([A-Za-z_]\w*)\s*=\s*"?(.*?)"?$`)

// parse passes over what comes before BEGIN, such as a login banner.
func parse(report io.Reader) (map[string]float64, error) {
	var variables map[string]float64
	for lines := bufio.NewScanner(report); lines.Scan(); {
		switch line := strings.TrimSpace(strings.TrimPrefix(lines.Text(), "\ufeff")); {
		case strings.EqualFold(line, "BEGIN"):
			variables = map[string]float64{}
		case variables == nil, line == "", line[0] == '#':
		case strings.EqualFold(line, "END"):
			return variables, nil
		default:
			name, text := "", ""
			if m := assignment.FindStringSubmatch(line); m != nil {
				name, text = m[1], strings.NewReplacer("true", "1", "false", "0").Replace(strings.ToLower(m[2]))
			}
			value, err := strconv.ParseFloat(text, 64)
			if variables[name] = value; err != nil || math.IsNaN(value) || math.IsInf(value, 0) {
				return nil, fmt.Errorf("printed %.80q, which is not a name and a number such as load = 12.5", line)
			}
		}
	}
	if variables == nil {
		return nil, errors.New("printed no BEGIN")
	}
	return nil, errors.New("printed no END")
}
