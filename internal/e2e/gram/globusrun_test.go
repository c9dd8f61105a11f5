package gram_test

import (
	"bufio"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"gridgate/certs"
	"gridgate/federation/job"
	"gridgate/internal/e2e/rig"
	"gridgate/internal/testenv"
)

func TestPingVersionAndTLS12(t *testing.T) {
	s := startForGlobus(t)
	for flag, want := range map[string]string{"-a": "Authentication test successful", "-j": "gridgate"} {
		s.expectExit(s.Run(s.Alice, "globusrun", flag, "-r", s.Gatekeeper), 0, want)
	}
	s.expectOutput("hi\n", "env", "GLOBUS_GSSAPI_MAX_TLS_PROTOCOL=TLS1_2_VERSION", "globus-job-run", s.Gatekeeper, "/bin/echo", "hi")
}

func TestJobRunsWhereItsCertificateAndServiceSay(t *testing.T) {
	s := startForGlobus(t)
	if got := s.Run(s.Bob, "globus-job-run", s.Gatekeeper, "/usr/bin/printenv", "SITE"); got != (rig.Result{Stdout: "west\n"}) {
		t.Errorf("Bob's job gave %+v", got)
	}
	// It is the same job over BES.
	s.expectExit(s.Run(s.Bob, rig.Gridgate, "status", s.URL, string(s.Jobs()[0].ID)), 0, string(job.Finished))
	for _, c := range []struct{ service, queue, want string }{
		{"/jobmanager-east", "", "east"}, {"/jobmanager-east", "default", "east"}, {"/jobmanager-fork", "east", "east"},
		{"/jobmanager", "east", "east"}, {"/jobmanager-fork", "default", "west"},
	} {
		s.expectOutput(c.want+"\n", "globusrun", "-o", "-r", s.Gatekeeper+c.service, `&(executable=/usr/bin/printenv)(arguments=SITE)(queue="`+c.queue+`")`)
	}
}

func TestArgumentsAndVariablesArriveByteForByte(t *testing.T) {
	s := startForGlobus(t)
	texts := []string{"a b", "it's", `"q"`, "$HOME", "a\nb", "%s", "-n", "", `back\slash`, "(é)"}
	var arguments, environment, script string
	for i, text := range texts {
		name, quoted := string(rune('A'+i)), `"`+strings.ReplaceAll(text, `"`, `""`)+`"`
		arguments, environment, script = arguments+" "+quoted, environment+"("+name+" "+quoted+")", script+` "${`+name+`?}"`
	}
	s.expectOutput(strings.Repeat(strings.Join(texts, "|")+"|", 2), "globusrun", "-o", "-r", s.Gatekeeper,
		`&(executable=/bin/sh)(arguments=-c 'printf "%s|" "$@"`+script+`' sh`+arguments+")(environment="+environment+")")
}

func TestGlobussOwnCases(t *testing.T) {
	files := testenv.Must(filepath.Glob(testenv.Shared(t, "data/rsl") + "/s*.rsl"))
	s := startForGlobus(t)
	if len(files) == 0 {
		t.Fatal("there are no cases")
	}
	for _, file := range files {
		base := strings.TrimSuffix(file, ".rsl")
		stdout, _ := os.ReadFile(base + ".out") // an empty one is left out
		stderr, _ := os.ReadFile(base + ".err")
		sink := filepath.Join(s.Shared(), filepath.Base(base))
		rsl := strings.Replace(string(testenv.Must(os.ReadFile(file))), "&", "&(rsl_substitution=(TEST_STDOUT "+sink+".out)(TEST_STDERR "+sink+".err))", 1)
		if got := s.Run(s.Alice, "globusrun", "-s", "-r", s.Gatekeeper, rsl); got != (rig.Result{Stdout: string(stdout), Stderr: string(stderr)}) {
			t.Errorf("%s gave %+v; want %q and %q", filepath.Base(file), got, stdout, stderr)
		}
		if strings.Contains(base, "stdio") {
			s.expectFile(sink+".out.001", "stdout\n")
			s.expectFile(sink+".err.001", "stderr\n")
		}
	}
}

func TestFilesMoveOverGASS(t *testing.T) {
	s := startForGlobus(t)
	large := strings.Repeat("0123456789abcde\n", 200_000)
	script, dir := s.write("script", "#!/bin/sh\ncat - large empty >result; : >none; echo done >&2\n"), s.Shared()
	s.write("in put", "first\n")
	s.write("large", large)
	s.write("empty", "")
	got := s.Run(s.Alice, "globusrun", "-w", "-r", s.Gatekeeper, "&(rsl_substitution=(G $(GLOBUSRUN_GASS_URL)"+dir+"))"+
		`(executable=$(G)/script)(stdin=$(G)#"/in put")(scratch_dir=.)(directory=$(SCRATCH_DIRECTORY))`+
		"(file_stage_in=($(G)/large large)($(G)/empty empty))(file_stage_out=(result $(G)/result)(none $(G)/none))")
	if got != (rig.Result{Stderr: "done\n"}) {
		t.Errorf("got %+v", got)
	}
	s.expectFile(dir+"/result", "first\n"+large)
	s.expectFile(dir+"/none", "")

	s.write("script", "#!/bin/sh\necho \"$1\"\n")
	s.expectOutput("staged\n", "globus-job-run", s.Gatekeeper, "-s", script, "staged")
	// A batch globusrun must stay until its files are fetched.
	contact := s.output("globusrun", "-q", "-b", "-s", "-r", s.Gatekeeper, "&(executable=$(GLOBUSRUN_GASS_URL)"+script+")")
	s.Await(idOf(contact), job.Finished)
}

