// Package sshd runs a real OpenSSH server on loopback for a test.
//
// The test holds the port, and starts sshd for each connection as inetd does, so it can count and cut them.
// Under root, each has a mount namespace in which testenv.Account has a shell, a home and a password.
package sshd

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"syscall"
	"testing"

	"gridgate/internal/sshconn"
	"gridgate/internal/testenv"
)

// Server is a running sshd.
type Server struct {
	// Address is host:port. User is the one login, and Dir an empty folder that it can write.
	Address, User, Dir string
	// KeyFile is the login's private key. Password is empty without root, where sshd cannot check one.
	KeyFile, Password string
	// HostKey is the server's public key, and KnownHosts a file that lists it.
	HostKey, KnownHosts string

	command []string
	serving sync.WaitGroup

	mu       sync.Mutex
	open     map[*net.TCPConn]*os.Process
	accepted int
	down     bool
}

// Start runs a server until the test ends. Each setting is a line of sshd_config, such as "MaxSessions 2".
func Start(t testing.TB, settings ...string) *Server {
	t.Helper()
	program, dir := testenv.Program(t, "sshd", "openssh-server"), testenv.Dir(t)
	if os.Geteuid() != 0 && !hasLoginShell(testenv.Account()) {
		t.Skip("sshd needs root, or an account with a login shell")
	}
	listener := testenv.Must(net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)}))
	s := &Server{
		Address: listener.Addr().String(), User: testenv.Account(), Dir: testenv.OpenDir(t, dir, "home"),
		open: map[*net.TCPConn]*os.Process{},
	}
	log := filepath.Join(dir, "log")
	s.command = []string{program, "-i", "-f", s.configure(t, dir, settings), "-E", log}
	if os.Geteuid() == 0 {
		s.command = append(s.lendAccount(t, dir), s.command...)
	}
	s.serving.Go(func() {
		for {
			conn, err := listener.AcceptTCP()
			if err != nil {
				return
			}
			s.serve(t, conn)
		}
	})
	t.Cleanup(func() {
		listener.Close()
		s.SetDown(true)
		s.serving.Wait()
		if text, _ := os.ReadFile(log); t.Failed() {
			t.Logf("sshd's log ends:\n%s", text[max(0, len(text)-2000):])
		}
	})
	return s
}

// Login is how to log in with the key.
func (s *Server) Login() sshconn.Options {
	return sshconn.Options{Address: s.Address, User: s.User, KeyFile: s.KeyFile, KnownHosts: s.KnownHosts}
}

// Connections counts those that were served so far.
func (s *Server) Connections() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.accepted
}

// SetDown cuts every connection and drops new ones, or ends that. Commands run on, as after a lost link.
func (s *Server) SetDown(down bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.down = down; !down {
		return
	}
	for conn, process := range s.open {
		// Each fails only if the connection is over.
		_, _, _ = conn.CloseWrite(), conn.CloseRead(), process.Kill()
	}
}

func (s *Server) serve(t testing.TB, conn *net.TCPConn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.down {
		conn.Close()
		return
	}
	socket := testenv.Must(conn.File())
	defer socket.Close()
	daemon := exec.Command(s.command[0], s.command[1:]...)
	daemon.Stdin, daemon.Stdout, daemon.Env = socket, socket, []string{"PATH=/usr/bin:/bin"}
	daemon.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if os.Geteuid() == 0 {
		daemon.SysProcAttr.Unshareflags = syscall.CLONE_NEWNS
	}
	if err := daemon.Start(); err != nil {
		conn.Close()
		t.Errorf("starting sshd: %v", err)
		return
	}
	s.accepted++
	s.open[conn] = daemon.Process
	s.serving.Go(func() {
		_ = daemon.Wait() // it exits 255 whenever a client hangs up
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.open, conn)
		conn.Close()
	})
}
