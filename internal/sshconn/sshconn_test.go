package sshconn_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cenkalti/backoff/v5"
	"go.uber.org/goleak"

	"gridgate/internal/sshconn"
	"gridgate/internal/testbed/sshd"
	"gridgate/internal/testenv"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func open(t *testing.T, options sshconn.Options) *sshconn.Conn {
	conn := sshconn.New(options)
	t.Cleanup(func() { conn.Close() })
	return conn
}

func awaitLogin(t *testing.T, conn *sshconn.Conn) {
	t.Helper()
	_, err := backoff.Retry(t.Context(), func() (sshconn.Output, error) { return conn.Run(t.Context(), "true", nil) },
		backoff.WithBackOff(backoff.NewConstantBackOff(50*time.Millisecond)), backoff.WithMaxElapsedTime(testenv.Patience))
	testenv.Check(t, err)
}

func TestCommandsAndFilesShareOneConnection(t *testing.T) {
	for _, limit := range []string{"MaxSessions 10", "MaxSessions 2"} {
		t.Run(limit, func(t *testing.T) {
			t.Parallel()
			server := sshd.Start(t, limit)
			conn := open(t, server.Login())
			testenv.Check(t, testenv.Must(conn.SFTP(t.Context())).Mkdir(filepath.Join(server.Dir, "made")))
			var running sync.WaitGroup
			for i := range 30 {
				running.Go(func() {
					got, err := conn.Run(t.Context(), fmt.Sprintf("cat; ls %s >&2; exit %d", server.Dir, i), []byte("in"))
					testenv.WantError(t, err, "")
					testenv.WantEqual(t, got, sshconn.Output{Stdout: []byte("in"), Stderr: []byte("made\n"), ExitCode: i})
				})
			}
			running.Wait()
			testenv.WantEqual(t, server.Connections(), 1)
		})
	}
}

func TestALostLinkIsAnErrorAndIsMadeAgain(t *testing.T) {
	t.Parallel()
	server := sshd.Start(t)
	conn, gate := open(t, server.Login()), testenv.NewGate(t, server.Dir, "gate")
	testenv.Must(conn.SFTP(t.Context()))
	cut := make(chan error)
	go func() {
		_, err := conn.Run(t.Context(), gate.Wait(), nil)
		cut <- err
	}()
	gate.Reached()
	server.SetDown(true)
	testenv.WantError(t, <-cut, "running a command on "+server.Address)
	server.SetDown(false)
	awaitLogin(t, conn)
	testenv.Must(testenv.Must(conn.SFTP(t.Context())).Stat(server.Dir))
}

// muted drops what is written while it is told to, as a dead router does.
type muted struct {
	net.Conn
	on *atomic.Bool
}

func (c muted) Write(data []byte) (int, error) {
	if c.on.Load() {
		return io.Discard.Write(data)
	}
	return c.Conn.Write(data)
}

func TestASilentLinkIsGivenUp(t *testing.T) {
	t.Parallel()
	var silent atomic.Bool
	options := sshd.Start(t).Login()
	options.KeepAlive = 250 * time.Millisecond
	options.Dial = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, network, address)
		return muted{conn, &silent}, err
	}
	conn := open(t, options)
	awaitLogin(t, conn)
	silent.Store(true)
	_, err := conn.Run(t.Context(), "true", nil)
	testenv.WantError(t, err, options.Address)
	silent.Store(false)
	awaitLogin(t, conn)
}

func TestACommandEndsWithItsContext(t *testing.T) {
	t.Parallel()
	server := sshd.Start(t)
	if server.Password == "" {
		t.Skip("sshd passes signals on only under root")
	}
	conn, gate := open(t, server.Login()), testenv.NewGate(t, server.Dir, "gate")
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		gate.Reached()
		cancel()
	}()
	_, err := conn.Run(ctx, gate.Wait(), nil)
	testenv.WantError(t, err, "canceled")
	testenv.WantEqual(t, gate.Deserted(testenv.Patience), true)
}

func TestALoginSaysWhatIsWrong(t *testing.T) {
	t.Parallel()
	server := sshd.Start(t)
	otherFile, otherKey := sshd.NewKey(t)
	file := func(text string) string {
		path := filepath.Join(t.TempDir(), "file")
		testenv.Check(t, os.WriteFile(path, []byte(text), 0o600))
		return path
	}
	_, port, _ := net.SplitHostPort(server.Address)
	type options = sshconn.Options
	for name, c := range map[string]struct {
		change func(*options)
		want   string
	}{
		"pinned key":       {func(o *options) { o.HostKey = server.HostKey }, ""},
		"password":         {func(o *options) { o.KeyFile, o.Password = "", server.Password }, ""},
		"wrong password":   {func(o *options) { o.KeyFile, o.Password = "", "wrong" }, "refused the name or the password"},
		"wrong pinned key": {func(o *options) { o.HostKey = otherKey }, "not the one in host_key"},
		"bad pinned key":   {func(o *options) { o.HostKey = "nonsense" }, "not a public key"},
		"changed host":     {func(o *options) { o.KnownHosts = file("[127.0.0.1]:" + port + " " + otherKey) }, "not the one in line 1 of"},
		"revoked host": {func(o *options) {
			o.KnownHosts = file("@revoked * " + server.HostKey + "\n[127.0.0.1]:" + port + " " + server.HostKey)
		}, "revoked"},
		"unknown host":  {func(o *options) { o.KnownHosts = file("") }, `add the line "[127.0.0.1]:` + port},
		"no trust":      {func(o *options) { o.KnownHosts = "" }, "no host key is known"},
		"wrong key":     {func(o *options) { o.KeyFile = otherFile }, "add the public key to its authorized_keys"},
		"missing key":   {func(o *options) { o.KeyFile = "/no/such/key" }, "able to read the login key"},
		"public as key": {func(o *options) { o.KeyFile = file(otherKey) }, "is not an SSH private key"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if name == "password" && server.Password == "" {
				t.Skip("sshd checks passwords only under root")
			}
			login := server.Login()
			c.change(&login)
			_, err := open(t, login).Run(t.Context(), "true", nil)
			testenv.WantError(t, err, c.want)
			testenv.WantEqual(t, errors.Is(err, sshconn.ErrRefused), c.want != "")
		})
	}
}
