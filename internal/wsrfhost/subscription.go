package wsrfhost

import (
	"context"
	"errors"
	"net"
	"net/url"
	"strings"
	"time"

	"github.com/beevik/etree"

	"gridgate/certs"
	"gridgate/federation"
	"gridgate/federation/job"
	"gridgate/internal/codec"
	"gridgate/soap"
	"gridgate/soap/wsrf"
)

const (
	// ManagerService is the name of the service at which subscriptions are.
	ManagerService = "SubscriptionManagerService"
	// Protocol is the job.Callback protocol that a Notifier serves.
	Protocol = "wsn"

	subscriptionKind = "subscription"
	subscriptionKey  = "SubscriptionKey"
)

var globusCore = soap.Namespace{Prefix: "core", URI: "http://www.globus.org/namespaces/2004/06/core"}

// Subject is what a subscription is about.
type Subject struct {
	// Front picks the Teller.
	Front string `json:"front"`
	// ID is the resource's own at that front, if it is not simply the job that changes.
	ID job.ID `json:"id,omitempty"`
	// AllJobs is for a subscription to every job that its owner submits from now on.
	AllJobs bool `json:"all_jobs,omitempty"`
}

// stored is a subscription in the federation.
type stored struct {
	Subject
	// Request is the Subscribe element, and Topic the name that it resolved to.
	Request []byte    `json:"request"`
	Topic   soap.Name `json:"topic"`
	Paused  bool      `json:"paused,omitempty"`
}

func decode(r *federation.Resource) (*stored, wsrf.Subscription, error) {
	kept, err := codec.Decode[stored](r.Data)
	if err != nil {
		return nil, wsrf.Subscription{}, err
	}
	request, err := soap.Parse(kept.Request, soap.Limits{})
	if err != nil {
		return nil, wsrf.Subscription{}, err
	}
	subscription, err := wsrf.ReadSubscription(request, []soap.Name{kept.Topic})
	return kept, subscription, err
}

// Subscribed is a new subscription. It is told of the jobs that have its Callback.
type Subscribed struct {
	Reference wsrf.Reference
	End       time.Time
	Callback  job.Callback
	// Undo ends it, as well as it can. It would expire anyway.
	Undo func()
}

// maxConsumerBytes bounds the reference that is stored, and sent with each notification.
const maxConsumerBytes = 16 << 10

// Subscribe stores a subscription, and adds its callback to the jobs.
func (h *Host) Subscribe(ctx context.Context, who certs.Identity, s wsrf.Subscription, subject Subject, jobs ...job.ID) (*Subscribed, error) {
	g, request := s.Generation, soap.Marshal(s.Element())
	err := h.checkConsumer(ctx, s.Consumer.Address)
	switch {
	case len(request) > maxConsumerBytes:
		err = errors.New("its reference is too large")
	case !s.End.IsZero() && !s.End.After(time.Now()):
		err = errors.New("its InitialTerminationTime has passed")
	}
	if err != nil {
		return nil, g.Fault(g.Notification.Name("SubscribeCreationFailedFault"), "the consumer cannot be subscribed: %v", err)
	}
	r := federation.Resource{
		ID: h.Federation.NewID(), Kind: subscriptionKind, Expires: Bounded(s.End),
		Data: codec.Encode(&stored{Subject: subject, Request: request, Topic: s.Topic}),
	}
	made := &Subscribed{
		Reference: wsrf.Reference{Address: h.BaseURL + Path + ManagerService, Parameters: []*etree.Element{globusCore.NewText(subscriptionKey, string(r.ID))}},
		End:       r.Expires, Callback: job.Callback{Protocol: Protocol, URL: string(r.ID) + " " + who.Name, States: job.States()},
		Undo: func() { _, _ = h.ResourceLifetime(ctx, who, &r).Set(time.Now()) },
	}
	if subject.AllJobs {
		r.Callback = &made.Callback
	}
	if err := h.Federation.Keep(ctx, who, r); err != nil {
		return nil, err
	}
	for _, id := range jobs {
		if _, err := h.Federation.Subscribe(ctx, who, id, made.Callback); err != nil {
			made.Undo()
			return nil, err
		}
	}
	return made, nil
}

// Producer offers topics on which Subscribe is called.
func (h *Host) Producer(ctx context.Context, who certs.Identity, topics []soap.Name, subject Subject, jobs ...job.ID) *wsrf.Producer {
	return &wsrf.Producer{Topics: topics, Subscribe: func(s wsrf.Subscription) (wsrf.Reference, time.Time, error) {
		made, err := h.Subscribe(ctx, who, s, subject, jobs...)
		if err != nil {
			return wsrf.Reference{}, time.Time{}, err
		}
		return made.Reference, made.End, nil
	}}
}

// checkConsumer refuses now what could never be dialled. The address is judged again at each dial.
func (h *Host) checkConsumer(ctx context.Context, address string) error {
	consumer, err := url.Parse(address)
	if err != nil || consumer.Hostname() == "" || (consumer.Scheme != "https" && consumer.Scheme != "http") {
		return errors.New("its address is not an http or https URL")
	}
	check := h.Outbound.Check
	if consumer.Scheme == "https" {
		check = h.Outbound.CheckOwner
	}
	addresses, err := net.DefaultResolver.LookupNetIP(ctx, "ip", consumer.Hostname())
	for _, addr := range addresses {
		if err = check(addr.Unmap()); err == nil {
			break
		}
	}
	return err
}

// ServeManager is the Service at which subscriptions are read, paused, renewed and ended.
func (h *Host) ServeManager(ctx context.Context, c *Call) (*etree.Element, error) {
	r, err := h.Federation.Resource(ctx, c.Who, subscriptionKind, job.ID(wsrf.Key(c.Headers, subscriptionKey)))
	if err != nil {
		return nil, err
	}
	kept, subscription, err := decode(r)
	if err != nil {
		return nil, err
	}
	return c.Standard(&wsrf.Resource{
		Document: c.Generation.Notification.Name("SubscriptionManagerRP"), Lifetime: h.ResourceLifetime(ctx, c.Who, r),
		Subscription: &wsrf.Manager{Subscription: subscription, SetPaused: func(paused bool) error {
			return h.Federation.EditResource(ctx, c.Who, r.Kind, r.ID, func(r *federation.Resource) error {
				kept.Paused = paused
				r.Data = codec.Encode(kept)
				return nil
			})
		}},
	})
}

// subscriberOf splits a callback's URL.
func subscriberOf(notice federation.Notice) (job.ID, certs.Identity) {
	id, name, _ := strings.Cut(notice.URL, " ")
	return job.ID(id), certs.Identity{Name: name}
}
