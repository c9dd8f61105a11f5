package pbs

import (
	"bytes"
	"context"
	"encoding/json"
	"flag"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cenkalti/backoff/v5"

	"gridgate/federation/adapters/internal/batch"
	"gridgate/internal/testenv"
)

var record = flag.Bool("record", false, "as root, record the tape from a fresh one-node PBS on PATH, whose settings this changes")

const tapeFile = "testdata/openpbs.json"

// exchange is one command, and what PBS answered.
type exchange struct {
	Command  []string `json:"command"`
	Stdout   []string `json:"stdout,omitempty"`
	Stderr   string   `json:"stderr,omitempty"`
	ExitCode int      `json:"exit_code,omitempty"`
}

// tape plays a real PBS's answers back, to the same commands in the same order.
type tape struct {
	t         *testing.T
	exchanges []exchange
}

func newTape(t *testing.T) *tape {
	tp := &tape{t: t}
	if !*record {
		testenv.Check(t, json.Unmarshal(testenv.Must(os.ReadFile(tapeFile)), &tp.exchanges))
		t.Cleanup(func() { testenv.WantEqual(t, len(tp.exchanges), 0) })
		return tp
	}
	t.Cleanup(func() {
		text := testenv.Must(json.MarshalIndent(tp.exchanges, "", "\t"))
		text = bytes.ReplaceAll(text, []byte(testenv.Must(os.Hostname())), []byte("head"))
		text = regexp.MustCompile(`(Variable_List|jobdir|mailer) = .*\\n`).ReplaceAll(text, []byte(`$1 = (left out)\n`))
		testenv.Check(t, os.WriteFile(tapeFile, append(text, '\n'), 0o644))
	})
	return tp
}

func (tp *tape) run(_ context.Context, command batch.Command) (string, error) {
	e := exchange{Command: append([]string{command.Name}, command.Args...)}
	if *record {
		var stdout, stderr strings.Builder
		process := exec.Command("runuser", slices.Concat([]string{"-u", testenv.Account(), "--"}, e.Command)...)
		process.Dir, process.Stdin, process.Stdout, process.Stderr = "/", bytes.NewReader(command.Stdin), &stdout, &stderr
		process.Env = append(os.Environ(), command.Env...)
		_ = process.Run() // its exit code is part of the answer
		e.Stdout, e.Stderr, e.ExitCode = slices.Collect(strings.Lines(stdout.String())), stderr.String(), process.ProcessState.ExitCode()
		tp.exchanges = append(tp.exchanges, e)
	} else {
		if len(tp.exchanges) == 0 || !slices.Equal(e.Command, tp.exchanges[0].Command) {
			tp.t.Fatalf("%q is not next on the tape: record it again", e.Command)
		}
		e, tp.exchanges = tp.exchanges[0], tp.exchanges[1:]
	}
	if e.ExitCode != 0 {
		return strings.Join(e.Stdout, ""), &batch.Complaint{Command: command.Name, Text: e.Stderr, ExitCode: e.ExitCode}
	}
	if command.AnswersOnStderr {
		return strings.Join(e.Stdout, "") + e.Stderr, nil
	}
	return strings.Join(e.Stdout, ""), nil
}

// admin runs a shell command as PBS's manager, while recording.
func (tp *tape) admin(command string) {
	if !*record {
		return
	}
	if output, err := exec.Command("/bin/sh", "-c", command).CombinedOutput(); err != nil {
		tp.t.Fatalf("%s: %v: %s", command, err, output)
	}
}

// await keeps on the tape only the inquiry that found the job in the state.
func (tp *tape) await(id string, state batch.State) batch.Entry {
	kept := len(tp.exchanges)
	entry, err := backoff.Retry(tp.t.Context(), func() (batch.Entry, error) {
		if *record {
			tp.exchanges = tp.exchanges[:kept]
		}
		entry, err := scheduler{}.Inquire(tp.t.Context(), tp.run, id)
		if err == nil && entry.State != state {
			err = os.ErrDeadlineExceeded
		}
		return entry, err
	}, backoff.WithBackOff(backoff.NewConstantBackOff(300*time.Millisecond)), backoff.WithMaxElapsedTime(testenv.Patience))
	if err != nil {
		tp.t.Fatalf("waiting for %s to be in state %d: %+v: %v", id, state, entry, err)
	}
	return entry
}
