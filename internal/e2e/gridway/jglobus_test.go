package gridway_test

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"gridgate/federation/job"
	"gridgate/internal/config"
	"gridgate/internal/e2e/rig"
	"gridgate/internal/testenv"
)

func TestJGlobusFollowsAJobAtItsUsersPortAcrossAKill(t *testing.T) {
	t.Parallel()
	needNamespaces(t)
	testenv.Program(t, "javac", "default-jdk-headless")
	if _, err := os.Stat("/usr/share/java/jglobus-gram.jar"); err != nil {
		testenv.Missing(t, "jglobus", "libjglobus-gram-java")
	}
	var jars []string
	for jar := range strings.FieldsSeq("jglobus-gram jglobus-gss jglobus-jsse jglobus-ssl-proxies bcprov commons-logging commons-codec commons-io commons-lang3") {
		jars = append(jars, "/usr/share/java/"+jar+".jar")
	}
	port := rig.FreePort(t)
	g := rig.Start(t, func(c *config.Config) { c.Listen.GRAMUserPorts = fmt.Sprintf("%d-%[1]d", port) })
	gate := testenv.NewGate(t, g.Shared(), "gate")
	java := g.Command(g.Alice, "java", "-XX:TieredStopAtLevel=1", "-cp", strings.Join(jars, ":"), "-DX509_CERT_DIR="+g.CA.TrustDir, "-Dorg.globus.ip=127.0.0.1",
		testenv.Must(filepath.Abs("testdata/Life.java")), g.Gatekeeper+"/jobmanager",
		fmt.Sprintf(`&(executable=/bin/sh)(arguments=-c "%s; echo ran >%s/out; exit 3")`, gate.Wait(), g.Shared()), g.Alice.ProxyFile, g.Bob.ProxyFile)
	java.Stderr = t.Output()
	in, out := testenv.Must(java.StdinPipe()), bufio.NewScanner(testenv.Must(java.StdoutPipe()))
	testenv.Check(t, java.Start())
	t.Cleanup(func() { _ = java.Wait() }) // its lines judge it
	next := func() string {
		out.Scan()
		return out.Text()
	}
	contact := next()
	wantIn(t, contact, "https://")
	id := g.Jobs()[0].ID
	testenv.WantEqual(t, contact, fmt.Sprintf("https://localhost:%d/%s/", port, id))
	g.Await(id, job.Running)
	gate.Reached()
	g.Restart()
	testenv.Must(io.WriteString(in, "\n"))
	testenv.WantEqual(t, next(), "ACTIVE")
	gate.Open()
	testenv.WantEqual(t, next(), "DONE 3")
	testenv.WantEqual(t, read(t, g.Shared(), "out"), "ran\n")
	testenv.WantEqual(t, next(), fmt.Sprint("FAILED ", port))
	testenv.WantEqual(t, next(), "refused")
	g.Until("the reason", func() bool { return strings.Contains(g.Log(), "listen.gram_user_ports") })
}
