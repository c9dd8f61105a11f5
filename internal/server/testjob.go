package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"gridgate/certs"
	"gridgate/federation"
	"gridgate/federation/job"
	"gridgate/internal/admin"
	"gridgate/internal/runas"
)

const (
	// testJobOwner holds a colon and no leading slash, so it is no user's name.
	testJobOwner = "gridgate:probe"
	// testJobScript falls back on the uid, since a worker need not know the account's name.
	testJobScript = `echo "$(id -un 2>/dev/null || id -u) $(uname -n)"`
	// removalWait bounds the wait for a test job that was cancelled to end.
	removalWait = 20 * time.Second
)

// runTestJob sends a job the way of any other, and reads what it printed.
func (s *Server) runTestJob(ctx context.Context, probe admin.Probe) (admin.Probed, error) {
	who, err := s.current.Load().testIdentity(probe.Backend)
	if err != nil {
		return admin.Probed{}, err
	}
	j, err := s.federation.Submit(ctx, who, federation.Submission{Front: "admin", Spec: job.Spec{
		Name: "probe", Executable: "/bin/sh", Arguments: []string{"-c", testJobScript}, Stdout: "stdout", Stderr: "stderr", Queues: []string{probe.Backend},
	}})
	if err != nil {
		return admin.Probed{}, fmt.Errorf("a test job as %s was refused: %w", accountOn(who, probe.Backend), err)
	}
	defer s.removeTestJob(context.WithoutCancel(ctx), who, j.ID)

	waiting, cancel := context.WithTimeout(ctx, probe.Timeout)
	defer cancel()
	j, err = s.federation.Wait(waiting, who, j.ID, func(j *job.Job) bool { return j.State.Final() })
	if j == nil {
		return admin.Probed{}, err
	}
	probed, err := s.testResult(ctx, who, j)
	if err != nil {
		return probed, fmt.Errorf("a test job as %s %w", accountOn(who, probe.Backend), err)
	}
	return probed, nil
}

// testIdentity has the grants of the first rule or grid-mapfile line that may use a backend.
func (g *generation) testIdentity(backend string) (certs.Identity, error) {
	for i, m := range g.auth.Mappings() {
		if len(m.Backends) > 0 && !slices.Contains(m.Backends, backend) {
			continue
		}
		who := certs.Identity{Name: testJobOwner, Account: m.Account, Accounts: m.Accounts, Admin: true}
		if rules := g.config.Identity.Rules; i < len(rules) { // which come first
			who.Batch = rules[i].Batch
		}
		if pool, err := certs.ExpandPool(g.config.Identity.Pools[m.Pool]); err == nil {
			who.Account = pool[0]
		}
		if who.Account != "" {
			return who, nil
		}
	}
	return certs.Identity{}, errors.New("no rule or grid-mapfile line maps anybody who may use it, so there is no account for a test job: add one")
}

func accountOn(who certs.Identity, backend string) string {
	return cmp.Or(who.Accounts[backend], who.Account)
}

// testResult gives errors that lack their subject.
func (s *Server) testResult(ctx context.Context, who certs.Identity, j *job.Job) (admin.Probed, error) {
	switch summary := j.Summary(); {
	case !j.State.Final():
		return admin.Probed{}, fmt.Errorf("is still %s%s: mend that, or if the backend is only busy, give a longer --timeout", j.State, s.whyStill(ctx, who, j))
	case j.State != job.Finished:
		return admin.Probed{}, fmt.Errorf("%s: %s", j.State, summary.Reason)
	case j.ExitCode != nil && *j.ExitCode != 0:
		return admin.Probed{}, fmt.Errorf("exited with %d: %s", *j.ExitCode, s.firstLine(ctx, who, j, j.Spec.Stderr))
	}
	account, host, printed := strings.Cut(s.firstLine(ctx, who, j, j.Spec.Stdout), " ")
	if !printed {
		return admin.Probed{}, errors.New("ended, but its output did not come back")
	}
	return admin.Probed{Account: account, Host: host}, nil
}

func (s *Server) whyStill(ctx context.Context, who certs.Identity, j *job.Job) (why string) {
	for _, move := range j.Summary().Moves {
		why = " (" + move.Reason + ")"
	}
	verdicts, _ := s.federation.Why(ctx, who, j.ID) // the state alone is an answer
	for _, verdict := range verdicts {
		if j.State == job.Waiting && slices.Contains(j.Spec.Queues, verdict.Backend) {
			why += ", since " + verdict.Backend + " " + verdict.Reason
		}
	}
	return why
}

// firstLine is empty if the job left no such file.
func (s *Server) firstLine(ctx context.Context, who certs.Identity, j *job.Job, name string) string {
	w, err := s.federation.Workspace(ctx, who, j.ID)
	if err != nil {
		return ""
	}
	file, err := w.Account.Open(ctx, runas.Path{Root: w.Session, Name: name}, os.O_RDONLY, 0)
	if err != nil {
		return ""
	}
	defer file.Close()
	text, _ := io.ReadAll(io.LimitReader(file, 1<<10))
	line, _, _ := strings.Cut(string(text), "\n")
	return line
}

func (s *Server) removeTestJob(ctx context.Context, who certs.Identity, id job.ID) {
	ctx, cancel := context.WithTimeout(ctx, removalWait)
	defer cancel()
	_, _ = s.federation.Cancel(ctx, who, id) // it refuses one that has ended
	_, err := s.federation.Wait(ctx, who, id, func(j *job.Job) bool { return j.State.Final() })
	s.warnOf("a test job was not removed", cmp.Or(err, s.federation.Clean(ctx, who, id)))
}
