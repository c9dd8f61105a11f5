// Package fedtest runs a federation inside a test, over a real store, real accounts and real staging.
package fedtest

import (
	"context"
	"io"
	"log/slog"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"gridgate/certs"
	"gridgate/federation"
	"gridgate/federation/job"
	"gridgate/internal/files"
	"gridgate/internal/outbound"
	"gridgate/internal/runas"
	"gridgate/internal/secret"
	"gridgate/internal/staging"
	"gridgate/internal/store/bolt"
	"gridgate/internal/testenv"
	"gridgate/internal/usage"
)

// Site is a federation that can be stopped and started again over the same files.
type Site struct {
	*federation.Federation
	// Settings and Options are used by the next Start. Settings.Backends is Start's to set.
	Settings federation.Settings
	Options  federation.Options
	Dir      string
	// Shared can be written by the test and its jobs, and staged to and from.
	Shared string
	// Alice, Bob and Admin all map to the test's account.
	Alice, Bob, Admin certs.Identity

	t     testing.TB
	files *atomic.Pointer[files.Handler]
}

// New prepares a Site, which is stopped when the test ends.
func New(t testing.TB) *Site {
	t.Helper()
	s := &Site{t: t, Dir: testenv.Dir(t)}
	s.Shared = testenv.OpenDir(t, s.Dir, "shared")
	account := testenv.Account()
	s.Alice, s.Bob = certs.Identity{Name: "/CN=alice", Account: account}, certs.Identity{Name: "/CN=bob", Account: account}
	s.Admin = certs.Identity{Name: "/CN=admin", Account: account, Admin: true}

	log := slog.New(slog.DiscardHandler)
	if _, isTest := t.(*testing.T); isTest {
		log = slog.New(slog.NewTextHandler(t.Output(), nil))
	}
	accounts := testenv.Must(runas.Start(runas.Options{SessionDir: filepath.Join(s.Dir, "sessions"), AllowSameAccount: true}))
	t.Cleanup(accounts.Close)
	s.Options = federation.Options{
		Accounts: accounts, Secret: testenv.Must(secret.LoadOrMake(filepath.Join(s.Dir, "secret"))), Disks: []string{s.Dir}, Log: log,
	}
	loopback := outbound.NewPolicy([]netip.Prefix{netip.MustParsePrefix("127.0.0.0/8")}, nil)
	s.Settings = federation.Settings{
		Stager: staging.New(staging.Options{Outbound: loopback, LocalRoots: []string{s.Shared}, Log: log}),
		Limits: federation.Limits{JobsPerIdentity: 1 << 30, Jobs: 1 << 30, Members: 100_000, StagedBytes: 1 << 40, UploadWait: time.Hour, KeepFinished: time.Hour},
		// On a busy machine a real batch system can take longer than the default.
		Brokering: federation.Brokering{OfferTimeout: testenv.Patience},
	}
	t.Cleanup(s.Stop)
	return s
}

// Start opens the federation, after stopping it if it runs.
func (s *Site) Start(backends ...federation.BackendSettings) *Site {
	s.t.Helper()
	s.Stop()
	s.Options.Store, s.Settings.Backends = testenv.Must(bolt.Open(filepath.Join(s.Dir, "store"))), backends
	s.Federation = testenv.Must(federation.Open(s.t.Context(), s.Options, s.Settings))
	s.pointFiles()
	return s
}

// Stop closes the federation and its store. Jobs run on.
func (s *Site) Stop() {
	if s.Federation == nil {
		return
	}
	running := s.Federation
	s.Federation = nil
	s.pointFiles()
	running.Close()
	if err := s.Options.Store.Close(); err != nil {
		s.t.Error(err)
	}
}

// Shell is a job that runs a script, with its output in the files out and err.
func Shell(script string, args ...string) job.Spec {
	return job.Spec{Executable: "/bin/sh", Arguments: append([]string{"-c", script, "sh"}, args...), Stdout: "out", Stderr: "err"}
}

// Accept submits a job as Alice.
func (s *Site) Accept(spec job.Spec) job.ID {
	s.t.Helper()
	return s.AcceptFrom(s.Alice, federation.Submission{Spec: spec})
}

// AcceptFrom fails the test if the submission is refused.
func (s *Site) AcceptFrom(who certs.Identity, submission federation.Submission) job.ID {
	s.t.Helper()
	j, err := s.Submit(s.t.Context(), who, submission)
	if err != nil {
		s.t.Fatalf("the job was refused: %v", err)
	}
	return j.ID
}

// Await waits until a job is in one of the states, or with none until it is final. Another final state
// fails the test.
func (s *Site) Await(id job.ID, states ...job.State) *job.Job {
	s.t.Helper()
	j := s.Until(id, func(j *job.Job) bool { return j.State.Final() || slices.Contains(states, j.State) })
	if len(states) > 0 && !slices.Contains(states, j.State) {
		s.t.Fatalf("the job is %s (%s), want %s", j.State, j.Summary().Reason, states)
	}
	return j
}

// Until waits until a job meets a condition.
func (s *Site) Until(id job.ID, met func(*job.Job) bool) *job.Job {
	s.t.Helper()
	ctx, cancel := context.WithTimeout(s.t.Context(), testenv.Patience)
	defer cancel()
	j, err := s.Wait(ctx, s.Admin, id, met)
	if err != nil {
		s.t.Fatalf("waiting for job %s: %v; it is %+v", id, err, j)
	}
	return j
}

// Slots is what the site publishes.
func (s *Site) Slots() job.Slots { return testenv.Must(s.Site(s.t.Context())).Slots }

// Records lists the usage records that an identity gets.
func (s *Site) Records(who certs.Identity, filter usage.Filter) (records []usage.Record) {
	s.t.Helper()
	for r, err := range s.Usage(s.t.Context(), who, filter) {
		testenv.Check(s.t, err)
		records = append(records, *r)
	}
	return records
}

// Read returns a file in a job's session directory.
func (s *Site) Read(id job.ID, name string) string {
	s.t.Helper()
	w := testenv.Must(s.Workspace(s.t.Context(), s.Admin, id))
	file, err := w.Account.Open(s.t.Context(), runas.Path{Root: w.Session, Name: name}, os.O_RDONLY, 0)
	if err != nil {
		s.t.Fatal(err)
	}
	defer file.Close()
	return string(testenv.Must(io.ReadAll(file)))
}
