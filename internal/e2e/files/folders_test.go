package files_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"gridgate/federation/job"
	"gridgate/gram/client"
	"gridgate/gram/protocol"
	"gridgate/internal/e2e/rig"
	"gridgate/internal/fedtest"
	"gridgate/internal/testenv"
)

func TestAFolderComesFromAnotherJobAndGoesBack(t *testing.T) {
	t.Parallel()
	g := rig.Start(t)
	first := g.Submit(fedtest.Shell(`mkdir -p 'data/a b'; echo 1 >'data/a b/c?'; mkfifo data/pipe`))
	g.Await(first, job.Finished)
	// Only the user's delegated proxy opens the first job's files.
	request := protocol.JobRequest{RSL: fmt.Sprintf(`&(executable=/bin/cp)(arguments=-r in out)(scratch_dir=.)(directory=$(SCRATCH_DIRECTORY))
		(file_stage_in=("%[1]s/data" in/))(file_stage_out=(out/ "%[1]s/copy"))`, g.URL+"/jobs/"+string(first)+"/files")}
	testenv.Must((&client.Client{Credential: g.Alice.Proxy, Trust: g.Trust(), FullProxy: true}).Submit(t.Context(), g.Gatekeeper, request))
	g.Await(g.Jobs()[1].ID, job.Finished)
	testenv.WantEqual(t, g.Read(first, "copy/a b/c?"), "1\n")
}

func TestTransfersRunSideBySideUnlessTheirOrderMatters(t *testing.T) {
	t.Parallel()
	g := rig.Start(t)
	// Each of a pair is answered only once the other has been asked for.
	meet := make(chan struct{})
	var active atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		defer active.Add(-1)
		if others := active.Add(1) - 1; !strings.HasPrefix(r.URL.Path, "/pair") {
			fmt.Fprint(w, r.URL.Path, others)
			return
		}
		select {
		case meet <- struct{}{}:
		case <-meet:
		case <-r.Context().Done():
		}
	}))
	t.Cleanup(server.CloseClientConnections)
	pair := []job.Transfer{{Path: "a", URL: server.URL + "/pair1"}, {Path: "b", URL: server.URL + "/pair2"}}
	g.Await(g.Submit(job.Spec{StageIn: pair, StageOut: pair}), job.Finished)

	var pieces []job.Transfer
	var want string
	for i := range 8 {
		pieces, want = append(pieces, job.Transfer{Path: "log", URL: fmt.Sprint(server.URL, "/", i), Creation: job.Append}), fmt.Sprint(want, "/", i, "0")
	}
	id := g.Submit(job.Spec{StageIn: pieces})
	g.Await(id, job.Finished)
	testenv.WantEqual(t, g.Read(id, "log"), want)
}
