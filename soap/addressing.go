package soap

import (
	"slices"
	"strings"

	"github.com/beevik/etree"
)

// Addressing is WS-Addressing 1.0.
var Addressing = Namespace{"wsa", "http://www.w3.org/2005/08/addressing"}

// addressingDrafts starts the namespace of each draft that older toolkits send.
const addressingDrafts = "http://schemas.xmlsoap.org/ws/"

func isAddressing(e *etree.Element) bool {
	uri := e.NamespaceURI()
	return uri == Addressing.URI || strings.HasPrefix(uri, addressingDrafts) && strings.HasSuffix(uri, "/addressing")
}

// Address adds the headers that say where a request goes and what it asks.
func (m *Message) Address(to, action string) {
	m.Headers = append(m.Headers, Addressing.NewText("To", to), Addressing.NewText("Action", action))
}

// replyHeaders answers in the edition of WS-Addressing that the request used, if it used one. None of them is
// mandatory, since Axis fails a call whose reply has such a header.
func (m *Message) replyHeaders(action string) []*etree.Element {
	first := slices.IndexFunc(m.Headers, isAddressing)
	if first < 0 {
		return nil
	}
	edition := Namespace{Addressing.Prefix, m.Headers[first].NamespaceURI()}
	headers := []*etree.Element{edition.NewText("Action", action)}
	for _, header := range m.Headers {
		if edition.Is(header, "MessageID") {
			return append(headers, edition.NewText("RelatesTo", Text(header)))
		}
	}
	return headers
}
