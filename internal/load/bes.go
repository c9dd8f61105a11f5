package load

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/beevik/etree"

	"gridgate/bes/protocol"
	"gridgate/federation/job"
	"gridgate/soap"
	"gridgate/translators"
)

// besSite names a job by the XML of its ActivityIdentifier.
type besSite struct {
	endpoint
	login  *soap.UsernameToken
	create []byte
}

func openBES(t Target) (service, error) {
	to, err := endpointOf(t)
	if err != nil {
		return nil, err
	}
	if strings.Trim(to.Path, "/") == "" {
		to.Path = "/bes"
	}
	s := &besSite{endpoint: to, login: t.Login}
	definition, _ := translators.ToJSDL(&t.Job) // JSDL can say all of a command and a queue
	document := protocol.Factory.New("ActivityDocument")
	document.AddChild(definition)
	s.create = s.envelop(protocol.CreateActivity, Fragment(document))
	return s, nil
}

// Fragment is an element's XML, without the declaration that starts a document.
func Fragment(e *etree.Element) string {
	text := string(soap.Marshal(soap.Detach(e)))
	if strings.HasPrefix(text, "<?xml") {
		_, text, _ = strings.Cut(text, "?>")
	}
	return strings.TrimSpace(text)
}

func (s *besSite) envelop(operation protocol.Operation, content ...string) []byte {
	const mark = "the-content-goes-here"
	message := soap.Message{Body: operation.NewText(operation.Name, mark)}
	if message.Address(s.String(), operation.Action()); s.login != nil {
		message.SignIn(*s.login)
	}
	text := string(message.Marshal())
	at := strings.LastIndex(text, mark)
	headers := fmt.Sprintf("Content-Type: %s\r\nSOAPAction: %q\r\n", message.Version.ContentType(), operation.Action())
	return s.request(http.MethodPost, s.RequestURI(), headers, text[:at]+strings.Join(content, "")+text[at+len(mark):])
}

// batch is what sites other than gridgate are known to take.
func (s *besSite) batch() int { return 50 }

func (s *besSite) connect(ctx context.Context) (connection, error) {
	c := &besConnection{s, wire{to: s.endpoint}}
	return c, c.dial(ctx)
}

type besConnection struct {
	site *besSite
	wire
}

// send returns a reply that holds the words, which only a success does.
func (c *besConnection) send(request []byte, words ...string) (reply, error) {
	r, err := c.exchange(request)
	if err != nil {
		return r, err
	}
	succeeded := r.StatusCode == http.StatusOK
	for _, word := range words {
		succeeded = succeeded && r.has(word)
	}
	if succeeded {
		return r, nil
	}
	message, unreadable := soap.Read(bytes.NewReader(r.body), r.Header.Get("Content-Type"), soap.Limits{})
	if unreadable != nil {
		return r, r.unexpected()
	}
	fault := message.Fault()
	if inner := protocol.Factory.Child(protocol.Factory.Child(message.Body, "Response"), "Fault"); inner != nil {
		fault = soap.ReadFault(inner)
	}
	if fault == nil {
		return r, r.unexpected()
	}
	refusal := protocol.ReadFault(fault)
	if refusal.Code == job.OverLimit || refusal.Code == job.Closed {
		return r, r.refusal(busy{refusal, usualWait})
	}
	return r, r.refusal(refusal)
}

func (c *besConnection) submit() (string, error) {
	r, err := c.send(c.site.create, "CreateActivityResponse", "ActivityIdentifier")
	return string(r.body), err
}

func (c *besConnection) nameIn(receipt string) (string, error) {
	message, unreadable := soap.Read(strings.NewReader(receipt), "", soap.Limits{})
	if unreadable != nil {
		return "", unreadable
	}
	reference := protocol.Factory.Child(message.Body, "ActivityIdentifier")
	if reference == nil {
		return "", errors.New("the site's reply names no activity")
	}
	return Fragment(reference), nil
}

func (c *besConnection) query(name string) []byte {
	return c.site.envelop(protocol.GetActivityStatuses, name)
}

func (c *besConnection) ask(query []byte) error {
	_, err := c.send(query, "GetActivityStatusesResponse", " state=")
	return err
}

// each returns an operation's response for each job.
func (c *besConnection) each(operation protocol.Operation, names []string) ([]*etree.Element, error) {
	r, err := c.send(c.site.envelop(operation, names...), operation.Name+"Response")
	if err != nil {
		return nil, err
	}
	message, unreadable := soap.Read(bytes.NewReader(r.body), r.Header.Get("Content-Type"), soap.Limits{})
	if unreadable != nil {
		return nil, unreadable
	}
	responses := operation.Children(message.Body, "Response")
	if len(responses) != len(names) {
		return nil, fmt.Errorf("the site gave %d responses for %d activities", len(responses), len(names))
	}
	return responses, nil
}

func faultIn(response *etree.Element) error {
	if fault := protocol.Factory.Child(response, "Fault"); fault != nil {
		return protocol.ReadFault(soap.ReadFault(fault))
	}
	return errors.New("the site refused, and gave no reason")
}

func (c *besConnection) outcomes(names []string) ([]outcome, error) {
	responses, err := c.each(protocol.GetActivityStatuses, names)
	outcomes := make([]outcome, len(responses))
	for i, response := range responses {
		status := protocol.Factory.Child(response, "ActivityStatus")
		if status == nil {
			outcomes[i] = outcome{true, faultIn(response).Error()}
			continue
		}
		summary, err := protocol.ReadStatus(status)
		if err != nil {
			return nil, err
		}
		outcomes[i] = outcomeOf(summary)
	}
	return outcomes, err
}

// cancel leaves it to outcomes to say whether it worked, since a job may end by itself meanwhile.
func (c *besConnection) cancel(names []string) error {
	_, err := c.each(protocol.TerminateActivities, names)
	return err
}

func (c *besConnection) clean(names []string) error {
	if reference, err := soap.Parse([]byte(names[0]), soap.Limits{}); err != nil || protocol.IssuedID(reference) == "" {
		return err // only a gridgate can
	}
	responses, err := c.each(protocol.CleanActivities, names)
	for _, response := range responses {
		if !soap.True(soap.Gridgate.Text(response, "Cleaned")) {
			return faultIn(response)
		}
	}
	return err
}
