// Package ws_test drives a real gateway over WS-GRAM, WSRF and WS-Notification.
package ws_test

import (
	"bytes"
	"crypto/tls"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/beevik/etree"

	"gridgate/federation/job"
	"gridgate/gram/jdd"
	"gridgate/internal/config"
	"gridgate/internal/e2e/rig"
	"gridgate/internal/pki"
	"gridgate/internal/testenv"
	"gridgate/soap"
	"gridgate/soap/wsrf"
)

func TestMain(m *testing.M) { rig.Main(m) }

// caller is one user's client, in one edition.
type caller struct {
	*rig.Gateway
	*jdd.Edition
	t    *testing.T
	http *http.Client
	// seen keeps every reply and notification, for a check against the schemas.
	seen *[]*etree.Element
}

func start(t *testing.T, ed *jdd.Edition, edits ...func(*config.Config)) *caller {
	t.Helper()
	t.Parallel()
	g := rig.Start(t, edits...)
	c := &caller{g, ed, t, g.Client(g.Alice), new([]*etree.Element)}
	return c
}

func (c *caller) as(user *pki.User) *caller {
	other := *c
	other.http = c.Client(user)
	return &other
}

// checkSchemas is a subtest, which skips where the schemas are absent.
func (c *caller) checkSchemas() {
	if c.Edition != jdd.GT40 {
		return // no schemas of 4.2 were found
	}
	c.t.Run("schemas", func(t *testing.T) {
		schemas := rig.NewGT4(t)
		for _, e := range *c.seen {
			schemas.Check(t, e)
		}
	})
}

func (c *caller) service(name string) wsrf.Reference {
	return wsrf.Reference{Address: c.URL + "/wsrf/services/" + name}
}

func (c *caller) factory(kind string) wsrf.Reference {
	factory := c.service("ManagedJobFactoryService")
	factory.Parameters = []*etree.Element{c.Edition.Job.NewText("ResourceID", kind)}
	return factory
}

func (c *caller) post(address string, envelope []byte) (*etree.Element, *soap.Fault) {
	c.t.Helper()
	response, err := c.http.Post(address, "text/xml", bytes.NewReader(envelope))
	testenv.Check(c.t, err)
	defer response.Body.Close()
	reply, unreadable := soap.Read(response.Body, "text/xml", soap.Limits{})
	if unreadable != nil {
		c.t.Fatalf("the reply is %s: %v", response.Status, unreadable)
	}
	if fault := reply.Fault(); fault != nil {
		if fault.Detail != nil {
			*c.seen = append(*c.seen, fault.Detail)
		}
		return nil, fault
	}
	*c.seen = append(*c.seen, reply.Body)
	return reply.Body, nil
}

func (c *caller) try(to wsrf.Reference, body *etree.Element) (*etree.Element, *soap.Fault) {
	c.t.Helper()
	return c.post(to.Address, c.WSRF.Message(to, "urn:test", body).Marshal())
}

func (c *caller) call(to wsrf.Reference, body *etree.Element) *etree.Element {
	c.t.Helper()
	reply, fault := c.try(to, body)
	if fault != nil {
		c.t.Fatalf("the call failed: %v", fault)
	}
	return reply
}

func (c *caller) refused(to wsrf.Reference, body *etree.Element, kind, words string) {
	c.t.Helper()
	if _, fault := c.try(to, body); fault == nil || fault.Detail.NotNil().Tag != kind || !strings.Contains(fault.Reason, words) {
		c.t.Errorf("got %+v, want a %s that says %q", fault, kind, words)
	}
}

func parse(text string) *etree.Element { return testenv.Must(soap.Parse([]byte(text), soap.Limits{})) }

func (c *caller) creation(description string, before ...*etree.Element) *etree.Element {
	request := c.Edition.Job.New("createManagedJob")
	for _, e := range append(before, parse(description)) {
		request.AddChild(e)
	}
	return request
}

func (c *caller) create(description string, before ...*etree.Element) (managed wsrf.Reference, id job.ID) {
	c.t.Helper()
	managed = wsrf.ReadReference(c.call(c.factory("GW"), c.creation(description, before...)).SelectElement("managedJobEndpoint"))
	return managed, job.ID(wsrf.Key(managed.Parameters, "ResourceID"))
}

func (c *caller) reading(names ...soap.Name) *etree.Element {
	request := c.WSRF.Properties.New("GetMultipleResourceProperties")
	for _, name := range names {
		name.SetIn(c.WSRF.Properties.Add(request, "ResourceProperty"))
	}
	return request
}

// poll asks as GridWay does, and sums the reply up in its order.
func (c *caller) poll(managed wsrf.Reference) string {
	c.t.Helper()
	return summary(c.call(managed, c.reading(c.Types.Name("state"), c.Types.Name("holding"), c.Faults.Name("fault"), c.Types.Name("exitCode"))))
}

func summary(parent *etree.Element) string {
	var words []string
	for e := range parent.ChildElementsSeq() {
		if inner := e.ChildElements(); len(inner) > 0 {
			words = append(words, inner[0].Tag)
		} else {
			words = append(words, soap.Text(e))
		}
	}
	return strings.Join(words, " ")
}

func shell(script string) string {
	return "<job><executable>/bin/sh</executable><argument>-c</argument><argument>" + script + "</argument></job>"
}

func with(description, more string) string {
	return strings.Replace(description, "</job>", more+"</job>", 1)
}

// consumer listens as a Globus client does: under its user's proxy.
type consumer struct {
	*caller
	reference wsrf.Reference
	told      chan *soap.Message
}

func (c *caller) listen(user *pki.User) *consumer {
	l := &consumer{caller: c, told: make(chan *soap.Message, 100)}
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if message, fault := soap.Read(r.Body, "text/xml", soap.Limits{}); fault == nil && wsrf.Key(message.Headers, "Key") == "k1" {
			l.told <- message
		}
	}))
	server.TLS = &tls.Config{Certificates: []tls.Certificate{*user.Proxy.TLS()}}
	server.StartTLS()
	c.t.Cleanup(server.Close)
	l.reference = wsrf.Reference{Address: server.URL + "/consumer", Parameters: []*etree.Element{soap.Namespace{Prefix: "c", URI: "urn:c"}.NewText("Key", "k1")}}
	return l
}

func (l *consumer) subscription(topic soap.Name) *etree.Element {
	return wsrf.Subscription{Generation: l.WSRF, Consumer: l.reference, Topic: topic}.Element()
}

func (l *consumer) next() *etree.Element {
	l.t.Helper()
	select {
	case message := <-l.told:
		*l.seen = append(*l.seen, message.Body)
		return message.Body.FindElement(".//Message/*")
	case <-time.After(rig.Patience):
		l.t.Fatal("no notification came")
		return nil
	}
}

// until passes over the notifications before the one that is wanted, but not over an end.
func (l *consumer) until(want string) {
	l.t.Helper()
	for got := ""; got != want; {
		if got = summary(l.next()); got != want && (strings.HasPrefix(got, "Done") || strings.HasPrefix(got, "Failed")) {
			l.t.Fatalf("told %q, want %q", got, want)
		}
	}
}
