package core_test

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"gridgate/certs"
	"gridgate/federation/job"
	"gridgate/internal/config"
	"gridgate/internal/e2e/rig"
	"gridgate/internal/testenv"
)

func TestAdminVerbs(t *testing.T) {
	g := start(t)
	admin := func(args ...string) rig.Result {
		return g.Run(nil, rig.Gridgate, append([]string{"admin", "-c", g.ConfigFile}, args...)...)
	}
	var ids []job.ID
	for _, queue := range []string{"east", "west", "west"} {
		spec := sleeper
		spec.Name, spec.Queues = "two\nlines", []string{queue}
		ids = append(ids, g.Await(g.Submit(spec), job.Running).ID)
	}
	var listed []job.Summary
	if err := json.Unmarshal([]byte(admin("jobs", "--backend", "west", "--json").Stdout), &listed); err != nil || len(listed) != 2 || listed[0].ID != ids[1] {
		t.Errorf("jobs on west = %+v (%v)", listed, err)
	}
	expect(t, admin("jobs"), 0, string(ids[0]), `"two\nlines"`)
	expect(t, admin("job", string(ids[0])), 0, g.Alice.DN, "/bin/sleep", "staging-in")
	expect(t, admin("backends"), 0, "east  fork  healthy  10     9", "29 of 32 slots free")
	expect(t, admin("whois", g.Bob.DN), 0, "on west, by rule 2")
	expect(t, admin("whois", g.Stranger.DN), 1, "is not mapped")

	expect(t, admin("cancel"), 2, "--owner or --backend")
	expect(t, admin("cancel", "--backend", "west"), 0, string(ids[1]), string(ids[2]))
	if got := g.Await(ids[1], job.Cancelled); got.Code != job.SystemCancelled || g.Job(ids[0]).State != job.Running {
		t.Errorf("the cancelled job is %+v", got.Summary)
	}
	expect(t, admin("cancel", "absent", string(ids[0])), 1, `there is no job "absent"`, string(ids[0]))
	g.Await(ids[0], job.Cancelled)
	expect(t, admin("bakends"), 2, "did you mean backends?")
	g.Stop()
	expect(t, admin("jobs"), 1, "no gateway answers")
}

func TestCheckReportsEveryFault(t *testing.T) {
	t.Parallel()
	g := rig.New(t)
	expect(t, g.Run(nil, rig.Gridgate, "check", "-c", g.ConfigFile), 0, "west (fork) has 22 slots", "warning", "can read")

	g = rig.New(t, func(c *config.Config) {
		c.Hostname, c.User, c.Identity.Gridmap = "gate.example.org", "no-such-service", "grid-mapfile"
		c.Backends[0].MPILauncher = config.Words{"/absent/mpirun"}
		c.Identity.Rules = append(c.Identity.Rules, certs.Rule{DN: "/CN=x", Account: "root"})
	})
	err := errors.Join(os.WriteFile(filepath.Join(g.Dir, "grid-mapfile"), []byte("\"/CN=open quote\n"), 0o644), os.Chmod(g.Dir+"/hostkey.pem", 0o644))
	if err != nil {
		t.Fatal(err)
	}
	want := []string{"gate.example.org", "no-such-service", "/absent/mpirun", "line 1", "can read the host key"}
	if os.Geteuid() == 0 {
		want = append(want, "its uid is 0")
	}
	expect(t, g.Run(nil, rig.Gridgate, "check", "-c", g.ConfigFile), 1, want...)
	if _, err := os.Stat(g.Config.DataDir); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("check made data_dir: %v", err)
	}
}

// background starts a command, and returns its output up to the line that holds marker.
func background(t *testing.T, cmd *exec.Cmd, marker string) (printed string, stop func()) {
	t.Helper()
	pipe := testenv.Must(cmd.StdoutPipe())
	cmd.Stderr = cmd.Stdout
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	for lines := bufio.NewScanner(pipe); !strings.Contains(printed, marker); printed += lines.Text() + "\n" {
		if !lines.Scan() {
			t.Fatalf("%v ended early:\n%s", cmd.Args, printed)
		}
	}
	return printed, func() {
		err := cmd.Process.Signal(syscall.SIGINT)
		rest := testenv.Must(io.ReadAll(pipe))
		if err := errors.Join(err, cmd.Wait()); err != nil {
			t.Errorf("%v: %v\n%s", cmd.Args, err, rest)
		}
	}
}

// follow runs the printed line that starts with program, after the printed export line, as a user would.
func follow(t *testing.T, g *rig.Gateway, printed, program string) rig.Result {
	t.Helper()
	script := fmt.Sprintf(`gridgate() { (exec -a gridgate %q "$@"); }`+"\n", testenv.Must(os.Executable()))
	for line := range strings.Lines(printed) {
		if strings.HasPrefix(line, "  export ") || strings.HasPrefix(line, "  "+program) {
			script += line
		}
	}
	return g.Run(nil, "bash", "-c", script)
}

func TestInitWritesAGatewayThatWorks(t *testing.T) {
	t.Parallel()
	g := rig.New(t)
	dir := filepath.Join(g.Dir, "a new site")
	printed := g.Run(nil, rig.Gridgate, "init", dir).Stdout
	expect(t, g.Run(nil, rig.Gridgate, "init", dir), 1, "init replaces nothing")
	file := filepath.Join(dir, "gridgate.yaml")

	port := func() string { return fmt.Sprint(":", rig.FreePort(t)) }
	moved := strings.NewReplacer(":8443", port(), ":2119", port(), ":2170", port(), ":9119", port())
	text := moved.Replace(string(testenv.Must(os.ReadFile(file)))) + "limits: {min_free_disk: 0}\n"
	if err := os.WriteFile(file, []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
	expect(t, g.Run(nil, rig.Gridgate, "check", "-c", file), 0, "here (fork)")
	_, stop := background(t, g.Command(nil, rig.Gridgate, "serve", "-c", file), "gateway ready")
	defer stop()
	expect(t, follow(t, g, moved.Replace(printed), "gridgate run"), 0, "hello\n")
}

func TestTheDemoAndTheLinesThatItPrints(t *testing.T) {
	testenv.Program(t, "globus-job-run", "globus-gram-client-tools")
	t.Parallel()
	g := rig.New(t)
	demo := g.Command(nil, rig.Gridgate, "demo", "--keep")
	temporary := testenv.OpenDir(t, g.Dir, "tmp")
	demo.Env = append(demo.Env, "TMPDIR="+temporary)
	printed, stop := background(t, demo, "?wsdl")
	expect(t, rig.Result{Stdout: printed}, 0, "28 of 32", "26 of 32", "hello from east", "hello from west")
	expect(t, follow(t, g, printed, "globus-job-run"), 0, "hello from east")
	expect(t, follow(t, g, printed, "gridgate run"), 0, "hello from east")
	expect(t, follow(t, g, printed, "gridgate admin"), 0, "finished")
	stop()
	if left := testenv.Must(os.ReadDir(temporary)); len(left) > 0 {
		t.Errorf("the demo left %v", left)
	}
}
