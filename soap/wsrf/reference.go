package wsrf

import (
	"crypto/rand"

	"github.com/beevik/etree"

	"gridgate/soap"
)

// Reference is an endpoint reference.
type Reference struct {
	Address string
	// Parameters come back as the headers of each message to the endpoint.
	Parameters []*etree.Element
}

// ReadReference reads one of either generation, as loosely as real clients write them. e may be nil.
func ReadReference(e *etree.Element) Reference {
	var r Reference
	for part := range e.NotNil().ChildElementsSeq() {
		switch part.Tag {
		case "Address":
			r.Address = soap.Text(part)
		case Draft.parameters, Standard.parameters:
			for parameter := range part.ChildElementsSeq() {
				r.Parameters = append(r.Parameters, soap.Detach(parameter))
			}
		}
	}
	return r
}

// Key is the text of the first of the elements that has a local name. It finds a resource's key among a
// message's headers or a reference's parameters.
func Key(elements []*etree.Element, local string) string {
	for _, e := range elements {
		if e.Tag == local {
			return soap.Text(e)
		}
	}
	return ""
}

// Write fills e with a reference, and returns it.
func (g *Generation) Write(e *etree.Element, r Reference) *etree.Element {
	g.Addressing.AddText(e, "Address", r.Address)
	if len(r.Parameters) > 0 {
		holder := g.Addressing.Add(e, g.parameters)
		for _, parameter := range r.Parameters {
			holder.AddChild(parameter.Copy())
		}
	}
	return e
}

// Message addresses a body to an endpoint.
func (g *Generation) Message(to Reference, action string, body *etree.Element) *soap.Message {
	anonymous := g.Addressing.URI + "/anonymous"
	if g == Draft {
		anonymous = g.Addressing.URI + "/role/anonymous"
	}
	message := &soap.Message{Body: body, Headers: []*etree.Element{
		g.Addressing.NewText("MessageID", "uuid:"+rand.Text()), g.Addressing.NewText("To", to.Address),
		g.Addressing.NewText("Action", action), g.Write(g.Addressing.New("From"), Reference{Address: anonymous}),
	}}
	for _, parameter := range to.Parameters {
		header := parameter.Copy()
		if g == Standard {
			g.Addressing.SetAttr(header, "IsReferenceParameter", "true")
		}
		message.Headers = append(message.Headers, header)
	}
	return message
}
