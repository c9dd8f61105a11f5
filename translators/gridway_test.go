package translators_test

import (
	"bytes"
	"os"
	"testing"

	"gridgate/federation/job"
	"gridgate/internal/testenv"
	"gridgate/translators"
)

func TestATemplateIsReadAndWritten(t *testing.T) {
	want := []job.Spec{{
		Name: "sum", Executable: "sum.sh", Arguments: []string{"-n", "2", "0"}, Environment: map[string]string{"MODE": "fast", "TITLE": "a, b"},
		Launch: job.LaunchMultiple, Slots: 2, NotRerunnable: true, Stdin: "stdin.execution", Stdout: "stdout.execution",
		StageIn: []job.Transfer{
			{Path: "sum.sh", URL: "bin/sum.sh", Executable: true}, {Path: "a.txt", URL: "data/a.txt"},
			{Path: "second", URL: "gsiftp://store.example.org/b.txt"}, {Path: "stdin.execution", URL: "numbers"},
		},
		StageOut: []job.Transfer{{Path: "result", URL: "result"}, {Path: "log", URL: "logs/sum.0"}, {Path: "stdout.execution", URL: "stdout.0"}},
		GridWay:  &job.GridWay{Requirements: `ARCH = "x86_64" & CPU_MHZ > 1000`, Rank: "CPU_MHZ * 2"},
	}}
	sample := testenv.Must(os.ReadFile("testdata/sum.jt"))
	written, warnings, err := translators.Write(translators.GridWay, want)
	testenv.Check(t, err)
	testenv.WantEqual(t, warnings, nil)
	asJSDL, _, err := translators.Write(translators.JSDL, want) // as submit sends it
	testenv.Check(t, err)
	for _, text := range [][]byte{sample, bytes.ReplaceAll(sample, []byte("\n"), []byte(" \r\n")), bytes.ReplaceAll(sample, []byte("\n"), []byte("\r")), written, asJSDL} {
		testenv.WantEqual(t, testenv.Must(translators.Read(text, translators.RSLOptions{})).Specs, want)
	}
}

func TestATemplateIsRefusedByLineAndKey(t *testing.T) {
	for line, words := range map[string]string{
		"PRE_WRAPPER = x": "PRE_WRAPPER cannot be met", "DEADLINE = 1h": `DEADLINE is "1h"`,
		"ARGUMENTS = ${PARAM}": "ARGUMENTS has ${PARAM}", `ARGUMENTS = -c "a b"`: "ARGUMENTS has quotes",
		"NP = 1,000": `NP is "1,000"`, "TYPE = array": `TYPE is "array"`, "np = 2": "np is not a key", "NP 2": "NP 2 is not of the form",
		"EXECUTABLE = b": "EXECUTABLE is already set on line 1", "INPUT_FILES = a b c": `INPUT_FILES has "a b c"`,
		"ENVIRONMENT = A=b c": "ENVIRONMENT must be a list", "INPUT_FILES = /a": `INPUT_FILES has "/a"`,
	} {
		_, err := translators.Read([]byte("EXECUTABLE = a\n"+line), translators.RSLOptions{})
		testenv.WantError(t, err, "line 2: "+words)
	}
}

func TestATemplateWarnsOfWhatItCannotSay(t *testing.T) {
	_, warnings, err := translators.Write(translators.GridWay, []job.Spec{{Executable: "/bin/echo", Name: "a\nNP = 9", WallTime: 5}})
	testenv.Check(t, err)
	testenv.WantEqual(t, warnings, []string{"a GridWay template cannot say a time limit", "a GridWay template cannot say a line break in NAME"})
}
