package gram_test

import (
	"crypto/x509"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"testing"
	"time"

	"gridgate/certs"
	"gridgate/federation/adapters/gram"
	"gridgate/federation/job"
	"gridgate/internal/fedtest"
	"gridgate/internal/staging"
	"gridgate/internal/testbed/gridftp"
	"gridgate/internal/testenv"
)

// checkFolders runs a job with a folder each way, a large output, and one that it does not make.
func checkFolders(t *testing.T, s *fedtest.Site) {
	testenv.Check(t, os.MkdirAll(s.Shared+"/in/a b/empty", 0o755))
	testenv.Check(t, os.WriteFile(s.Shared+"/in/a b/run", []byte("#!/bin/sh\nhead -c 3000000 /dev/urandom\n"), 0o755))
	spec := fedtest.Shell(`cp -r data result; 'data/a b/run' >result/big; ln result/big result/same; cksum <result/big; : >unnamed; exit 3`)
	spec.Directory = "work"
	spec.StageIn = []job.Transfer{{Path: "data/", URL: "file://" + s.Shared + "/in"}}
	spec.StageOut = []job.Transfer{{Path: "result", URL: "file://" + s.Shared + "/out"}, {Path: "absent"}}
	id := s.Accept(spec)
	testenv.WantEqual(t, s.Await(id, job.Finished).ExitCode, new(3))
	for _, name := range []string{"big", "same"} {
		sum := exec.Command("cksum")
		sum.Stdin = testenv.Must(os.Open(s.Shared + "/out/" + name))
		testenv.WantEqual(t, string(testenv.Must(sum.Output())), s.Read(id, "work/out"))
	}
	testenv.WantEqual(t, testenv.Must(os.Stat(s.Shared+"/out/a b/empty")).IsDir(), true)
}

func TestFoldersOverGASS(t *testing.T) {
	atBoth(t, func(t *testing.T, p *peer, s *fedtest.Site) {
		run(s, p.open(t, func(o *gram.Options) { o.MaxBytes, o.Poll = 7<<20, time.Hour })) // so only callbacks bring news
		flood := s.Accept(fedtest.Shell("head -c 8000000 /dev/zero"))
		checkFolders(t, s)
		testenv.WantError(t, s.Await(flood, job.Failed).Failure, "limits.staged_bytes")
	})
}

func TestFoldersOverStorage(t *testing.T) {
	atBoth(t, func(t *testing.T, p *peer, s *fedtest.Site) {
		server := gridftp.Start(t, p.ca, p.host, p.user.DN)
		run(s, p.open(t, func(o *gram.Options) {
			o.Listen, o.Advertise, o.StorageURL = "", "", server.URL+server.Dir+"/jobs"
			o.Store = staging.New(staging.Options{Trust: o.Trust}).Store(o.MaxBytes)
		}))
		checkFolders(t, s)
		eventually(t, "the job's folder is removed", func() bool { return len(testenv.Must(os.ReadDir(server.Dir+"/jobs"))) == 0 })
	})
}

func TestGASSServesOnlyTheGatewayAndOnlyTheJobsFiles(t *testing.T) {
	t.Parallel()
	p, s := startGridgate(t), fedtest.New(t)
	var address string
	run(s, p.open(t, func(o *gram.Options) { address = o.Advertise }))
	gate := testenv.NewGate(t, s.Shared, "gate")
	id := counted(s, gate.Wait())
	token := s.Await(id, job.Running).Attempt().Token
	ask := func(as *certs.Credential, method, file string) int {
		config := certs.ClientConfig(as, func([]*x509.Certificate) error { return nil })
		request := testenv.Must(http.NewRequestWithContext(t.Context(), method, fmt.Sprintf("https://%s/%s/%s", address, token, file), nil))
		reply, err := (&http.Transport{TLSClientConfig: config}).RoundTrip(request)
		if err != nil {
			return 0
		}
		defer reply.Body.Close()
		testenv.Must(io.Copy(io.Discard, reply.Body))
		return reply.StatusCode
	}
	own := p.user.Proxy
	testenv.WantEqual(t,
		[]int{ask(own, "GET", "run.sh"), ask(p.gateway.Bob.Proxy, "GET", "run.sh"), ask(nil, "GET", "run.sh"), ask(own, "GET", "record"), ask(own, "GET", "../proxy"), ask(own, "PUT", "record")},
		[]int{200, 0, 0, 404, 404, 404})
	gate.Open()
	wantRanOnce(t, s, id)
}
