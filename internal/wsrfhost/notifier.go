package wsrfhost

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"net/http"
	"net/netip"

	"github.com/beevik/etree"

	"gridgate/certs"
	"gridgate/federation"
	"gridgate/federation/job"
	"gridgate/internal/outbound"
	"gridgate/soap"
	"gridgate/soap/wsrf"
)

// Event is the change of a job or a reservation, for one subscription.
type Event struct {
	federation.Notice
	Subscriber   certs.Identity
	Subject      Subject
	Subscription wsrf.Subscription
}

// Telling is what a subscriber is told. One with no Message is not sent.
type Telling struct {
	Producer wsrf.Reference
	// HolderType is the xsi:type of the element around the message, if it has one.
	HolderType soap.Name
	Message    *etree.Element
}

// Teller puts an event in one front's words.
type Teller func(ctx context.Context, event Event) (Telling, error)

// Notifier is the federation.Notifier for Protocol.
type Notifier struct {
	// Tellers are keyed by Subject.Front.
	Tellers  map[string]Teller
	Trust    *certs.Trust
	Host     func() *certs.Credential
	Outbound *outbound.Policy
}

// Notify implements federation.Notifier. What happens while a subscription is paused is not told.
func (n *Notifier) Notify(ctx context.Context, notice federation.Notice) error {
	id, subscriber := subscriberOf(notice)
	r, err := notice.Site.Resource(ctx, subscriber, subscriptionKind, id)
	if job.HasCode(err, job.NotFound) {
		return nil
	}
	if err != nil {
		return err
	}
	kept, subscription, err := decode(r)
	if err != nil || kept.Paused {
		return err
	}
	telling, err := n.Tellers[kept.Front](ctx, Event{notice, subscriber, kept.Subject, subscription})
	if err != nil || telling.Message == nil {
		return err
	}
	message, action := subscription.Notification(telling.Producer, telling.HolderType, telling.Message)
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, subscription.Consumer.Address, bytes.NewReader(message.Marshal()))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", message.Version.ContentType())
	request.Header.Set("SOAPAction", `"`+action+`"`)
	// A transport follows no redirect.
	response, err := n.transport(request.URL.Hostname(), subscriber).RoundTrip(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode/100 != 2 {
		return fmt.Errorf("the consumer answered %s", response.Status)
	}
	return nil
}

// transport lets a consumer be at a private address only if it proves to be the subscriber, as Globus clients
// do with their proxy. Any other must be at an address that the policy passes, under a host's certificate.
func (n *Notifier) transport(host string, subscriber certs.Identity) *http.Transport {
	return &http.Transport{
		DisableKeepAlives: true, DialContext: n.Outbound.Dial,
		DialTLSContext: func(ctx context.Context, network, address string) (net.Conn, error) {
			conn, err := n.Outbound.DialOwner(ctx, network, address)
			if err != nil {
				return nil, err
			}
			config := certs.ClientConfig(n.Host(), func(chain []*x509.Certificate) error {
				if n.Trust.VerifySubject(chain, subscriber.Name) == nil {
					return nil
				}
				peer, _ := netip.ParseAddrPort(conn.RemoteAddr().String()) // the zero address is refused
				if err := n.Outbound.Check(peer.Addr()); err != nil {
					return fmt.Errorf("the consumer is not %s, and its address is %w", subscriber.Name, err)
				}
				return n.Trust.VerifyHost(chain, host)
			})
			config.ServerName = host
			return tls.Client(conn, config), nil
		},
	}
}
