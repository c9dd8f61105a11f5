package accounting_test

import (
	"encoding/base64"
	"encoding/json"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/go-ldap/ldap/v3"

	"gridgate/federation/job"
	"gridgate/internal/audit"
	"gridgate/internal/config"
	"gridgate/internal/e2e/rig"
	"gridgate/internal/pki"
	"gridgate/internal/testenv"
)

func audited(c *config.Config) { c.Audit.File = "audit.log" }

func (s site) auditFile() string { return filepath.Join(s.Dir, "audit.log") }

// logs waits for a line of a front that has an outcome and holds some words. It polls, as a line may follow its reply.
func (s site) logs(front, outcome string, words ...string) (line audit.Line) {
	s.t.Helper()
	for end := time.Now().Add(rig.Patience); ; time.Sleep(10 * time.Millisecond) {
		all := string(testenv.Must(os.ReadFile(s.auditFile())))
		for text := range strings.Lines(all[:strings.LastIndex(all, "\n")+1]) {
			line = audit.Line{}
			testenv.Check(s.t, json.Unmarshal([]byte(text), &line))
			found := line.Front == front && line.Outcome == outcome
			for _, word := range words {
				found = found && strings.Contains(text, word)
			}
			if found {
				return line
			}
		}
		if time.Now().After(end) {
			s.t.Fatalf("no line of %s is %s with %q:\n%s", front, outcome, words, all)
		}
	}
}

func (s site) send(user *pki.User, method, path, body string) {
	s.t.Helper()
	request := testenv.Must(http.NewRequestWithContext(s.t.Context(), method, s.URL+path, strings.NewReader(body)))
	request.Header.Set("Content-Type", "text/xml")
	response, err := s.Client(user).Do(request)
	testenv.Check(s.t, err)
	response.Body.Close()
}

func TestAuditOfBESAndFiles(t *testing.T) {
	s := start(t, audited)
	id := string(s.Await(s.Submit(job.Spec{Executable: "/bin/sleep", Arguments: []string{"600"}}), job.Running).ID)
	line := s.logs("bes", audit.Done, `"submit"`, id)
	if line.Who != s.Alice.DN || line.Account != testenv.Account() || !strings.HasPrefix(line.Client, "127.0.0.1:") || line.Request != "CreateActivity" {
		t.Errorf("the submission's line is %+v", line)
	}
	s.send(s.Alice, http.MethodPut, "/jobs/"+id+"/files/in.txt", "text")
	s.logs("files", audit.Done, `"upload"`, `"target":"in.txt"`, s.Alice.DN)
	s.send(s.Bob, http.MethodGet, "/jobs/"+id+"/files/in.txt", "")
	s.logs("files", audit.Refused, s.Bob.DN, "not-found")
	s.send(s.Admin, http.MethodGet, "/jobs/"+id+"/files/in.txt", "")
	s.logs("files", audit.Done, s.Admin.DN, `"admin":true`, "in.txt")
	s.send(s.Stranger, http.MethodGet, "/jobs/"+id+"/files/in.txt?pass=sesame", "")
	s.logs("files", audit.Refused, "pass is wrong")

	s.as(s.Bob, 1, "cancel", id)
	s.logs("bes", audit.Refused, s.Bob.DN, "TerminateActivities", id)
	s.as(s.Stranger, 1, "run", "--", "/bin/true")
	s.logs("bes", audit.Refused, s.Stranger.DN, `"denied"`)
	s.as(s.Admin, 0, "cancel", id)
	testenv.WantEqual(t, s.logs("bes", audit.Done, `"cancel"`, s.Admin.DN).Owner, s.Alice.DN)
	s.Await(job.ID(id))
	s.as(s.Alice, 0, "clean", id)
	s.logs("bes", audit.Done, `"clean"`, id)
	s.as(s.Bob, 1, "usage", "--owner", s.Alice.DN)
	s.logs("https", audit.Refused, s.Bob.DN, "GET /usage", "only an admin")
	s.wantNone("sesame")
}

func (s site) wantNone(secrets ...string) {
	s.t.Helper()
	all := string(testenv.Must(os.ReadFile(s.auditFile())))
	for _, secret := range secrets {
		if strings.Contains(all, secret) {
			s.t.Errorf("%q is in the log:\n%s", secret, all)
		}
	}
}

func TestAuditKeepsNoSecret(t *testing.T) {
	s := start(t, audited)
	basic := func(name, password string) string {
		return "Basic " + base64.StdEncoding.EncodeToString([]byte(name+":"+password))
	}
	authorizations := map[string]string{
		"right": basic(rig.Username, rig.Password), "wrong": basic(rig.Username, "sesame"), "token": "Bearer sesame.sesame.sesame",
	}
	for name, authorization := range authorizations {
		request := testenv.Must(http.NewRequestWithContext(t.Context(), http.MethodGet, s.URL+"/jobs/"+name+"/files/out", nil))
		request.Header.Set("Authorization", authorization)
		response, err := s.Client(nil).Do(request)
		testenv.Check(t, err)
		response.Body.Close()
		testenv.WantEqual(t, s.logs("files", audit.Refused, "/jobs/"+name).Who == rig.Username, name == "right")
		s.wantNone("sesame", rig.Password, strings.Fields(authorization)[1])
	}
	for _, description := range []string{
		`&(executable="/bin/true")(inputfiles=("in" "gopher://carol:sesame@localhost/in"))`,
		`&(executable="/bin/true")(inputfiles=("in" "ftp://carol:sesame@localhost:port/in"))`,
		`&(executable="/bin/true")(inputfiles=("in" "gopher://localhost/in?token=sesame"))`,
		`&(executable="/bin/true")(inputfiles=("in" "ftp://carol:sesame@localhost/in))`,
	} {
		testenv.Check(t, os.Truncate(s.auditFile(), 0))
		s.send(s.Alice, http.MethodPost, "/arex/rest/1.0/jobs?action=new", description)
		s.logs("arc", audit.Refused, s.Alice.DN)
		s.wantNone("sesame")
	}
	s.admin("whois", "sesame.sesame.sesame")
	s.logs("admin", audit.Done, "whois")
	s.wantNone("sesame")
}