// startPrinting starts a program, and returns once it has printed a first line. rest waits for its end.
func (s *site) startPrinting(first, program string, args ...string) (rest func() string) {
	s.t.Helper()
	cmd := s.Command(s.Alice, program, args...)
	stdout := bufio.NewReader(testenv.Must(cmd.StdoutPipe()))
	s.must(cmd.Start())
	if line, err := stdout.ReadString('\n'); line != first {
		s.t.Fatalf("%s printed %q, %v; want %q", program, line, err, first)
	}
	return func() string {
		text, _ := io.ReadAll(stdout) // Wait reports what went wrong
		s.must(cmd.Wait())
		return string(text)
	}
}

func TestOutputIsLiveAndOutlastsAKill(t *testing.T) {
	s := startForGlobus(t)
	wait, open := s.gate()
	rest := s.startPrinting("early\n", "globusrun", "-o", "-r", s.Gatekeeper, shell("echo early; "+wait+"; echo late"))
	s.Restart()
	open()
	// A piece that was printed just before the kill may be printed again.
	if got := strings.TrimPrefix(rest(), "early\n"); got != "late\n" {
		t.Errorf("after the restart came %q", got)
	}
}

func TestBatchStatusRenewAndKill(t *testing.T) {
	s := startForGlobus(t)
	wait, open := s.gate()
	copied := filepath.Join(s.Shared(), "proxy")
	script := `echo "$GLOBUS_GRAM_JOB_CONTACT" >` + copied + `.contact; ` + wait + `; install -m 644 "$X509_USER_PROXY" ` + copied
	renewed := strings.TrimSpace(s.output("globusrun", "-q", "-b", "-r", s.Gatekeeper, shell(script)))
	killed := strings.TrimSpace(s.output("globusrun", "-q", "-b", "-r", s.Gatekeeper, sleeper))
	s.Await(idOf(renewed), job.Running)
	s.Await(idOf(killed), job.Running)

	// A client that ignores the identity at the contact's end expects to meet itself.
	s.expectOutput("ACTIVE\n", "globusrun", "-status", strings.TrimSuffix(killed, ":host@localhost"))
	s.Restart()
	s.expectOutput("ACTIVE\n", "globusrun", "-status", killed)
	s.output("globusrun", "-k", killed)
	s.expectExit(s.Run(s.Alice, "globusrun", "-status", killed), 0, "FAILED")
	s.Await(idOf(killed), job.Cancelled)

	fresh := *s.Alice
	fresh.ProxyFile += ".fresh"
	s.output("grid-proxy-init", "-q", "-cert", fresh.CertFile, "-key", fresh.KeyFile, "-out", fresh.ProxyFile)
	s.expectExit(s.Run(&fresh, "globusrun", "-y", renewed), 0, "")
	open()
	s.Await(idOf(renewed), job.Finished)
	s.expectExit(s.Run(s.Alice, "globusrun", "-status", renewed), 0, "DONE")
	s.expectFile(copied+".contact", renewed+"\n")
	seen, issuer := testenv.Must(certs.LoadCredential(copied, copied)), testenv.Must(certs.LoadCredential(fresh.ProxyFile, fresh.ProxyFile))
	if !seen.Chain[1].Equal(issuer.Chain[0]) {
		t.Error("the job does not see the renewed proxy")
	}
}

func TestGlobusrunCommitsAndRestarts(t *testing.T) {
	s := startForGlobus(t)
	s.expectOutput("hi\n", "globusrun", "-o", "-r", s.Gatekeeper, "&(executable=/bin/echo)(arguments=hi)(two_phase=60)")
	s.expectOutput("u\n", "globusrun", "-o", "-r", s.Gatekeeper, shell(`cat "$GLOBUS_REMOTE_IO_URL"`)+"(remote_io_url=u)")

	wait, open := s.gate()
	contact := s.submit(shell("echo early; "+wait+"; echo late")+"(stdout=$(GLOBUS_CACHED_STDOUT))", nil)
	restart := []string{"-o", "-r", s.Gatekeeper, "&(restart=" + contact + ")"}
	rest := s.startPrinting("early\n", "globusrun", restart...)
	open()
	if got := rest(); got != "late\n" {
		t.Errorf("the restarted job went on to print %q", got)
	}
	s.expectOutput("early\nlate\n", "globusrun", restart...)
}
