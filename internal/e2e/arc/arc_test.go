package arc_test

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"gridgate/federation/job"
	"gridgate/internal/e2e/rig"
	"gridgate/internal/pki"
	"gridgate/internal/testenv"
)

func TestMain(m *testing.M) { rig.Main(m) }

// rest is a client that speaks JSON, as HTCondor and DIRAC do.
type rest struct {
	t      *testing.T
	client *http.Client
	base   string
}

func newREST(t *testing.T, g *rig.Gateway, user *pki.User, version string) rest {
	return rest{t, g.Client(user), g.URL + "/arex/rest/" + version + "/"}
}

type answer struct {
	status int
	header http.Header
	body   string
}

// do sends a request. The header is names and values by turns.
func (r rest) do(method, path, body string, header ...string) answer {
	r.t.Helper()
	request := testenv.Must(http.NewRequestWithContext(r.t.Context(), method, r.base+path, strings.NewReader(body)))
	request.Header.Set("Accept", "application/json")
	for i := 0; i < len(header); i += 2 {
		request.Header.Set(header[i], header[i+1])
	}
	reply, err := r.client.Do(request)
	testenv.Check(r.t, err)
	defer reply.Body.Close()
	return answer{reply.StatusCode, reply.Header, string(testenv.Must(io.ReadAll(reply.Body)))}
}

func (r rest) want(status int, method, path, body string, header ...string) answer {
	r.t.Helper()
	got := r.do(method, path, body, header...)
	if got.status != status {
		r.t.Fatalf("%s %s: %d %s, want %d", method, path, got.status, got.body, status)
	}
	return got
}

// part is one job's share of a reply. Decoding it proves that values are strings, and lists arrays.
type part struct {
	Code        string `json:"status-code"`
	Reason      string
	ID          job.ID
	State       string
	Delegations []string `json:"delegation_id"`
	Info        struct {
		ComputingActivity struct {
			State           []string
			ExitCode, Error string
		}
	} `json:"info_document"`
}

func decode[T any](t *testing.T, text string) (value T) {
	t.Helper()
	if err := json.NewDecoder(bytes.NewReader([]byte(text))).Decode(&value); err != nil {
		t.Fatalf("%v in %s", err, text)
	}
	return value
}

func (r rest) post(action, body string) []part {
	r.t.Helper()
	return decode[struct{ Job []part }](r.t, r.want(http.StatusCreated, http.MethodPost, "jobs?action="+action, body).body).Job
}

func (r rest) act(action string, id job.ID) part {
	r.t.Helper()
	return r.post(action, `{"job":[{"id":"`+string(id)+`"}]}`)[0]
}

func (r rest) submit(description string) job.ID {
	r.t.Helper()
	made := r.post("new", description)[0]
	if made.Code != "201" || made.State != "ACCEPTING" {
		r.t.Fatalf("the job was not accepted: %+v", made)
	}
	return made.ID
}

func write(t testing.TB, dir, name, text string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	testenv.Check(t, os.WriteFile(path, []byte(text), 0o644))
	return path
}

func wantIn(t *testing.T, text string, words ...string) {
	t.Helper()
	for _, word := range words {
		if !strings.Contains(text, word) {
			t.Errorf("want %q in:\n%s", word, text)
		}
	}
}
