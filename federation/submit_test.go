package federation_test

import (
	"bytes"
	"math"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"gridgate/certs"
	"gridgate/federation"
	"gridgate/federation/job"
	"gridgate/internal/fedtest"
	"gridgate/internal/pki"
	"gridgate/internal/testenv"
)

func wantRefusal(t *testing.T, err error, code job.Code, words string) {
	t.Helper()
	if !job.HasCode(err, code) || !strings.Contains(err.Error(), words) {
		t.Errorf("got %v, want a refusal of kind %s that says %q", err, code, words)
	}
}

func TestRefusalsNameTheCauseAndStoreNothing(t *testing.T) {
	small := newScripted("small", 2)
	small.site = federation.Site{Slots: 2, Hosts: 1, MemoryBytes: 1 << 30, OS: "LINUX", Architecture: "x86_64"}
	s := start(t, nil, small, newScripted("large", 8))
	who := s.Alice
	who.Backends = []string{"small"}
	for words, c := range map[string]struct {
		edit func(*job.Spec, *certs.Identity)
		code job.Code
	}{
		"small has 2 slots, and the job asks for 3": {func(s *job.Spec, _ *certs.Identity) { s.Slots = 3 }, job.Unsupported},
		"has 1 host":        {func(s *job.Spec, _ *certs.Identity) { s.Slots, s.SlotsPerHost = 2, 1 }, job.Unsupported},
		"1.0 GiB of memory": {func(s *job.Spec, _ *certs.Identity) { s.MemoryBytes = 2 << 30 }, job.Unsupported},
		"not AIX":           {func(s *job.Spec, _ *certs.Identity) { s.OS = "AIX" }, job.Unsupported},
		"not sparc":         {func(s *job.Spec, _ *certs.Identity) { s.Architecture = "sparc" }, job.Unsupported},
		"no MPI launcher":   {func(s *job.Spec, _ *certs.Identity) { s.Launch = job.LaunchMPI }, job.Unsupported},
		"not as root":       {func(s *job.Spec, _ *certs.Identity) { s.Account = "root" }, job.Unsupported},
		"not in wheel":      {func(s *job.Spec, _ *certs.Identity) { s.Group = "wheel" }, job.Unsupported},
		`no queue "large"`:  {func(s *job.Spec, _ *certs.Identity) { s.Queues = []string{"large"} }, job.UnknownQueue},
		"NUL":               {func(s *job.Spec, _ *certs.Identity) { s.Arguments = []string{"a\x00"} }, job.Invalid},
		"can be uploaded": {func(s *job.Spec, _ *certs.Identity) {
			s.StageIn = []job.Transfer{{Path: filepath.Join(job.SessionDir, ".")}}
		}, job.Invalid},
		"limited proxy":       {func(_ *job.Spec, who *certs.Identity) { who.QueryOnly = true }, job.Denied},
		"not a valid account": {func(_ *job.Spec, who *certs.Identity) { who.Account = "../x" }, job.Denied},
	} {
		spec, who := program(1), who
		c.edit(&spec, &who)
		_, err := s.Submit(t.Context(), who, federation.Submission{Spec: spec})
		wantRefusal(t, err, c.code, words)
	}
	if stored := testenv.Must(s.Site(t.Context())).Jobs; stored != 0 {
		t.Errorf("%d jobs were stored", stored)
	}
}

func TestLimits(t *testing.T) {
	s := start(t, func(s *fedtest.Site) { s.Settings.Limits.JobsPerIdentity, s.Settings.Limits.Jobs = 2, 3 }, newScripted("a", 1))
	submit := func(who certs.Identity) error {
		_, err := s.Submit(t.Context(), who, federation.Submission{Spec: program(1)})
		return err
	}
	first := s.Accept(program(1))
	s.Accept(program(1))
	wantRefusal(t, submit(s.Alice), job.OverLimit, "limits.jobs_per_identity")
	s.AcceptFrom(s.Bob, federation.Submission{Spec: program(1)})
	wantRefusal(t, submit(s.Bob), job.OverLimit, "limits.jobs)")

	testenv.Must(s.Cancel(t.Context(), s.Alice, first))
	s.Await(first)
	s.Accept(program(1))

	s.Settings.Limits.MinFreeDisk = math.MaxInt64
	s.Reconfigure(t.Context(), s.Settings)
	wantRefusal(t, submit(s.Admin), job.OverLimit, "limits.min_free_disk")
}