func TestAuditOfARCAndWSRFAndLDAP(t *testing.T) {
	s := start(t, audited)
	const jobs = "/arex/rest/1.0/jobs?action="
	s.send(s.Alice, http.MethodPost, jobs+"new", `&(executable="/bin/true")`)
	id := string(s.logs("arc", audit.Done, `"submit"`, s.Alice.DN).Job)
	s.send(s.Bob, http.MethodPost, jobs+"new", `&(executable="/bin/true")(queue="nowhere")`)
	s.logs("arc", audit.Refused, s.Bob.DN, "nowhere")
	s.send(s.Bob, http.MethodPost, jobs+"kill", `{"job":{"id":"`+id+`"}}`)
	s.logs("arc", audit.Refused, s.Bob.DN, "action=kill", id)
	s.send(s.Stranger, http.MethodPost, jobs+"new", "")
	s.logs("arc", audit.Refused, s.Stranger.DN)

	const factory = "/wsrf/services/ManagedJobFactoryService"
	const create = `<s:Envelope xmlns:s="http://schemas.xmlsoap.org/soap/envelope/"><s:Body>` +
		`<createManagedJob xmlns="http://www.globus.org/namespaces/2004/10/gram/job"><job xmlns="http://www.globus.org/namespaces/2004/10/gram/job/description">` +
		`<executable>/bin/true</executable></job></createManagedJob></s:Body></s:Envelope>`
	s.send(s.Alice, http.MethodPost, factory, create)
	s.logs("wsrf", audit.Done, `"submit"`, s.Alice.DN, "createManagedJob")
	s.send(s.Stranger, http.MethodPost, factory, create)
	s.logs("wsrf", audit.Refused, s.Stranger.DN, `"denied"`)

	directory := testenv.Must(ldap.DialURL(s.LDAP))
	defer directory.Close()
	testenv.WantError(t, directory.Del(ldap.NewDelRequest("o=grid", nil)), "read-only")
	s.logs("ldap", audit.Refused, "Del Request", "read-only")
}

func TestAuditOfGRAM(t *testing.T) {
	globusrun := testenv.Program(t, "globusrun", "globus-gram-client-tools")
	s := start(t, audited)
	contact := strings.TrimSpace(s.Run(s.Alice, globusrun, "-q", "-b", "-r", s.Gatekeeper, "&(executable=/bin/sleep)(arguments=600)").Stdout)
	id := string(s.logs("gram", audit.Done, `"submit"`, s.Alice.DN).Job)
	s.Run(s.Bob, globusrun, "-k", contact)
	s.logs("gram", audit.Refused, s.Bob.DN, id)
	s.Run(s.Alice, globusrun, "-k", contact)
	s.logs("gram", audit.Done, `"cancel"`, id)
	s.Run(s.Stranger, globusrun, "-a", "-r", s.Gatekeeper)
	s.logs("gram", audit.Refused, s.Stranger.DN, `"denied"`)
	s.Run(s.Alice, globusrun, "-a", "-r", s.Gatekeeper+"/jobmanager-nowhere")
	s.logs("gram", audit.Refused, s.Alice.DN, "nowhere")
	if _, err := s.Client(nil).Get("https://" + s.Gatekeeper); err == nil { //nolint:bodyclose // there is none
		t.Error("the gatekeeper answered a client with no certificate")
	}
	s.logs("gram", audit.Refused, "handshake", "certificate")
}

func TestAuditOfAdminsAndRotation(t *testing.T) {
	s := start(t, audited)
	s.admin("drain", "east")
	s.logs("admin", audit.Done, `"action":"drain"`, `"target":"east"`, "uid:")
	s.admin("resume", "nowhere")
	s.logs("admin", audit.Refused, "nowhere")
	s.admin("cancel", "nothing")
	s.logs("admin", audit.Refused, `"job":"nothing"`)
	s.admin("usage")
	s.logs("admin", audit.Done, `"request":"GET /api/v1/usage"`)

	testenv.Check(t, os.Rename(s.auditFile(), s.auditFile()+".1"))
	s.Reload()
	s.logs("signal", audit.Done, "reload")
	testenv.WantEqual(t, testenv.Must(os.Stat(s.auditFile())).Mode(), 0o600)
	testenv.WantEqual(t, s.Reload(func(c *config.Config) { c.Audit.File = "absent/audit.log" }), false)
	s.logs("signal", audit.Refused, "reload")
	wantWords(t, s.Run(s.Admin, rig.Gridgate, "check", "-c", s.ConfigFile).Stdout, "audit.file", "absent cannot be written")
}
