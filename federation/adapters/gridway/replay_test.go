package gridway

import (
	"context"
	"encoding/json"
	"flag"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"gridgate/federation"
	"gridgate/federation/job"
	"gridgate/internal/fedtest"
	"gridgate/internal/runas"
	"gridgate/internal/testenv"
)

var record = flag.Bool("record", false, "record the tape from the GridWay at GW_LOCATION")

const tapeFile = "testdata/gridway.json"

// tape holds each command's different answers, in order. In a replay, the last of each stands.
type tape struct {
	mu      sync.Mutex
	answers map[string][]string
	// name and template are the job's.
	name, template string
	calls          []string
}

var (
	jobName = regexp.MustCompile(`gg[0-9a-f]{16}`)
	times   = regexp.MustCompile(`\d+:\d\d:\d\d`)
)

func (tp *tape) execute(ctx context.Context, task *federation.Task, command runas.Command) (output runas.Output, err error) {
	tp.mu.Lock()
	defer tp.mu.Unlock()
	name := command.Args[0]
	if task != nil {
		tp.calls = append(tp.calls, strings.Join(command.Args[:2], " "))
	}
	if name == "gwsubmit" {
		tp.name, tp.template = nameOf(task), string(testenv.Must(os.ReadFile(command.Args[3])))
	}
	answers := tp.answers[name]
	if *record {
		output, err = execute(ctx, task, command)
		text := times.ReplaceAllString(jobName.ReplaceAllString(string(output.Stdout), "$$NAME"), "0:00:00")
		if text = strings.ReplaceAll(text, testenv.Account(), "$USER"); err == nil && (answers == nil || answers[len(answers)-1] != text) {
			tp.answers[name] = append(answers, text)
		}
		return output, err
	}
	if name == "gwsubmit" { // what the site does
		_, err = task.Account.Run(ctx, runas.Command{
			Path: "/bin/sh", Args: []string{"sh", "-c", `cd "$0" && sh run.sh >out`, filepath.Dir(command.Args[3])}, Env: []string{"PATH=/usr/bin:/bin"},
		})
	}
	tp.answers[name] = answers[min(1, len(answers)-1):]
	return runas.Output{Stdout: []byte(strings.NewReplacer("$NAME", tp.name, "$USER", testenv.Account()).Replace(answers[0]))}, err
}

func TestAJobAtARecordedGridWay(t *testing.T) {
	tp := &tape{answers: map[string][]string{}}
	options := Options{Requirements: `ARCH = "x86_64"`, MaxBytes: 1 << 20, Poll: 20 * time.Millisecond}
	script := "echo ran; exit 3"
	if *record {
		options, script = startGridWay(t), "sleep 3; "+script
		t.Cleanup(func() {
			file := testenv.Must(os.Create(tapeFile))
			encoder := json.NewEncoder(file)
			encoder.SetEscapeHTML(false)
			encoder.SetIndent("", "\t")
			testenv.Check(t, encoder.Encode(tp.answers))
			testenv.Check(t, file.Close())
		})
	} else {
		testenv.Check(t, json.Unmarshal(testenv.Must(os.ReadFile(tapeFile)), &tp.answers))
	}
	backend := New(options)
	backend.execute = tp.execute
	site := testenv.Must(backend.Probe(t.Context()))
	testenv.WantEqual(t, [3]int{site.Slots, site.Foreign, site.JobSlots}, [3]int{32, 6, 22})

	released := &releasing{backend, make(chan error, 1)}
	s := fedtest.New(t).Start(federation.BackendSettings{Name: "site", Type: "gridway", Backend: released})
	spec := fedtest.Shell(script)
	spec.GridWay = &job.GridWay{Requirements: "CPU_MHZ > 1000;", Rank: "CPU_MHZ"}
	id := s.Accept(spec)
	testenv.WantEqual(t, *s.Await(id, job.Finished).ExitCode, 3)
	testenv.WantEqual(t, s.Read(id, "out"), "ran\n")
	testenv.Check(t, <-released.done)
	testenv.WantEqual(t, tp.calls, []string{"gwsubmit -v", "gwkill -a"})
	if want := "REQUIREMENTS = (ARCH = \"x86_64\") & (CPU_MHZ > 1000)\nRANK = (CPU_MHZ)\n"; !strings.Contains(tp.template, want) {
		t.Errorf("the template lacks %q:\n%s", want, tp.template)
	}
}

type releasing struct {
	*Backend
	done chan error
}

func (r *releasing) Release(ctx context.Context, task *federation.Task) error {
	r.done <- r.Backend.Release(ctx, task)
	return nil
}

func TestAnExpressionStaysInItsPlace(t *testing.T) {
	for _, text := range []string{"A = 1) | (B = 2", "A = 1\nWRAPPER = x", `A = "b`, "(A = 1"} {
		_, err := allOf(`ARCH = "x86_64"`, text)
		testenv.WantError(t, err, "unmatched parenthesis or quote, or a line break")
	}
	testenv.WantEqual(t, testenv.Must(allOf("", `A = ")"`)), `(A = ")")`)
}
