// Package bes_test drives a gateway process over BES: with zeep, with recorded requests and with the commands.
package bes_test

import (
	"bytes"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/beevik/etree"

	"gridgate/bes/protocol"
	"gridgate/federation/job"
	"gridgate/internal/e2e/rig"
	"gridgate/internal/pki"
	"gridgate/internal/testenv"
	"gridgate/soap"
	"gridgate/translators"
)

func TestMain(m *testing.M) { rig.Main(m) }

var (
	bes = protocol.Factory
	gg  = soap.Gridgate
)

// awkward holds the texts that must reach a job byte for byte.
var awkward = []string{"a b", "it's", `"q"`, "$HOME", "line\nbreak", "%s", "-n", "", " <&> ", "cr\r\n", "é\t"}

// caller sends raw SOAP as one user.
type caller struct {
	t    *testing.T
	g    *rig.Gateway
	http *http.Client
	// headers go in each envelope.
	headers string
}

func as(t *testing.T, g *rig.Gateway, user *pki.User) *caller {
	return &caller{t: t, g: g, http: g.Client(user)}
}

// reply is an answer that was sound SOAP.
type reply struct {
	*soap.Message
	status int
	text   []byte
}

func readReply(t *testing.T, response *http.Response) reply {
	t.Helper()
	text := testenv.Must(io.ReadAll(response.Body))
	message, fault := soap.Read(bytes.NewReader(text), response.Header.Get("Content-Type"), soap.Limits{MaxBytes: 1 << 30})
	if fault != nil {
		t.Fatalf("the reply (%s) is not SOAP: %v\n%s", response.Status, fault, text)
	}
	return reply{message, response.StatusCode, text}
}

func (c *caller) post(text string) reply {
	c.t.Helper()
	response, err := c.http.Post(c.g.URL+"/bes", "text/xml", strings.NewReader(text))
	if err != nil {
		c.t.Fatal(err)
	}
	defer response.Body.Close()
	return readReply(c.t, response)
}

func (c *caller) envelope(body string) string {
	return `<s:Envelope xmlns:s="http://schemas.xmlsoap.org/soap/envelope/" xmlns:bes="` + bes.URI + `" xmlns:gg="` + gg.URI +
		`" xmlns:mgmt="` + protocol.Management.URI + `" xmlns:wsa="` + soap.Addressing.URI + `" xmlns:wsse="` + soap.Security.URI +
		`"><s:Header>` + c.headers + `</s:Header><s:Body>` + body + `</s:Body></s:Envelope>`
}

func (c *caller) call(operation, children string) reply {
	c.t.Helper()
	return c.post(c.envelope("<" + operation + ">" + children + "</" + operation + ">"))
}

func jsdlOf(spec job.Spec) string {
	root, _ := translators.ToJSDL(&spec)
	_, element, _ := strings.Cut(string(soap.Marshal(root)), "\n")
	return element
}

func document(spec job.Spec) string {
	return "<bes:ActivityDocument>" + jsdlOf(spec) + "</bes:ActivityDocument>"
}

func shell(script string) job.Spec {
	return job.Spec{Executable: "/bin/sh", Arguments: []string{"-c", script}, Stdout: "out"}
}

func sleeper() job.Spec { return job.Spec{Executable: "/bin/sleep", Arguments: []string{"300"}} }

func (c *caller) create(spec job.Spec) job.ID {
	c.t.Helper()
	return c.call("bes:CreateActivity", document(spec)).created(c.t)
}

func (r reply) created(t *testing.T) job.ID {
	t.Helper()
	id := protocol.IssuedID(bes.Child(r.Body, "ActivityIdentifier"))
	if id == "" {
		t.Fatalf("no job was created: %s", r.text)
	}
	return id
}

func identifiers(ids ...job.ID) string {
	var text strings.Builder
	for _, id := range ids {
		text.WriteString("<bes:ActivityIdentifier><wsa:Address>https://h/bes?res=" + string(id) + "</wsa:Address></bes:ActivityIdentifier>")
	}
	return text.String()
}

// status waits up to a number of seconds for the job's end, and returns its ActivityStatus.
func (c *caller) status(id job.ID, seconds string) *etree.Element {
	c.t.Helper()
	r := c.call("bes:GetActivityStatuses", identifiers(id)+`<gg:Wait seconds="`+seconds+`"/>`)
	status := r.Body.FindElement("Response/ActivityStatus")
	if status == nil {
		c.t.Fatalf("no status: %s", r.text)
	}
	return status
}

// outcome is a status in short: the state, then the exit code and the backend if it has them.
func outcome(status *etree.Element) string {
	return strings.Join(strings.Fields(status.SelectAttrValue("state", "")+" "+gg.Text(status, "ExitCode")+" "+gg.Text(status, "Backend")), " ")
}

// wantFault checks a whole-request fault's type, and that its reason holds a text.
func (r reply) wantFault(t *testing.T, kind, reason string) {
	t.Helper()
	fault := r.Fault()
	if fault == nil || r.status != http.StatusInternalServerError || fault.Code != soap.Client ||
		fault.Detail.NotNil().Tag != kind || !strings.Contains(fault.Reason, reason) {
		t.Errorf("got HTTP %d %.900s\nwant %s with %q", r.status, r.text, kind, reason)
	}
}

// wantValid has xmllint check replies against the OGF's schemas.
func wantValid(t *testing.T, g *rig.Gateway, replies ...reply) {
	t.Run("schema", func(t *testing.T) {
		xmllint, schema := testenv.Program(t, "xmllint", "libxml2-utils"), testenv.Shared(t, "data/schemas/ogf/all.xsd")
		for _, r := range replies {
			cmd := g.Command(nil, xmllint, "--nonet", "--noout", "--schema", schema, "-")
			cmd.Stdin = bytes.NewReader(r.text)
			if out, err := cmd.CombinedOutput(); err != nil {
				t.Errorf("%s\n%s", out, r.text)
			}
		}
	})
}
