package soap

import (
	"fmt"
	"io"
	"mime"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/beevik/etree"

	"gridgate/internal/spool"
)

// Version is an edition of SOAP. The zero value is 1.1.
type Version int

// The editions of SOAP.
const (
	V11 Version = iota
	V12
)

const mediaType12 = "application/soap+xml"

var envelopes = [...]Namespace{
	V11: {"soap", "http://schemas.xmlsoap.org/soap/envelope/"},
	V12: {"env", "http://www.w3.org/2003/05/soap-envelope"},
}

// ContentType is the HTTP content type of a message.
func (v Version) ContentType() string {
	if v == V12 {
		return mediaType12 + "; charset=utf-8"
	}
	return "text/xml; charset=utf-8"
}

// Message is the content of an envelope.
type Message struct {
	Version Version
	// Headers leaves out those meant for another node.
	Headers []*etree.Element
	// Body is the first child of the envelope's Body.
	Body *etree.Element
}

// Read parses a message from an HTTP body. If it cannot, it returns the fault that says why, and a message
// with just the Version in which to say it.
func Read(body io.Reader, contentType string, limits Limits) (*Message, *Fault) {
	message := &Message{}
	// The envelope decides, so a content type that cannot be parsed does no harm.
	mediaType, parameters, _ := mime.ParseMediaType(contentType)
	if mediaType == mediaType12 {
		message.Version = V12
	}
	data, err := io.ReadAll(io.LimitReader(body, limits.withDefaults().MaxBytes+1))
	if err != nil {
		return message, Faultf(Client, "the message was cut short: %v", err)
	}
	root, err := parse(data, parameters["charset"], limits)
	if err != nil {
		return message, Faultf(Client, "%v", err)
	}
	return message, message.open(root)
}

func (m *Message) open(root *etree.Element) *Fault {
	switch {
	case envelopes[V11].Is(root, "Envelope"):
		m.Version = V11
	case envelopes[V12].Is(root, "Envelope"):
		m.Version = V12
	case root.Tag == "Envelope":
		return Faultf(VersionMismatch, "the Envelope's namespace %q is neither SOAP 1.1 nor SOAP 1.2", root.NamespaceURI())
	default:
		return Faultf(Client, "the message is <%s>, not a SOAP Envelope", root.FullTag())
	}
	envelope := envelopes[m.Version]
	for header := range envelope.Child(root, "Header").NotNil().ChildElementsSeq() {
		role := envelope.Attr(header, "actor") + envelope.Attr(header, "role")
		if role == "" || strings.HasSuffix(role, "/next") || strings.HasSuffix(role, "/ultimateReceiver") {
			m.Headers = append(m.Headers, header)
		}
	}
	children := envelope.Child(root, "Body").NotNil().ChildElements()
	if len(children) == 0 {
		return Faultf(Client, "the SOAP Body is missing or empty")
	}
	m.Body = children[0]
	return nil
}

// CheckHeaders returns a fault for the first mandatory header that is not WS-Addressing or WS-Security, and
// whose local name is not among those given.
func (m *Message) CheckHeaders(understood ...string) *Fault {
	for _, header := range m.Headers {
		known := isAddressing(header) || Security.Is(header, "Security") || slices.Contains(understood, header.Tag)
		if !known && True(envelopes[m.Version].Attr(header, "mustUnderstand")) {
			return Faultf(MustUnderstand, "the header {%s}%s is not understood", header.NamespaceURI(), header.Tag)
		}
	}
	return nil
}

// Marshal writes the message in its envelope, which adopts its elements.
func (m *Message) Marshal() []byte { return Marshal(m.envelope()) }

func (m *Message) envelope() *etree.Element {
	envelope := envelopes[m.Version]
	root := envelope.New("Envelope")
	if len(m.Headers) > 0 {
		holder := envelope.Add(root, "Header")
		for _, header := range m.Headers {
			holder.AddChild(header)
		}
	}
	envelope.Add(root, "Body").AddChild(m.Body)
	return root
}

// Reply answers m over HTTP.
func (m *Message) Reply(w http.ResponseWriter, action string, body *etree.Element) error {
	return m.respond(w, http.StatusOK, action, body)
}

// Refuse answers m over HTTP with a fault.
func (m *Message) Refuse(w http.ResponseWriter, action string, fault *Fault) error {
	status := http.StatusInternalServerError
	if m.Version == V12 && fault.Code == Client {
		status = http.StatusBadRequest
	}
	return m.respond(w, status, action, fault.element(m.Version))
}

func (m *Message) respond(w http.ResponseWriter, status int, action string, body *etree.Element) error {
	reply := Message{Version: m.Version, Headers: m.replyHeaders(action), Body: body}
	var data spool.Spool
	write(&data, reply.envelope())
	w.Header().Set("Content-Type", m.Version.ContentType())
	w.Header().Set("Content-Length", strconv.Itoa(data.Len()))
	w.WriteHeader(status)
	if _, err := data.WriteTo(w); err != nil {
		return fmt.Errorf("sending the reply: %w", err)
	}
	return nil
}
