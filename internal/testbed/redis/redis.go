// Package redis runs Debian's Redis on loopback for a test: one server, or a set that Sentinels watch.
package redis

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	goredis "github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"

	"gridgate/internal/pki"
	"gridgate/internal/testenv"
)

func init() { logging.Disable() }

// Options shape a server. The zero value is one that syncs every write, with no password and no TLS.
type Options struct {
	// Password is asked for by servers and Sentinels alike.
	Password string
	// TLS allows only TLS, with a client's certificate.
	TLS bool
	// Settings are further lines of redis.conf.
	Settings []string
	// Dir holds a lone server's data, if that must be in a certain place.
	Dir string
	// DownAfter is how long Sentinels bear with a silent server. The default is one second.
	DownAfter time.Duration
}

// Access is what a client needs. A field is empty unless Options asked for it.
type Access struct {
	Password, PasswordFile    string
	CAFile, CertFile, KeyFile string
	TLS                       *tls.Config
}

func newAccess(t testing.TB, options Options) Access {
	a, dir := Access{Password: options.Password}, t.TempDir()
	if a.Password != "" {
		a.PasswordFile = filepath.Join(dir, "password")
		testenv.Check(t, os.WriteFile(a.PasswordFile, []byte(a.Password+"\n"), 0o600))
	}
	if options.TLS {
		ca := testenv.Must(pki.ForTests(dir))
		host := testenv.Must(ca.Host("localhost", "127.0.0.1"))
		a.CAFile, a.CertFile, a.KeyFile = ca.CertFile, host.CertFile, host.KeyFile
		a.TLS = &tls.Config{RootCAs: x509.NewCertPool(), Certificates: []tls.Certificate{testenv.Must(tls.LoadX509KeyPair(a.CertFile, a.KeyFile))}}
		a.TLS.RootCAs.AppendCertsFromPEM(testenv.Must(os.ReadFile(a.CAFile)))
	}
	return a
}

func (a *Access) scheme() string {
	if a.TLS != nil {
		return "rediss"
	}
	return "redis"
}

// Server is one Redis or one Sentinel. Only one goroutine at a time may kill, restart or pause it.
type Server struct {
	Access
	// Address is 127.0.0.1:PORT, and URL is for store.url.
	Address, URL string
	// Dir holds its data.
	Dir string

	t           testing.TB
	port        int
	program     string
	config, log string
	daemon      *exec.Cmd
}

// Start runs a server until the test ends.
func Start(t testing.TB, options Options) *Server {
	t.Helper()
	return startServer(t, newAccess(t, options), options)
}

func startServer(t testing.TB, access Access, options Options, more ...string) *Server {
	t.Helper()
	settings := append([]string{"appendonly yes", "appendfsync always", `save ""`, "repl-diskless-sync-delay 0"}, options.Settings...)
	if access.Password != "" {
		settings = append(settings, fmt.Sprintf("masterauth %q", access.Password))
	}
	return start(t, "redis-server", access, options.Dir, append(settings, more...))
}

func start(t testing.TB, program string, access Access, dir string, settings []string) *Server {
	t.Helper()
	home := t.TempDir()
	if dir == "" {
		dir = t.TempDir()
	}
	s := &Server{
		Access: access, Dir: dir, t: t, port: testenv.FreePort(t), program: testenv.Program(t, program, program),
		config: filepath.Join(home, "redis.conf"), log: filepath.Join(home, "log"),
	}
	s.Address = fmt.Sprint("127.0.0.1:", s.port)
	s.URL = access.scheme() + "://" + s.Address
	lines := []string{"bind 127.0.0.1", fmt.Sprintf("dir %q", dir), fmt.Sprintf("logfile %q", s.log)}
	if access.TLS == nil {
		lines = append(lines, fmt.Sprint("port ", s.port))
	} else {
		lines = append(lines, "port 0", fmt.Sprint("tls-port ", s.port), "tls-replication yes", fmt.Sprintf("tls-ca-cert-file %q", access.CAFile),
			fmt.Sprintf("tls-cert-file %q", access.CertFile), fmt.Sprintf("tls-key-file %q", access.KeyFile))
	}
	if access.Password != "" {
		lines = append(lines, fmt.Sprintf("requirepass %q", access.Password))
	}
	testenv.Check(t, os.WriteFile(s.config, []byte(strings.Join(append(lines, settings...), "\n")+"\n"), 0o600))
	t.Cleanup(s.Kill)
	s.Restart()
	return s
}

// Kill ends the server at once, if it runs.
func (s *Server) Kill() {
	if s.daemon != nil {
		_ = syscall.Kill(-s.daemon.Process.Pid, syscall.SIGKILL) // with any child that is writing its files; it may have ended
		_ = s.daemon.Wait()
		s.daemon = nil
	}
}

// Restart kills the server if it runs, starts it on the data that it had, and waits until it answers.
func (s *Server) Restart() {
	s.t.Helper()
	s.Kill()
	daemon := exec.Command(s.program, s.config)
	daemon.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	testenv.Check(s.t, daemon.Start())
	s.daemon = daemon
	until(s.t, func() error {
		if err := s.Do("ping").Err(); err != nil {
			log, _ := os.ReadFile(s.log) // it may have written none
			return fmt.Errorf("%s did not start: %w\n%s", s.program, err, log)
		}
		return nil
	})
}

// Pause freezes the server, with its connections open.
func (s *Server) Pause() { testenv.Check(s.t, s.daemon.Process.Signal(syscall.SIGSTOP)) }

// Resume lets a paused server go on.
func (s *Server) Resume() { testenv.Check(s.t, s.daemon.Process.Signal(syscall.SIGCONT)) }

// Do runs a command on a connection of its own.
func (s *Server) Do(words ...any) *goredis.Cmd {
	const timeout = 2 * time.Second
	client := goredis.NewClient(&goredis.Options{
		Addr: s.Address, Password: s.Password, TLSConfig: s.TLS, Protocol: 2, DisableIdentity: true,
		MaxRetries: -1, DialerRetries: 1, DialTimeout: timeout, ReadTimeout: timeout,
	})
	defer client.Close()
	return client.Do(context.Background(), words...)
}

// Info gives the fields of INFO, or none if the server does not answer.
func (s *Server) Info() map[string]string {
	text, _ := s.Do("info", "all").Text()
	fields := map[string]string{}
	for line := range strings.Lines(text) {
		if name, value, ok := strings.Cut(strings.TrimSpace(line), ":"); ok {
			fields[name] = value
		}
	}
	return fields
}

// until asks again and again, since Redis raises no event for what tests wait on.
func until(t testing.TB, try func() error) {
	t.Helper()
	ticks := time.Tick(20 * time.Millisecond)
	for deadline := time.Now().Add(testenv.Patience); ; <-ticks {
		if err := try(); err == nil {
			return
		} else if time.Now().After(deadline) {
			t.Fatal(err)
		}
	}
}
