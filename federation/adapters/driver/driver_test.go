package driver_test

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"gridgate/federation"
	"gridgate/federation/adapters/adaptertest"
	"gridgate/federation/adapters/driver"
	"gridgate/federation/job"
	"gridgate/internal/fedtest"
	"gridgate/internal/testbed/gram5"
	"gridgate/internal/testenv"
)

func TestMain(m *testing.M) {
	gram5.Isolate()
	m.Run()
}

func example(t *testing.T) driver.Options {
	t.Helper()
	t.Parallel()
	command := func(role string) []string {
		words := []string{testenv.Python(t, "fcntl", "python3"), filepath.Join(testenv.Root(t), "docs/examples/driver.py"), role}
		if os.Geteuid() == 0 {
			words = append(words, testenv.Account())
		}
		return words
	}
	return driver.Options{
		Execution: command("execution"), Transfer: command("transfer"), Contact: "localhost/fork", Slots: 8,
		StorageURL: "file://" + testenv.Dir(t), Spool: t.TempDir(), MaxBytes: 1 << 20, Poll: 100 * time.Millisecond,
	}
}

func TestSuiteWithTheExample(t *testing.T) {
	options := example(t)
	adaptertest.Run(t, adaptertest.Harness{Open: func(*testing.T) federation.Backend { return testenv.Must(driver.New(options)) }})
}

// filtered puts a shell pipeline around the execution driver, which is "$@" in it.
func filtered(t *testing.T, pipeline string) (s *fedtest.Site, requests func() string) {
	t.Helper()
	options, log := example(t), filepath.Join(t.TempDir(), "requests")
	options.Execution = slices.Concat([]string{"/bin/bash", "-c", pipeline, log}, options.Execution)
	s = fedtest.New(t).Start(federation.BackendSettings{Name: "site", Type: "driver", Backend: testenv.Must(driver.New(options))})
	return s, func() string { return string(testenv.Must(os.ReadFile(log))) }
}

func TestADriverThatDiesIsRestartedAndRecoversItsJobs(t *testing.T) {
	s, requests := filtered(t, `while read -r op rest; do
		[ $op = POLL ] && ! grep -q RECOVER "$0" && exit
		[ $op = SUBMIT -o $op = RECOVER ] && echo $op >>"$0"; echo $op $rest; done | "$@"`)
	id := s.Accept(fedtest.Shell("echo ran; exit 3"))
	testenv.WantEqual(t, *s.Await(id, job.Finished).ExitCode, 3)
	testenv.WantEqual(t, s.Read(id, "out")+requests(), "ran\nSUBMIT\nRECOVER\n")
}

func TestASubmitWithNoAnswerIsNotSentAgain(t *testing.T) {
	s, requests := filtered(t, `while read -r op rest; do [ $op = SUBMIT ] && echo $op >>"$0" && exit; echo $op $rest; done | "$@"`)
	failure := s.Await(s.Accept(fedtest.Shell("true")), job.Failed).Failure
	testenv.WantEqual(t, failure.Code, job.Lost)
	testenv.WantError(t, failure, "ended before it answered SUBMIT")
	testenv.WantEqual(t, requests(), "SUBMIT\n")
}

func TestProbe(t *testing.T) {
	sound := example(t)
	says := func(text string) []string {
		return []string{"/bin/sh", "-c", `while read -r op id rest; do case $op in
			INIT) echo banner; echo INIT - SUCCESS -;; MONITOR) echo "MONITOR $id $0";; *) exit;; esac; done`, text}
	}
	const queues = `SUCCESS NODECOUNT=32 OS_NAME="a b" QUEUE_NAME[0]="long" QUEUE_NODECOUNT[0]=8 QUEUE_FREENODECOUNT[0]=7 QUEUE_NAME[1]="all" QUEUE_FREENODECOUNT[1]=26`
	for _, c := range []struct {
		information  []string
		queue, words string
		size         [2]int
	}{
		{information: says(queues), size: [2]int{32, 6}},
		{information: says(queues), queue: "long", size: [2]int{8, 1}},
		{information: says(queues), queue: "short", words: `no slots for the queue "short"`},
		{information: says("FAILURE no such host"), words: "MONITOR failed: no such host"},
		{information: []string{"/no/such/driver"}, words: "drivers.information cannot be started"},
		{information: []string{"/bin/true"}, words: "ended before it answered INIT"},
	} {
		options := sound
		options.Execution, options.Transfer, options.Information, options.Queue, options.Slots = says(""), says(""), c.information, c.queue, 0
		backend := testenv.Must(driver.New(options))
		if site, err := backend.Probe(t.Context()); c.words != "" {
			testenv.WantError(t, err, c.words)
		} else {
			testenv.Check(t, err)
			testenv.WantEqual(t, [2]int{site.Slots, site.Foreign}, c.size)
		}
		testenv.Check(t, backend.Close())
	}
}
