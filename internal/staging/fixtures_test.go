package staging

import (
	"bufio"
	"io"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"gridgate/certs"
	"gridgate/federation"
	"gridgate/federation/job"
	"gridgate/internal/outbound"
	"gridgate/internal/pki"
	"gridgate/internal/runas"
	"gridgate/internal/testenv"
)

// The credentials that all the tests share.
var (
	ca         *pki.CA
	host       *pki.Entity
	alice, bob *pki.User
)

func TestMain(m *testing.M) {
	dir := testenv.Must(os.MkdirTemp("", "gg"))
	defer os.RemoveAll(dir)
	ca = testenv.Must(pki.New(dir))
	host, alice, bob = testenv.Must(ca.Host("localhost", "127.0.0.1")), testenv.Must(ca.User("alice")), testenv.Must(ca.User("bob"))
	m.Run()
}

// large is past every buffer and threshold, and no two parts of it are alike.
var large = sync.OnceValue(func() string {
	var text strings.Builder
	for i := 0; text.Len() < 5<<20; i++ {
		text.WriteString(time.Duration(i).String() + "\r\n\x00")
	}
	return text.String()
})

var loopback = netip.MustParsePrefix("127.0.0.1/32")

// bench is a Stager and one job of alice's. Of all addresses, it may reach only 127.0.0.1.
type bench struct {
	*Stager
	t testing.TB
	w *federation.Workspace
	// root is the one local root, which holds session_dir too.
	root string
}

func newBench(t testing.TB) *bench {
	root := testenv.Dir(t)
	testenv.Check(t, os.Chmod(root, 0o777))
	runner := testenv.Must(runas.Start(runas.Options{SessionDir: filepath.Join(root, "sessions"), AllowSameAccount: true}))
	t.Cleanup(runner.Close)
	account := testenv.Must(runner.As(t.Context(), testenv.Account()))
	account.Home = ""
	session := filepath.Join(account.Sessions, "job")
	b := &bench{t: t, root: root, w: &federation.Workspace{
		Job: &job.Job{ID: "job"}, Account: account, Session: session, Home: session, Directory: session, Credential: alice.Proxy,
	}}
	b.allow(loopback)
	testenv.Check(t, b.Prepare(t.Context(), b.w))
	return b
}

func (b *bench) allow(prefixes ...netip.Prefix) {
	b.Stager = New(Options{
		Outbound: outbound.NewPolicy(prefixes, nil), Trust: testenv.Must(certs.OpenTrust(ca.TrustDir, nil)),
		LocalRoots: []string{b.root}, Retries: 2,
	})
	b.firstPause = time.Millisecond
}

// shell runs a script as the job would, and returns what it printed.
func (b *bench) shell(script string) string {
	b.t.Helper()
	output := testenv.Must(b.w.Account.Run(b.t.Context(), runas.Command{
		Path: "/bin/sh", Args: []string{"sh", "-ec", `cd "$0"; ` + script, b.w.Session}, Env: []string{"PATH=/usr/bin:/bin", "ROOT=" + b.root},
	}))
	if output.ExitCode != 0 {
		b.t.Fatalf("%s: %s", script, output.Stderr)
	}
	return strings.TrimSpace(string(output.Stdout))
}

func budgetOf(bytes int64) *atomic.Int64 {
	var budget atomic.Int64
	budget.Store(bytes)
	return &budget
}

func (b *bench) fetch(t job.Transfer) error {
	t.Path = "in"
	return b.Fetch(b.t.Context(), b.w, t, budgetOf(1<<30))
}

func (b *bench) wantFetched(t job.Transfer, want string) {
	b.t.Helper()
	testenv.Check(b.t, b.fetch(t))
	wantFile(b.t, b.w.Resolve("in"), want)
}

// wantNotFetched also checks that nothing is left behind.
func (b *bench) wantNotFetched(t job.Transfer, words string) {
	b.t.Helper()
	before := b.shell("ls -A")
	testenv.WantError(b.t, b.fetch(t), words)
	testenv.WantEqual(b.t, b.shell("ls -A"), before)
}

func (b *bench) setOutput(content string) {
	b.t.Helper()
	testenv.Check(b.t, b.w.Account.WriteFile(b.t.Context(), runas.Path{Root: b.w.Session, Name: "out"}, []byte(content)))
}

func (b *bench) deliver(t job.Transfer, content string) error {
	b.setOutput(content)
	t.Path = "out"
	return b.Deliver(b.t.Context(), b.w, t)
}

// streamPieces sends an output that grows by each piece in turn, and returns the offset after each.
func (b *bench) streamPieces(t job.Transfer, pieces ...string) (offsets []int64) {
	b.t.Helper()
	t.Path = "out"
	var offset int64
	for i := range pieces {
		b.setOutput(strings.Join(pieces[:i+1], ""))
		var err error
		offset, err = b.Stream(b.t.Context(), b.w, t, offset, i == len(pieces)-1)
		testenv.Check(b.t, err)
		offsets = append(offsets, offset)
	}
	return offsets
}

// checkRoundTrips delivers to a URL that stands for a local path, and fetches the file back.
func (b *bench) checkRoundTrips(t job.Transfer, path string) {
	b.t.Helper()
	for _, content := range []string{"", large(), "short"} {
		testenv.Check(b.t, b.deliver(t, content))
		wantFile(b.t, path, content)
		b.wantFetched(t, content)
	}
}

func wantFile(t testing.TB, path, want string) {
	t.Helper()
	if got, err := os.ReadFile(path); err != nil || string(got) != want {
		t.Errorf("%s holds %d bytes, %.40q (%v); want %d, %.40q", path, len(got), got, err, len(want), want)
	}
}

// startServer runs a program until the test ends. It returns the first line that it prints, and the rest.
func startServer(t *testing.T, cmd *exec.Cmd) (string, io.Reader) {
	t.Helper()
	printed := bufio.NewReader(testenv.Must(cmd.StdoutPipe()))
	testenv.Check(t, cmd.Start())
	t.Cleanup(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
	line, err := printed.ReadString('\n')
	testenv.Check(t, err)
	return strings.TrimSpace(line), printed
}
