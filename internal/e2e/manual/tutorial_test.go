package manual_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"gridgate/internal/e2e/rig"
	"gridgate/internal/testenv"
)

// step is a block of commands, and the block of what they print, if one follows.
var step = regexp.MustCompile("(?s)```sh\n(.*?)```\n(?:```text\n(.*?)```)?")

const stepEnd = "== end of step"

func TestTheTutorialRunsAsWritten(t *testing.T) {
	testenv.Program(t, "curl", "curl")
	testenv.Program(t, "globus-job-run", "globus-gram-client-tools")
	g := rig.New(t) // only for its folder and environment
	g.NewARC(t, nil)
	bin := testenv.OpenDir(t, g.Dir, "bin")
	testenv.Check(t, os.Symlink(testenv.Must(os.Executable()), filepath.Join(bin, rig.Gridgate)))

	page, edits := testenv.ProjectFile(t, "docs/tutorial.md"), ""
	for _, usual := range []string{":8443", ":2119", ":2170", ":9119"} {
		free := fmt.Sprint(":", rig.FreePort(t))
		page, edits = strings.ReplaceAll(page, usual, free), edits+"s/"+usual+"$/"+free+"/;"
	}
	page = strings.Replace(page, "gridgate init site\n", "gridgate init site\nsed -i '"+edits+"' site/gridgate.yaml\n", 1)

	steps, script := step.FindAllStringSubmatch(page, -1), "set -eo pipefail\ntrap 'jobs -p | xargs -r kill' EXIT\nPATH="+bin+":$PATH\n"
	for _, s := range steps {
		script += s[1] + "echo; echo " + stepEnd + "\n"
	}
	result := g.Run(nil, "bash", "-c", script)
	outputs := strings.Split(result.Stdout, stepEnd)
	if result.Code != 0 || len(steps) == 0 {
		t.Fatalf("step %d of %d failed:\n%s\n%s", len(outputs), len(steps), outputs[len(outputs)-1], result.Stderr)
	}
	for i, s := range steps {
		rest := outputs[i]
		for line := range strings.Lines(s[2]) {
			at := pattern(line).FindStringIndex(rest)
			if at == nil {
				t.Fatalf("%sprinted no %qin:\n%s", s[1], line, outputs[i])
			}
			rest = rest[at[1]:]
		}
	}
}
