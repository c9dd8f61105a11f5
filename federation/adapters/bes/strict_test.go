package bes_test

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/beevik/etree"

	"gridgate/bes/protocol"
	"gridgate/internal/config"
	"gridgate/internal/e2e/rig"
	"gridgate/internal/testenv"
	"gridgate/soap"
)

// strict is a BES site that is no gridgate. It checks each request against the OGF's schemas, takes no
// extension, and wants its endpoint references back whole. A gateway behind it runs the jobs.
type strict struct {
	*rig.Gateway
	t      *testing.T
	url    string
	inner  *http.Client
	schema string

	// draft answers in the schema's draft edition.
	draft atomic.Bool
	// mostIDs is the largest query that it takes.
	mostIDs atomic.Int64
	// dropsReplies takes a job and then hangs up.
	dropsReplies atomic.Bool
	creates      atomic.Int64
	// mounts turns the URLs of a storage server into the site's own paths. It may be nil.
	mounts *strings.Replacer
}

var vendor = soap.Namespace{Prefix: "v", URI: "urn:example:vendor"}

func startStrict(t *testing.T, edits ...func(*config.Config)) *strict {
	t.Helper()
	s := &strict{Gateway: startLower(t, edits...), t: t}
	s.inner = s.Client(s.Alice)
	s.mostIDs.Store(50)
	// The schemas are not the project's. Without them, the site still checks all the rest.
	if schema := filepath.Join(testenv.Root(t), "../shared/data/schemas/ogf/all.xsd"); exists(schema) {
		testenv.Program(t, "xmllint", "libxml2-utils")
		s.schema = schema
	}
	server := httptest.NewServer(s)
	t.Cleanup(server.Close)
	s.url = server.URL + "/services/factory"
	return s
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func (s *strict) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	text, err := io.ReadAll(r.Body)
	if err != nil {
		return // the client has been closed
	}
	request, fault := soap.Read(bytes.NewReader(text), "text/xml", soap.Limits{})
	if fault != nil || bytes.Contains(text, []byte(soap.Gridgate.URI)) {
		s.t.Errorf("the request is not standard BES (%v): %s", fault, text)
		return
	}
	s.validate(request.Body)
	identifiers := protocol.Factory.Children(request.Body, "ActivityIdentifier")
	if int64(len(identifiers)) > s.mostIDs.Load() {
		_ = request.Refuse(w, "", soap.Faultf(soap.Client, "too many activities")) // the client may have gone
		return
	}
	for _, identifier := range identifiers {
		parameter := vendor.Child(soap.Addressing.Child(identifier, "ReferenceParameters"), "Ticket")
		if parameter == nil || vendor.Attr(parameter, "seal") != "a&b" || soap.Addressing.Child(identifier, "Metadata") == nil {
			s.t.Errorf("the reference did not come back whole: %s", soap.Marshal(identifier))
			return
		}
		vendor.AddText(identifier, "ID", soap.Text(parameter))
	}
	forwarded := string(request.Marshal())
	if s.mounts != nil {
		forwarded = s.mounts.Replace(forwarded)
	}
	response, err := s.inner.Post(s.URL+"/bes", "text/xml", strings.NewReader(forwarded))
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	defer response.Body.Close()
	reply, _ := soap.Read(response.Body, "text/xml", soap.Limits{})
	if request.Body.Tag == protocol.CreateActivity.Name {
		if s.creates.Add(1); s.dropsReplies.Load() {
			panic(http.ErrAbortHandler)
		}
	}
	s.disguise(reply.Body)
	w.Header().Set("Content-Type", "text/xml")
	w.WriteHeader(response.StatusCode)
	_, _ = w.Write(ownDeclarations.ReplaceAll(reply.Marshal(), nil))
}

var ownDeclarations = regexp.MustCompile(` xmlns:gg="[^"]*"`)

func (s *strict) validate(body *etree.Element) {
	if s.schema == "" {
		return
	}
	xmllint := exec.Command("xmllint", "--nonet", "--noout", "--schema", s.schema, "-")
	xmllint.Stdin = bytes.NewReader(soap.Marshal(soap.Detach(body)))
	if output, err := xmllint.CombinedOutput(); err != nil {
		s.t.Errorf("%s is not valid: %s", body.Tag, output)
	}
}

// disguise rewrites a gateway's reply as another vendor's, who like UNICORE tells exit codes.
func (s *strict) disguise(e *etree.Element) {
	if id := protocol.IssuedID(e); id != "" {
		e.Child = nil
		soap.Addressing.AddText(e, "Address", s.url)
		vendor.SetAttr(vendor.AddText(soap.Addressing.Add(e, "ReferenceParameters"), "Ticket", string(id)), "seal", "a&b")
		soap.Addressing.Add(e, "Metadata")
	}
	for _, child := range e.ChildElements() {
		switch {
		case soap.Gridgate.Is(child, "ExitCode"):
			vendor.AddText(e, "ExitCode", soap.Text(child))
			e.RemoveChild(child)
		case soap.Gridgate.Is(child, child.Tag):
			e.RemoveChild(child)
		case s.draft.Load():
			child.Tag = strings.NewReplacer("Terminated", "Cancelled", "UnknownActivityIdentifier", "InvalidActivityIdentifier").Replace(child.Tag)
			fallthrough
		default:
			s.disguise(child)
		}
	}
}

func (s *strict) String() string {
	return fmt.Sprintf("a site that was sent %d jobs", s.creates.Load())
}
