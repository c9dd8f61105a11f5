package wsgram_test

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/cenkalti/backoff/v5"

	"gridgate/certs"
	"gridgate/federation"
	"gridgate/federation/adapters/wsgram"
	"gridgate/federation/job"
	"gridgate/gram/jdd"
	"gridgate/internal/e2e/rig"
	"gridgate/internal/fedtest"
	"gridgate/internal/staging"
	"gridgate/internal/testbed/gridftp"
	"gridgate/internal/testenv"
)

func eventually(t *testing.T, what string, met func() bool) {
	t.Helper()
	_, err := backoff.Retry(t.Context(), func() (bool, error) {
		if met() {
			return true, nil
		}
		return false, os.ErrDeadlineExceeded
	}, backoff.WithBackOff(backoff.NewConstantBackOff(50*time.Millisecond)), backoff.WithMaxElapsedTime(testenv.Patience))
	if err != nil {
		t.Fatal("never: ", what)
	}
}

func TestStorageIsReachedWithALimitedShortProxyThatIsRefreshed(t *testing.T) {
	for name, edition := range map[string]*jdd.Edition{"4.0": jdd.GT40, "4.2": jdd.GT42} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			g, s := rig.Start(t), fedtest.New(t)
			server := gridftp.Start(t, g.CA, testenv.Must(g.CA.Host("localhost")), g.Alice.DN)
			start := func(life time.Duration) {
				s.Start(federation.BackendSettings{Name: "site", Type: "wsgram", Backend: open(g, g.Alice, wsgram.Options{
					Edition: edition, ProxyLife: life, StorageURL: server.URL + server.Dir + "/jobs",
					Store: staging.New(staging.Options{Trust: g.Trust()}).Store(1 << 20),
				})})
			}
			start(time.Hour)
			gate := testenv.NewGate(t, s.Shared, "gate")
			id := s.Accept(fedtest.Shell(gate.Wait() + `; echo "ran$X509_USER_PROXY"`))
			gate.Reached()
			s.Await(id, job.Running)
			file := testenv.Must(filepath.Glob(g.Dir + "/data/sessions/*/*.control/proxy"))[0]
			given := testenv.Must(certs.LoadCredential(file, file))
			testenv.WantEqual(t, testenv.Must(g.Trust().Verify(given.Chain)), certs.Peer{DN: g.Alice.DN, Limited: true})
			if left := time.Until(given.NotAfter()); left > time.Hour {
				t.Errorf("the site's proxy lasts for %v", left)
			}
			start(2 * time.Hour)
			eventually(t, "the proxy is refreshed", func() bool {
				now, err := certs.LoadCredential(file, file)
				return err == nil && time.Until(now.NotAfter()) > time.Hour
			})
			gate.Open()
			s.Await(id, job.Finished)
			testenv.WantEqual(t, s.Read(id, "out"), "ran\n")
			eventually(t, "the job's folder is removed", func() bool { return len(testenv.Must(os.ReadDir(server.Dir+"/jobs"))) == 0 })
		})
	}
}
