package bes

import (
	"bytes"
	"context"

	"github.com/beevik/etree"

	"gridgate/bes/protocol"
	"gridgate/internal/overload"
	"gridgate/soap"
)

// mostEchoed bounds the elements of an identifier that is echoed as it came.
const mostEchoed = 1000

const usualResponseBytes = 1 << 10

// deferred is content that is made only as it is written.
type deferred struct {
	*etree.CharData
	write func(etree.Writer, *etree.WriteSettings)
}

func (d deferred) WriteTo(w etree.Writer, settings *etree.WriteSettings) { d.write(w, settings) }

// respondToEach gives a reply one response for each activity, in their order, with a fault if fill returns an error.
// Each becomes text before the next is made, since a tree of them all would take several times the memory.
func (h *handler) respondToEach(ctx context.Context, c *call, reply *etree.Element, activities []activity, fill func(activity, *etree.Element) error) {
	factory.Declare(reply)
	gg.Declare(reply)
	scope := reply.Copy()
	reply.AddChild(deferred{etree.NewText(""), func(w etree.Writer, settings *etree.WriteSettings) {
		var text bytes.Buffer
		text.Grow(usualResponseBytes)
		var tally overload.Tally
		tally.Allow(h.Limits.BodyBytes, len(activities))
		for _, a := range activities {
			response := c.operation.Add(scope, "Response")
			err := tally.Next(ctx)
			if h.echo(response, a, err == nil); err == nil {
				err = fill(a, response)
			}
			h.addFault(c, response, err)
			response.WriteTo(&text, settings)
			scope.RemoveChild(response)
			tally.Add(text.Len())
			_, _ = text.WriteTo(w) // it is in memory
		}
	}})
}

// echo repeats an identifier. Where that could cost much, the gateway's own reference takes its place.
func (h *handler) echo(response *etree.Element, a activity, hasRoom bool) {
	elements := 0
	soap.Walk(a.identifier, func(*etree.Element) { elements++ })
	if hasRoom && elements <= mostEchoed {
		response.AddChild(soap.Detach(a.identifier))
	} else {
		protocol.WriteReference(factory.Add(response, "ActivityIdentifier"), h.factoryURL, a.id)
	}
}
