// Package slapd runs OpenLDAP on loopback for a test, with the GLUE schemas, as a BDII is.
package slapd

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"gridgate/internal/testenv"
)

// database takes the suffix and the folder. Anybody may write, so that a test can change what is published.
const database = `database mdb
suffix %s
directory %s
dbnosync
index objectClass eq
access to * by * write
`

// Server is a slapd that holds o=grid and o=glue.
type Server struct {
	// URL is ldap://127.0.0.1:PORT.
	URL string

	t      testing.TB
	config string
	daemon *exec.Cmd
}

// Start runs a server with the entries of an LDIF text, until the test ends. It checks them against the schemas.
func Start(t testing.TB, port int, ldif string) *Server {
	t.Helper()
	testenv.Program(t, "slapd", "slapd")
	dir, config := t.TempDir(), "moduleload back_mdb\nallow update_anon\nloglevel 0\n"
	for _, name := range []string{"core", "Glue-CORE", "Glue-MDS", "Glue-CE", "GLUE20"} {
		file := "/etc/ldap/schema/" + name + ".schema"
		if _, err := os.Stat(file); err != nil {
			testenv.Missing(t, file, "glue-schema")
		}
		config += "include " + file + "\n"
	}
	for _, suffix := range []string{"o=grid", "o=glue"} {
		config += fmt.Sprintf(database, suffix, t.TempDir())
	}
	s := &Server{URL: fmt.Sprint("ldap://127.0.0.1:", port), t: t, config: filepath.Join(dir, "slapd.conf")}
	testenv.Check(t, os.WriteFile(s.config, []byte(config), 0o600))
	t.Cleanup(s.Stop)
	s.Restart()
	s.Change(ldif)
	return s
}

// Restart starts the server with the entries that it had.
func (s *Server) Restart() {
	s.t.Helper()
	s.Stop()
	s.daemon = exec.Command(testenv.Program(s.t, "slapd", "slapd"), "-d", "0", "-f", s.config, "-h", s.URL)
	testenv.Check(s.t, s.daemon.Start())
	ticks := time.Tick(10 * time.Millisecond)
	for deadline := time.Now().Add(testenv.Patience); ; <-ticks {
		conn, err := net.Dial("tcp", strings.TrimPrefix(s.URL, "ldap://"))
		if err == nil {
			conn.Close()
			return
		}
		if time.Now().After(deadline) {
			s.t.Fatalf("slapd did not start: %v", err)
		}
	}
}

// Stop ends the server, if it runs.
func (s *Server) Stop() {
	if s.daemon != nil && s.daemon.Process != nil {
		_ = s.daemon.Process.Kill() // it may have ended
		_ = s.daemon.Wait()
	}
	s.daemon = nil
}

// Change applies an LDIF text, in which a record with no changetype is added.
func (s *Server) Change(ldif string) {
	s.t.Helper()
	add := exec.Command(testenv.Program(s.t, "ldapadd", "ldap-utils"), "-x", "-H", s.URL)
	add.Stdin = strings.NewReader(ldif)
	if output, err := add.CombinedOutput(); err != nil {
		s.t.Fatalf("ldapadd: %v\n%s", err, output)
	}
}
