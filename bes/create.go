package bes

import (
	"context"
	"slices"

	"github.com/beevik/etree"

	"gridgate/bes/protocol"
	"gridgate/federation"
	"gridgate/federation/job"
	"gridgate/jsdl"
	"gridgate/soap"
	"gridgate/soap/wsrf"
	"gridgate/translators"
)

func (h *handler) create(ctx context.Context, c *call, reply *etree.Element) error {
	definition, err := definitionIn(c.Body)
	if err != nil {
		return err
	}
	source := soap.Marshal(jsdl.Redact(definition))
	if err := h.checkSize(definition, source); err != nil {
		return err
	}
	spec, err := translators.FromJSDL(definition)
	if err != nil {
		return err
	}
	translators.TakeUploads(&spec)
	proxy, err := h.proxyIn(c)
	if proxy == nil && err == nil {
		proxy, err = h.stagingProxy(ctx, c, definition, &spec)
	}
	if err != nil {
		return err
	}
	submission := federation.Submission{
		ID: h.Federation.NewID(), Spec: spec, Front: Front, Key: c.key(), Credential: proxy,
		Source: federation.Source{Language: string(translators.JSDL), Text: source},
	}
	subscriptions, err := h.grantWishes(ctx, c, &submission)
	var j *job.Job
	if err == nil {
		j, err = h.Federation.Submit(ctx, c.who, submission)
	}
	// A repeat has the first request's subscription already.
	if err != nil || j.ID != submission.ID {
		for _, unused := range subscriptions {
			unused.Undo()
		}
		subscriptions = nil
	}
	if err != nil {
		return translators.BlameJSDL(definition, err)
	}
	protocol.WriteReference(factory.Add(reply, "ActivityIdentifier"), h.factoryURL, j.ID)
	for _, subscribed := range subscriptions {
		wsrf.Standard.Write(wsrf.Standard.Notification.Add(reply, "SubscriptionReference"), subscribed.Reference)
	}
	return nil
}

func (h *handler) checkSize(definition *etree.Element, source []byte) error {
	if int64(len(source)) > h.Limits.DescriptionBytes {
		return blame(definition.Tag, job.Invalid, "the job's description is larger than the limit of %d bytes (limits.description_bytes)",
			h.Limits.DescriptionBytes)
	}
	return nil
}

// definitionIn finds the job, and refuses the extensions beside it that would otherwise be dropped.
func definitionIn(request *etree.Element) (*etree.Element, error) {
	document := factory.Child(request, "ActivityDocument")
	if document == nil {
		return nil, blame("ActivityDocument", job.Invalid, "CreateActivity has no ActivityDocument in the namespace %s", factory.URI)
	}
	definition := document.SelectElement("JobDefinition")
	if definition == nil {
		return nil, blame("JobDefinition", job.Invalid, "the ActivityDocument has no JobDefinition")
	}
	for _, e := range slices.Concat(request.ChildElements(), document.ChildElements()) {
		switch {
		// A key lasts as long as its job, whatever lifetime the client suggests.
		case e == document, e == definition, isWish(e), gg.Is(e, protocol.ProxyElement) && e.Parent() == request, e.Tag == protocol.KeyElement, e.Tag == protocol.KeyElement+"Lifetime":
		case e.Tag == document.Tag, e.Tag == definition.Tag:
			return nil, blame(e.Tag, job.Invalid, "CreateActivity takes one %s: send each job by itself", e.Tag)
		default:
			return nil, blame(e.Tag, job.Unsupported, "%s in %s is not supported", e.Tag, e.Parent().Tag)
		}
	}
	return definition, nil
}

// key is the idempotency key, wherever the client has put it.
func (c *call) key() string {
	for _, e := range slices.Concat(c.Headers, c.Body.ChildElements(), factory.Child(c.Body, "ActivityDocument").ChildElements()) {
		if e.Tag != protocol.KeyElement {
			continue
		}
		var key string
		soap.Walk(e, func(part *etree.Element) { key += soap.Text(part) })
		return key
	}
	return c.request.Header.Get("Idempotency-Key")
}
