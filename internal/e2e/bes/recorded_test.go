package bes_test

import (
	"bufio"
	"crypto/tls"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"golang.org/x/crypto/bcrypt"

	"gridgate/certs"
	"gridgate/federation/job"
	"gridgate/internal/config"
	"gridgate/internal/e2e/rig"
	"gridgate/internal/testenv"
)

var contentLength = regexp.MustCompile(`(?i)Content-Length: \d+`)

// myProxy would send the gateway to a host that is not the test's. Package gridway tries it with a real server.
var myProxy = regexp.MustCompile(`(?s)<MyProxy .*</MyProxy>`)

// replay sends a request's own line and headers, so that its HTTP version and path arrive as they were.
func replay(t *testing.T, g *rig.Gateway, credential *certs.Credential, head, body string) reply {
	t.Helper()
	conn := testenv.Must(tls.Dial("tcp", strings.TrimPrefix(g.URL, "https://"), g.Trust().HostClient(credential, "localhost")))
	defer conn.Close()
	head = contentLength.ReplaceAllString(strings.TrimSpace(head), fmt.Sprint("Content-Length: ", len(body)))
	testenv.Must(fmt.Fprint(conn, strings.ReplaceAll(head, "\n", "\r\n"), "\r\n\r\n", body))
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	return readReply(t, response)
}

// needs gives, for each operation, the path to what its clients read in a reply.
var needs = map[string]string{
	"CreateActivity":               "ActivityIdentifier/ReferenceParameters/ID",
	"GetActivityStatuses":          "Response/ActivityStatus[@state='Running']",
	"GetActivityDocuments":         "Response/JobDefinition/JobDescription",
	"TerminateActivities":          "Response[Terminated='true']",
	"GetFactoryAttributesDocument": "FactoryResourceAttributesDocument/ContainedResource[@xsi:type]",
	"StopAcceptingNewActivities":   ".",
}

func TestRecordedRequests(t *testing.T) {
	t.Parallel()
	files := testenv.Must(filepath.Glob(filepath.Join(testenv.Shared(t, "data/requests/bes"), "*.xml")))
	if len(files) == 0 {
		t.Fatal("there are no recordings")
	}
	g := rig.Start(t, func(c *config.Config) {
		alice := &c.Identity.Rules[0]
		alice.Admin, alice.Username = true, "alice"
		alice.PasswordHash = string(testenv.Must(bcrypt.GenerateFromPassword([]byte("example-password"), bcrypt.MinCost)))
	})
	for _, file := range files {
		name := strings.TrimSuffix(filepath.Base(file), ".xml")
		t.Run(name, func(t *testing.T) {
			alice := as(t, g, g.Alice)
			alice.call("mgmt:StartAcceptingNewActivities", "")
			id := alice.create(sleeper())
			defer alice.call("bes:TerminateActivities", identifiers(id))
			g.Await(id, job.Running)
			head := string(testenv.Must(os.ReadFile(strings.TrimSuffix(file, "xml") + "headers")))
			body := strings.ReplaceAll(string(testenv.Must(os.ReadFile(file))), "job-0001", string(id))
			body = myProxy.ReplaceAllString(body, "")
			credential := g.Alice.Proxy
			if strings.Contains(body, "#PasswordText") {
				credential = nil
			}
			r := replay(t, g, credential, head, body)
			if strings.Contains(body, "gsiftp:") {
				r.wantFault(t, invalid, "delegated proxy")
				// The rest of GridWay's job is taken.
				r = replay(t, g, credential, head, strings.ReplaceAll(body, "gsiftp://localhost", "file://"+g.Shared()))
			}
			checkRecorded(t, g, name, head, r)
		})
	}
}

func checkRecorded(t *testing.T, g *rig.Gateway, name, head string, r reply) {
	operation, text := name[strings.LastIndexByte(name, '-')+1:], string(r.text)
	switch {
	case strings.Contains(name, "digest"):
		r.wantFault(t, notAuthorized, "PasswordDigest")
	case r.status != http.StatusOK || r.Body.Tag != operation+"Response" || r.Body.FindElement(needs[operation]) == nil:
		t.Errorf("got HTTP %d %s", r.status, text)
	case strings.Contains(text, "mustUnderstand"):
		t.Errorf("Axis fails on a mandatory header: %s", text)
	case operation == "CreateActivity" && !regexp.MustCompile(`<ID [^>]*>[a-z0-9-]+</ID><unic:ResourceId `).MatchString(text):
		t.Errorf("GridWay finds no id in %s", text)
	}
	const both = "<bes:Cancelled>true</bes:Cancelled><bes:Terminated>"
	draft := operation == "TerminateActivities" && (strings.Contains(head, "gSOAP/2.7") || strings.Contains(head, "Axis/1.4"))
	if strings.Contains(text, both) != draft {
		t.Errorf("the dialect is wrong: %s", text)
	}
	r.text = []byte(strings.Replace(text, both, "<bes:Terminated>", 1))
	wantValid(t, g, r)
}

func TestGridWaysPathsAndInventedReferences(t *testing.T) {
	t.Parallel()
	g := rig.Start(t)
	alice := as(t, g, g.Alice)
	id := string(alice.create(sleeper()))
	for path, identifier := range map[string]string{
		"/gridsam/services/bes?wsdl":             "<wsa:Address>https://h/gridsam/services/bes?wsdl/" + id + "</wsa:Address>",
		"//SITE/services/BESFactory?res=default": "<wsa:Address>https://h/</wsa:Address><wsa:ReferenceParameters><J><ID>" + id + "</ID></J></wsa:ReferenceParameters>",
	} {
		r := replay(t, g, g.Alice.Proxy, "POST "+path+" HTTP/1.0\nUser-Agent: Axis/1.4\nContent-Length: 0",
			alice.envelope("<bes:TerminateActivities><bes:ActivityIdentifier>"+identifier+"</bes:ActivityIdentifier></bes:TerminateActivities>"))
		if r.Body.FindElement("Response[Cancelled='true'][Terminated='true']") == nil {
			t.Errorf("%s: got %s", path, r.text)
		}
	}
}
