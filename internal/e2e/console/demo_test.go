package console_test

import (
	"bufio"
	"errors"
	"flag"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"gridgate/internal/e2e/rig"
	"gridgate/internal/testbed/chromium"
	"gridgate/internal/testenv"
)

var demoFor = flag.Duration("demo-for", 0, "let the demo's jobs flow for so long before its pages are looked at")

func TestTheDemoOpensOntoAFederationWithJobsFlowing(t *testing.T) {
	testenv.Program(t, "chromium", "chromium")
	t.Parallel()
	temporary := testenv.Dir(t)
	demo := exec.Command(testenv.Must(os.Executable()), "demo", "--keep")
	demo.Args[0], demo.Env = rig.Gridgate, append(os.Environ(), "TMPDIR="+temporary)
	pipe := testenv.Must(demo.StdoutPipe())
	demo.Stderr = demo.Stdout
	testenv.Check(t, demo.Start())
	t.Cleanup(func() {
		err := demo.Process.Signal(syscall.SIGINT)
		rest := testenv.Must(io.ReadAll(pipe))
		if err := errors.Join(err, demo.Wait()); err != nil {
			t.Errorf("the demo: %v\n%s", err, rest)
		}
	})
	var printed string
	for lines := bufio.NewScanner(pipe); !strings.Contains(printed, "?wsdl") && lines.Scan(); {
		printed += lines.Text() + "\n"
	}
	address := regexp.MustCompile(`https://\S+#link=\w+`).FindString(printed)
	if address == "" {
		t.Fatalf("the demo printed no link:\n%s", printed)
	}

	v := visit{Browser: chromium.Start(t, testenv.Must(filepath.Glob(temporary + "/*/certificates/*.0"))[0], nil), t: t}
	v.Open(address)
	v.See(site("partner", "cluster"), "healthy", "of 12")
	v.See(site("desk"), "guard")
	v.Until(`() => document.querySelector('[data-key="Jobs running"] b').innerText >= 5`)
	<-time.After(*demoFor)
	v.look("demo-overview")
	for _, page := range [][]string{{"Reservations", "backbone", "carol", "dave"}, {"Usage", "alice", "bob"}, {"Jobs", "carol", "dave", "running"}} {
		v.Click(page[0])
		v.See("main", page[1:]...)
		v.look("demo-" + strings.ToLower(page[0]))
	}
	v.Paste("#search", "ocean-model-001")
	v.Until(`() => document.querySelectorAll('tbody tr').length === 1`)
	v.Click("ocean-model-001")
	v.See(card("Description"), "step")
	v.look("demo-job")
}