func TestAClosedSiteStaysClosed(t *testing.T) {
	a := newScripted("a", 1)
	s := start(t, nil, a)
	wantRefusal(t, s.SetAccepting(t.Context(), s.Alice, false), job.Denied, "admin")
	if err := s.SetAccepting(t.Context(), s.Admin, false); err != nil {
		t.Fatal(err)
	}
	s.Start(a.settings())
	_, err := s.Submit(t.Context(), s.Alice, federation.Submission{Spec: program(1)})
	wantRefusal(t, err, job.Closed, "not accepting")
}

func TestAKeyGivesOneJobForEachOwner(t *testing.T) {
	s := start(t, nil, newScripted("a", 1))
	submission := federation.Submission{Spec: program(1), Key: "once"}
	ids := make([]job.ID, 20)
	var racing sync.WaitGroup
	for i := range ids {
		racing.Go(func() { ids[i] = testenv.Must(s.Submit(t.Context(), s.Alice, submission)).ID })
	}
	racing.Wait()
	for _, id := range ids {
		if id != ids[0] {
			t.Fatalf("one key gave the jobs %s and %s", ids[0], id)
		}
	}
	if s.AcceptFrom(s.Bob, submission) == ids[0] {
		t.Error("another owner's key returned Alice's job")
	}
}

func TestAnotherUsersJobDoesNotExist(t *testing.T) {
	s := start(t, nil, newScripted("a", 1))
	id, ctx := s.Accept(program(1)), t.Context()
	for _, call := range []func() (*job.Job, error){
		func() (*job.Job, error) { return s.Job(ctx, s.Bob, id) },
		func() (*job.Job, error) { return s.Cancel(ctx, s.Bob, id) },
		func() (*job.Job, error) { return s.Suspend(ctx, s.Bob, id) },
		func() (*job.Job, error) { return s.Commit(ctx, s.Bob, id) },
		func() (*job.Job, error) { return s.Subscribe(ctx, s.Bob, id, job.Callback{}) },
		func() (*job.Job, error) { return s.Wait(ctx, s.Bob, id, func(*job.Job) bool { return false }) },
		func() (*job.Job, error) { return nil, s.Clean(ctx, s.Bob, id) },
	} {
		_, err := call()
		wantRefusal(t, err, job.NotFound, "there is no job")
	}
	for j, err := range s.Jobs(ctx, s.Bob, federation.Filter{Owner: s.Alice.Name}) {
		t.Errorf("Bob's listing holds %+v (%v)", j, err)
	}
	_, err := s.Subscribe(ctx, s.Admin, id, job.Callback{})
	wantRefusal(t, err, job.Denied, "owner")
}

func TestSecretsAreStoredEncryptedAndTheProxyIsRenewedInPlace(t *testing.T) {
	a := newScripted("a", 1)
	s := start(t, nil, a)
	ca := testenv.Must(pki.New(t.TempDir()))
	first, second := testenv.Must(ca.User("alice")).Proxy, testenv.Must(ca.User("alice")).Proxy
	spec := program(1)
	spec.StageOut = []job.Transfer{{Path: "absent", URL: "ftp://alice:hunter2@127.0.0.1:1/out"}}
	id := s.AcceptFrom(s.Alice, federation.Submission{Spec: spec, Credential: first})
	s.Await(id, job.Running)

	stored := testenv.Must(os.ReadFile(filepath.Join(s.Dir, "store")))
	if bytes.Contains(stored, []byte("hunter2")) || bytes.Contains(stored, []byte("PRIVATE KEY")) {
		t.Error("the store holds a secret in clear")
	}
	w := testenv.Must(s.Workspace(t.Context(), s.Alice, id))
	if login := w.Spec.StageOut[0].Login; login == nil || login.Password != "hunter2" {
		t.Errorf("the transfer's login is %v", login)
	}
	if err := s.Renew(t.Context(), s.Alice, id, second); err != nil {
		t.Fatal(err)
	}
	if !bytes.Equal(testenv.Must(os.ReadFile(w.ProxyFile())), testenv.Must(second.PEM())) {
		t.Error("the job's proxy file is not the renewed one")
	}
}
