// Package gridftp runs Globus's GridFTP server on loopback for a test.
package gridftp

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"sync"
	"syscall"
	"testing"

	"gridgate/internal/pki"
	"gridgate/internal/testenv"
)

// Server is a running GridFTP server.
type Server struct {
	// URL is gsiftp://localhost:PORT. Dir is an empty folder that its logins can write, and their home.
	URL, Dir string
}

// Start runs a server until the test ends. It trusts the CA, and maps the DNs to testenv.Account.
func Start(t testing.TB, ca *pki.CA, host *pki.Entity, dns ...string) *Server {
	t.Helper()
	return StartIn(t, testenv.OpenDir(t, testenv.Dir(t), "home"), ca, host, dns...)
}

// StartIn is Start with a home that exists already.
func StartIn(t testing.TB, home string, ca *pki.CA, host *pki.Entity, dns ...string) *Server {
	t.Helper()
	program, dir := testenv.Program(t, "globus-gridftp-server", "globus-gridftp-server-progs"), testenv.Dir(t)
	listener := testenv.Must(net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)}))
	s := &Server{URL: fmt.Sprint("gsiftp://localhost:", listener.Addr().(*net.TCPAddr).Port), Dir: home}
	env, account := Globus(t, dir, ca, host, dns)
	// The test holds the port and starts a server for each connection, as inetd does.
	var serving sync.WaitGroup
	serving.Go(func() {
		for {
			conn, err := listener.AcceptTCP()
			if err != nil {
				return
			}
			socket := testenv.Must(conn.File())
			conn.Close()
			daemon := exec.CommandContext(t.Context(), program, "-i", "-c", os.DevNull, "-data-interface", "127.0.0.1",
				"-disable-usage-stats", "-home-dir", s.Dir, "-l", os.DevNull)
			daemon.Stdin, daemon.Stdout, daemon.Env, daemon.Dir = socket, socket, env, s.Dir
			daemon.SysProcAttr = &syscall.SysProcAttr{Credential: account}
			if err := daemon.Start(); err == nil {
				serving.Go(func() { _ = daemon.Wait() }) // its client judges it
			} else if t.Context().Err() == nil {
				t.Errorf("starting the GridFTP server: %v", err)
			}
			socket.Close()
		}
	})
	t.Cleanup(func() {
		listener.Close()
		serving.Wait()
	})
	return s
}

// Globus writes under dir what any Globus daemon needs to trust a CA and map DNs to testenv.Account. It returns
// the daemon's environment and, under root, the account to start it as.
func Globus(t testing.TB, dir string, ca *pki.CA, host *pki.Entity, dns []string) (env []string, account *syscall.Credential) {
	t.Helper()
	owner := testenv.Must(user.Lookup(testenv.Account()))
	uid, gid := testenv.Must(strconv.Atoi(owner.Uid)), testenv.Must(strconv.Atoi(owner.Gid))
	if os.Geteuid() == 0 {
		account = &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
	}
	var gridmap []byte
	for _, dn := range dns {
		gridmap = fmt.Appendf(gridmap, "%q %s\n", dn, owner.Username)
	}
	trusted := filepath.Join(dir, "certificates")
	testenv.Check(t, os.CopyFS(trusted, os.DirFS(ca.TrustDir)))
	env = []string{
		"PATH=/usr/sbin:/usr/bin:/sbin:/bin", "HOME=" + filepath.Join(dir, "home"), "LOGNAME=" + owner.Username, "USER=" + owner.Username,
		"GLOBUS_HOSTNAME=localhost", "GLOBUS_USAGE_OPTOUT=1", "X509_CERT_DIR=" + trusted,
	}
	for name, text := range map[string][]byte{
		"GRIDMAP": gridmap, "X509_USER_CERT": testenv.Must(os.ReadFile(host.CertFile)), "X509_USER_KEY": testenv.Must(os.ReadFile(host.KeyFile)),
	} {
		file := filepath.Join(dir, name)
		testenv.Check(t, os.WriteFile(file, text, 0o600))
		if account != nil {
			testenv.Check(t, os.Chown(file, uid, gid))
		}
		env = append(env, name+"="+file)
	}
	return env, account
}
