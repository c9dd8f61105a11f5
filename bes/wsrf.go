package bes

import (
	"cmp"
	"context"
	"slices"

	"github.com/beevik/etree"

	"gridgate/bes/protocol"
	"gridgate/federation"
	"gridgate/federation/job"
	"gridgate/internal/wsrfhost"
	"gridgate/soap"
	"gridgate/soap/wsrf"
)

// Front is the name under which the federation knows this protocol's jobs and subscriptions.
const Front = "bes"

var (
	activityNamespace = soap.Namespace{Prefix: "act", URI: "http://schemas.ggf.org/bes/2006/08/bes-activity"}
	topics            = []soap.Name{factory.Name("ActivityStatus"), activityNamespace.Name("Status")}
)

// serveResource answers WSRF and WS-Notification on the activity that a request is addressed to, or else on
// the factory.
func (h *handler) serveResource(ctx context.Context, c *call, g *wsrf.Generation) (reply *etree.Element, err error) {
	// GridWay's factory URL in the UNICORE dialect names the factory in the same way.
	id := job.ID(cmp.Or(wsrf.Key(c.Headers, "ID"), wsrf.Key(c.Headers, "ResourceId"), c.request.URL.Query().Get("res")))
	onFactory := id == "" || id == "default_bes_factory"
	var resource *wsrf.Resource
	switch err = h.authenticate(c, onFactory && c.Body.NamespaceURI() == g.Properties.URI); {
	case err != nil:
	case onFactory:
		resource, err = h.factoryResource(ctx, c)
	default:
		resource, err = h.activityResource(ctx, c, id)
	}
	if err == nil {
		reply, err = resource.Serve(c.Body)
	}
	if err != nil {
		return nil, h.WSRF.Fault(g, c.Body, err)
	}
	return reply, nil
}

func (h *handler) factoryResource(ctx context.Context, c *call) (*wsrf.Resource, error) {
	reply := factory.New("Response")
	if err := h.attributes(ctx, c, reply); err != nil {
		return nil, err
	}
	document := reply.ChildElements()[0]
	resource := &wsrf.Resource{
		Document: factory.Name(document.Tag), Producer: h.WSRF.Producer(ctx, c.who, topics, wsrfhost.Subject{Front: Front, AllJobs: true}),
	}
	names := []soap.Name{gg.Name("Slots")}
	for _, local := range slices.Backward([]string{
		"BasicResourceAttributesDocument", "IsAcceptingNewActivities", "CommonName", "LongDescription", "TotalNumberOfActivities", "ActivityReference",
		"TotalNumberOfContainedResources", "ContainedResource", "NamingProfile", "BESExtension", "LocalResourceManagerType",
	}) {
		names = slices.Insert(names, 0, factory.Name(local))
	}
	for _, name := range names {
		resource.Properties = append(resource.Properties, wsrf.Property{Name: name, Values: func() (values []*etree.Element) {
			for _, e := range name.Children(document, name.Local) {
				values = append(values, soap.Detach(e))
			}
			return values
		}})
	}
	return resource, nil
}

func (h *handler) activityResource(ctx context.Context, c *call, id job.ID) (*wsrf.Resource, error) {
	j, err := h.WSRF.Job(ctx, c.who, id)
	if err != nil {
		return nil, err
	}
	definition, _, err := h.document(ctx, c, activity{id: id})
	if err != nil {
		return nil, err
	}
	producer := h.WSRF.Producer(ctx, c.who, topics, wsrfhost.Subject{Front: Front}, id)
	producer.Current = func(soap.Name) *etree.Element { return statusChange(h.factoryURL, j.Summary()) }
	return &wsrf.Resource{
		Document: activityNamespace.Name("ActivityResourceAttributesDocument"), Producer: producer,
		Lifetime: h.WSRF.JobLifetime(ctx, c.who, j.DestroyAt, id),
		Properties: []wsrf.Property{
			wsrf.One(activityNamespace.Name("Status"), func(e *etree.Element) { protocol.WriteStatus(e, j.Summary()) }),
			wsrf.One(activityNamespace.Name("ActivityDocument"), func(e *etree.Element) { e.AddChild(definition.Copy()) }),
			wsrf.One(activityNamespace.Name("FactoryReference"), func(e *etree.Element) { wsrf.Standard.Write(e, wsrf.Reference{Address: h.factoryURL}) }),
		},
	}, nil
}

func statusChange(factoryURL string, summary job.Summary) *etree.Element {
	e := gg.New("StatusChange")
	protocol.WriteReference(factory.Add(e, "ActivityIdentifier"), factoryURL, summary.ID)
	protocol.AddStatus(e, summary)
	return e
}

// Teller words the notifications of a gateway at a base URL.
func Teller(baseURL string) wsrfhost.Teller {
	return func(_ context.Context, event wsrfhost.Event) (wsrfhost.Telling, error) {
		summary := event.Job.Summary()
		if summary.State != event.State { // the rest may be of a later state
			summary = job.Summary{ID: summary.ID, Name: summary.Name, Owner: summary.Owner, Submitted: summary.Submitted, State: event.State}
		}
		message := statusChange(baseURL+"/bes", summary)
		producer := wsrf.ReadReference(message.ChildElements()[0])
		if event.Subject.AllJobs {
			producer = wsrf.Reference{Address: baseURL + "/bes"}
		}
		return wsrfhost.Telling{Producer: producer, Message: message}, nil
	}
}

// isWish reports whether an element beside a job is one that grantWishes reads.
func isWish(e *etree.Element) bool {
	return wsrf.GenerationOf(e) != nil && (e.Tag == "Subscribe" || e.Tag == "TerminationTime")
}

// grantWishes gives a submission the lifetime and the subscriptions that come with it.
func (h *handler) grantWishes(ctx context.Context, c *call, submission *federation.Submission) (made []*wsrfhost.Subscribed, err error) {
	for _, e := range slices.Concat(c.Body.ChildElements(), factory.Child(c.Body, "ActivityDocument").ChildElements()) {
		switch {
		case !isWish(e):
		case e.Tag == "TerminationTime":
			if submission.DestroyAt, err = wsrf.ReadTime(e); err != nil {
				return made, blame(e.Tag, job.Invalid, "%v", err)
			}
		case len(made) > 0:
			return made, blame(e.Tag, job.Invalid, "CreateActivity takes one Subscribe")
		default:
			subscription, err := wsrf.ReadSubscription(e, topics)
			if err != nil {
				return made, err
			}
			subscribed, err := h.WSRF.Subscribe(ctx, c.who, subscription, wsrfhost.Subject{Front: Front})
			if err != nil {
				return made, err
			}
			made, submission.Callbacks = append(made, subscribed), append(submission.Callbacks, subscribed.Callback)
		}
	}
	return made, nil
}
