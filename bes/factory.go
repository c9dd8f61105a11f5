package bes

import (
	"context"
	"math"
	"slices"

	"github.com/beevik/etree"

	"gridgate/bes/protocol"
	"gridgate/certs"
	"gridgate/internal/overload"
	"gridgate/soap"
)

// mostReferences keeps the attributes cheap to poll. ListActivities has no such bound.
const mostReferences = 1000

func (h *handler) attributes(ctx context.Context, c *call, reply *etree.Element) error {
	snapshot, err := h.Federation.Site(ctx)
	if err != nil {
		return err
	}
	site := protocol.Site{Name: h.Name, Accepting: snapshot.Accepting, Jobs: snapshot.Jobs, CPUs: snapshot.Slots.Total, Slots: &snapshot.Slots}
	for _, b := range snapshot.Backends {
		if c.who.Name == "" && !slices.Contains(h.Published, b.Name) {
			continue
		}
		site.Backends = append(site.Backends, protocol.Resource{
			Name: h.Federation.Shown(c.who, b.Name), Type: b.Type, Health: string(b.Health), Total: b.Total, Free: b.Free,
			OS: b.OS, Architecture: b.Architecture, MemoryBytes: b.MemoryBytes,
		})
	}
	lists := protocol.Lists{FactoryURL: h.factoryURL, Resources: c.wants("ContainedResources")}
	if c.who.Name != "" && c.who.Need(certs.Read) == nil && c.wants("ActivityReferences") {
		if lists.Activities, err = h.Federation.IDs(ctx, c.who, mostReferences); err != nil {
			return err
		}
	}
	protocol.AddSite(reply, &site, lists)
	return nil
}

// wants reads the HPC Basic Profile's BasicFilter. A list that it does not mention is wanted.
func (c *call) wants(list string) bool {
	choice := c.Body.SelectElement("BasicFilter").NotNil().SelectElement(list)
	return choice == nil || soap.True(soap.Text(choice))
}

func (h *handler) list(ctx context.Context, c *call, reply *etree.Element) error {
	ids, err := h.Federation.IDs(ctx, c.who, math.MaxInt)
	if len(ids) > overload.ManyItems {
		if err := overload.From(ctx).Enlarge(ctx); err != nil {
			return err
		}
	}
	for _, id := range ids {
		if _, _, isMember := id.InSweep(); !isMember { // a sweep stands for its members
			gg.AddText(reply, "ID", string(id))
		}
	}
	return err
}

func (h *handler) setAccepting(ctx context.Context, c *call, _ *etree.Element) error {
	return h.Federation.SetAccepting(ctx, c.who, c.operation == protocol.StartAcceptingNewActivities)
}
