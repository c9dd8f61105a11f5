package adaptertest

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"gridgate/federation/job"
	"gridgate/internal/fedtest"
	"gridgate/internal/testenv"
)

// input is a transfer that brings text to the job.
func (tr *trial) input(path, text string) job.Transfer {
	source := testenv.Must(os.CreateTemp(tr.Shared, "input"))
	defer source.Close()
	testenv.Must(source.WriteString(text))
	if err := source.Chmod(0o644); err != nil {
		tr.t.Fatal(err)
	}
	return job.Transfer{Path: path, URL: "file://" + source.Name()}
}

func streams(tr *trial) {
	spec := fedtest.Shell(`tr a-z A-Z; [ "$HOME" -ef . ] && echo "$SITE, $GRIDGATE_JOB_ID" >&2`)
	spec.Stdin, spec.StageIn = "in", []job.Transfer{tr.input("in", "hello\n")}
	apart := tr.Accept(spec)
	spec = fedtest.Shell("echo one; echo two >&2; echo three")
	spec.Stderr = spec.Stdout
	joined := tr.Accept(spec)

	tr.finishes(apart, 0)
	tr.holds(apart, "out", "HELLO\n")
	tr.holds(apart, "err", fmt.Sprintf("a site, %s\n", apart))
	tr.finishes(joined, 0)
	tr.holds(joined, "out", "one\ntwo\nthree\n")
}

func awkwardTexts(tr *trial) {
	texts := testenv.AwkwardTexts()
	script, env := `printf '[%s]' "$@"`, map[string]string{}
	for i, text := range texts {
		env[fmt.Sprint("V", i)] = text
		script += fmt.Sprintf(` "${V%d-unset}"`, i)
	}
	spec := fedtest.Shell(script, texts...)
	spec.Name, spec.Environment, spec.Stdout = "a name's \"%j\"\n#", env, "it's $out %j"
	id := tr.Accept(spec)
	tr.finishes(id, 0)
	tr.holds(id, spec.Stdout, strings.Repeat("["+strings.Join(texts, "][")+"]", 2))
}

// exitCodes tries those to which shells and batch systems give a meaning of their own.
func exitCodes(tr *trial) {
	ids := map[int]job.ID{}
	for _, code := range []int{1, 99, 100, 127, 255} {
		ids[code] = tr.Accept(fedtest.Shell(fmt.Sprint("echo ran; exit ", code)))
	}
	for code, id := range ids {
		tr.finishes(id, code)
		tr.holds(id, "out", "ran\n")
	}
}

func signal(tr *trial) {
	j := tr.finishes(tr.Accept(fedtest.Shell("kill -KILL $$")), 128+int(syscall.SIGKILL))
	if j.Signal != int(syscall.SIGKILL) {
		tr.t.Errorf("signal = %d, want %d", j.Signal, syscall.SIGKILL)
	}
}

func unstartable(tr *trial) {
	ids := map[job.Code]job.ID{
		job.NoExecutable:  tr.Accept(job.Spec{Executable: "/no/such/program"}),
		job.NotExecutable: tr.Accept(job.Spec{Executable: "/etc/passwd"}),
		job.BadStream:     tr.Accept(job.Spec{Executable: "/bin/cat", Stdin: "absent"}),
		job.BadDirectory:  tr.Accept(job.Spec{Executable: "/bin/true", Directory: "/no/such/folder"}),
	}
	for code, id := range ids {
		tr.fails(id, code)
	}
}

func files(tr *trial) {
	program, result := tr.input("sum", "#!/bin/sh\ncat 'data/a b' data/c > result\n"), filepath.Join(tr.Shared, "result")
	program.Executable = true
	id := tr.Accept(job.Spec{
		Executable: "sum",
		StageIn:    []job.Transfer{program, tr.input("data/a b", "1\x00\xff"), tr.input("data/c", "2")},
		StageOut:   []job.Transfer{{Path: "result", URL: "file://" + result}},
	})
	tr.finishes(id, 0)
	if got, err := os.ReadFile(result); string(got) != "1\x00\xff2" {
		tr.t.Errorf("the delivered output holds %q (%v)", got, err)
	}
}

func listedOutputs(tr *trial) {
	result := filepath.Join(tr.Shared, "listed")
	spec := fedtest.Shell("mkdir made && echo late >made/file && echo made/file file://" + result + " >list")
	spec.StageOut = []job.Transfer{{Path: "list", List: true}}
	tr.finishes(tr.Accept(spec), 0)
	if got, err := os.ReadFile(result); string(got) != "late\n" {
		tr.t.Errorf("the listed output holds %q (%v)", got, err)
	}
}

func copies(tr *trial) {
	spec := fedtest.Shell("echo ran")
	spec.Slots = 3
	single := tr.Accept(spec)
	spec.Launch = job.LaunchMultiple
	multiple := tr.Accept(spec)
	tr.finishes(single, 0)
	tr.holds(single, "out", "ran\n")
	tr.finishes(multiple, 0)
	tr.holds(multiple, "out", "ran\nran\nran\n")
}
