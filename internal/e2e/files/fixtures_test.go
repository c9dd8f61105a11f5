// Package files_test drives /jobs/ID/files and staging through a real gateway process.
package files_test

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"gridgate/bes/client"
	"gridgate/federation/job"
	"gridgate/internal/config"
	"gridgate/internal/e2e/rig"
	"gridgate/internal/pki"
	"gridgate/internal/testenv"
	"gridgate/translators"
)

func TestMain(m *testing.M) { rig.Main(m) }

type site struct {
	*rig.Gateway
	t *testing.T
}

func start(t *testing.T, edits ...func(*config.Config)) *site {
	t.Parallel()
	return &site{rig.Start(t, edits...), t}
}

func script(text string) job.Spec {
	return job.Spec{Executable: "/bin/sh", Arguments: []string{"-ec", text}}
}

// create submits a job of alice's over BES.
func (s *site) create(spec job.Spec) (job.ID, error) {
	bes := testenv.Must(client.New(s.URL, client.Options{TLS: s.Trust().HostClient(s.Alice.Proxy, "localhost")}))
	defer bes.Close()
	definition, _ := translators.ToJSDL(&spec)
	activity, err := bes.Create(s.t.Context(), definition, "")
	return job.ID(activity), err
}

func (s *site) submit(spec job.Spec) job.ID {
	s.t.Helper()
	id, err := s.create(spec)
	testenv.Check(s.t, err)
	return id
}

// run waits for a job that must exit 0.
func (s *site) run(spec job.Spec) job.ID {
	s.t.Helper()
	id := s.submit(spec)
	testenv.WantEqual(s.t, s.Await(id, job.Finished).ExitCode, new(0))
	return id
}

// reply is the answer to one request.
type reply struct {
	t      *testing.T
	status int
	header http.Header
	body   string
}

// request takes a path as it goes on the wire, and headers as names and values.
func (s *site) request(user *pki.User, method string, id job.ID, path string, body io.Reader, headers ...string) reply {
	s.t.Helper()
	req := testenv.Must(http.NewRequestWithContext(s.t.Context(), method, s.URL+"/jobs/"+string(id)+"/files/"+path, body))
	for i := 0; i < len(headers); i += 2 {
		req.Header.Set(headers[i], headers[i+1])
	}
	response, err := s.Client(user).Do(req)
	testenv.Check(s.t, err)
	defer response.Body.Close()
	return reply{s.t, response.StatusCode, response.Header, string(testenv.Must(io.ReadAll(response.Body)))}
}

func (s *site) get(id job.ID, path string, headers ...string) reply {
	s.t.Helper()
	return s.request(s.Alice, http.MethodGet, id, path, nil, headers...)
}

func (s *site) put(id job.ID, path, content string, headers ...string) reply {
	s.t.Helper()
	return s.request(s.Alice, http.MethodPut, id, path, strings.NewReader(content), headers...)
}

// want takes the whole body of a success, and some words of a refusal.
func (r reply) want(status int, body string) {
	r.t.Helper()
	if r.status != status || (r.body != body && (status < http.StatusBadRequest || !strings.Contains(r.body, body))) {
		r.t.Errorf("got %d %.200q, want %d %.200q", r.status, r.body, status, body)
	}
}
