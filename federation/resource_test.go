package federation_test

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"
	"time"

	"gridgate/federation"
	"gridgate/federation/job"
	"gridgate/internal/fedtest"
	"gridgate/internal/testenv"
)

func TestAResourceIsPrivateEncryptedAndGivesItsPlaceBackWhenItExpires(t *testing.T) {
	now, ctx := &clock{}, t.Context()
	s := start(t, func(s *fedtest.Site) {
		now.install(s)
		s.Settings.Limits.JobsPerIdentity = 1
	}, newScripted("a", 1))
	first := federation.Resource{ID: s.NewID(), Kind: "key", Expires: time.Now().Add(time.Hour), Data: []byte("hunter2")}
	testenv.Check(t, s.Keep(ctx, s.Alice, first))
	testenv.WantEqual(t, testenv.Must(s.Resource(ctx, s.Alice, "key", first.ID)).Data, first.Data)
	if bytes.Contains(testenv.Must(os.ReadFile(filepath.Join(s.Dir, "store"))), first.Data) {
		t.Error("the store holds the resource in clear")
	}
	_, err := s.Resource(ctx, s.Admin, "key", first.ID)
	wantRefusal(t, err, job.NotFound, "there is no key")
	second := federation.Resource{ID: s.NewID(), Kind: "key", Expires: time.Now().Add(3 * time.Hour)}
	wantRefusal(t, s.Keep(ctx, s.Alice, second), job.OverLimit, "limits.jobs_per_identity")

	position := testenv.Must(s.Options.Store.Position(ctx))
	now.ahead.Add(int64(2 * time.Hour))
	s.Start(s.Settings.Backends...)
	_, _, err = s.Options.Store.Changes(ctx, position) // the one change is its removal
	testenv.Check(t, err)
	testenv.Check(t, s.Keep(ctx, s.Alice, second))
	testenv.WantEqual(t, testenv.Must(s.Resources(ctx, s.Alice, "key", 9)), []job.ID{second.ID})
}
