package wsgram

import (
	"bytes"
	"cmp"
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/beevik/etree"

	"gridgate/certs"
	"gridgate/gram/jdd"
	"gridgate/soap"
	"gridgate/soap/wsrf"
)

const (
	callPatience = 2 * time.Minute
	// maxCalls bounds the connections to a site.
	maxCalls = 8
)

// client calls one container's services. A refusal is a *soap.Fault.
type client struct {
	*jdd.Edition
	site       *url.URL
	trust      *certs.Trust
	credential func() *certs.Credential

	mu sync.Mutex
	// transport presents shown.
	transport *http.Transport
	shown     *certs.Credential
}

// connections are made anew for a new credential, since open ones would go on presenting the old.
func (c *client) connections() *http.Transport {
	credential := c.credential()
	c.mu.Lock()
	defer c.mu.Unlock()
	if credential != c.shown {
		if c.transport != nil {
			c.transport.CloseIdleConnections()
		}
		c.shown, c.transport = credential, &http.Transport{
			TLSClientConfig: c.trust.HostClient(credential, c.site.Hostname()),
			MaxConnsPerHost: maxCalls, MaxIdleConnsPerHost: maxCalls, IdleConnTimeout: time.Minute,
		}
	}
	return c.transport
}

// call goes to the configured host and port, whichever the reference names: containers often publish an inner
// address, and the gateway's credential is for this site alone.
func (c *client) call(ctx context.Context, to wsrf.Reference, action string, body *etree.Element) (*etree.Element, error) {
	address, err := url.Parse(to.Address)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, callPatience)
	defer cancel()
	target := url.URL{Scheme: "https", Host: c.site.Host, Path: address.Path}
	message := c.WSRF.Message(to, action, body)
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, target.String(), bytes.NewReader(message.Marshal()))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", message.Version.ContentType())
	request.Header.Set("SOAPAction", strconv.Quote(action))
	response, err := c.connections().RoundTrip(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	reply, unread := soap.Read(response.Body, response.Header.Get("Content-Type"), soap.Limits{})
	if unread != nil {
		return nil, fmt.Errorf("%s answered %s, and not in SOAP: %s", &target, response.Status, unread.Reason)
	}
	if fault := reply.Fault(); fault != nil {
		return nil, fault
	}
	return reply.Body.NotNil(), nil
}

func (c *client) properties(ctx context.Context, of wsrf.Reference, names ...soap.Name) (*etree.Element, error) {
	request := c.WSRF.Properties.New("GetMultipleResourceProperties")
	for _, name := range names {
		name.SetIn(c.WSRF.Properties.Add(request, "ResourceProperty"))
	}
	return c.call(ctx, of, c.WSRF.Action(request), request)
}

// destroy takes a resource that is gone already for done.
func (c *client) destroy(ctx context.Context, resource wsrf.Reference) error {
	request := c.WSRF.Lifetime.New("Destroy")
	_, err := c.call(ctx, resource, c.WSRF.Action(request), request)
	return unlessUnknown(err)
}

func (c *client) expire(ctx context.Context, resource wsrf.Reference, at time.Time) error {
	request := c.WSRF.Lifetime.New("SetTerminationTime")
	wsrf.SetTime(c.WSRF.Lifetime.Add(request, "RequestedTerminationTime"), at)
	_, err := c.call(ctx, resource, c.WSRF.Action(request), request)
	return unlessUnknown(err)
}

// terminate ends a job. In 4.0 that always removes it too.
func (c *client) terminate(ctx context.Context, managed wsrf.Reference, remove bool) error {
	if c.Edition == jdd.GT40 {
		return c.destroy(ctx, managed)
	}
	request := c.Job.New("terminate")
	c.Job.AddText(request, "destroyAfterCleanup", strconv.FormatBool(remove))
	c.Job.AddText(request, "continueNotifying", "false")
	c.Job.AddText(request, "destroyDelegatedCredentials", "false")
	_, err := c.call(ctx, managed, c.Job.URI+"/terminate", request)
	return unlessUnknown(err)
}

// create returns the same job for every call with one id.
func (c *client) create(ctx context.Context, factory wsrf.Reference, id string, description jdd.Job) (wsrf.Reference, error) {
	request := c.Job.New("createManagedJob")
	c.Job.AddText(request, "JobID", id)
	request.AddChild(c.Write(description))
	reply, err := c.call(ctx, factory, c.Job.URI+"/ManagedJobFactoryPortType/createManagedJobRequest", request)
	if err != nil {
		return wsrf.Reference{}, err
	}
	managed := wsrf.ReadReference(reply.SelectElement("managedJobEndpoint"))
	if wsrf.Key(managed.Parameters, resourceKey) == "" {
		return managed, errors.New("the site's reply names no job")
	}
	return managed, nil
}

// delegate gives the site a limited proxy: in place of an earlier one, or as a new resource if that is zero.
func (c *client) delegate(ctx context.Context, factory, earlier wsrf.Reference, life time.Duration) (wsrf.Reference, error) {
	reply, err := c.properties(ctx, factory, c.Job.Name("delegationFactoryEndpoint"))
	if err != nil {
		return earlier, err
	}
	service := wsrf.ReadReference(reply.SelectElement("delegationFactoryEndpoint"))
	ask := c.WSRF.Properties.New("GetResourceProperty")
	jdd.Delegation.Name("CertificateChain").SetIn(ask)
	if reply, err = c.call(ctx, service, c.WSRF.Action(ask), ask); err != nil {
		return earlier, err
	}
	published, err := jdd.ReadChain(reply)
	if err != nil {
		return earlier, err
	}
	own := c.credential()
	proxy, err := own.SignProxy(published[0].PublicKey, certs.ProxyOptions{Limited: true, Lifetime: life})
	if err != nil {
		return earlier, err
	}
	chain := slices.Concat([]*x509.Certificate{proxy}, own.Chain)
	if earlier.Address != "" {
		request := jdd.Delegation.New("refreshRequest")
		jdd.AddChain(request, chain)
		_, err = c.call(ctx, earlier, jdd.Delegation.URI+"/DelegationPortType/refreshRequest", request)
		return earlier, err
	}
	request := jdd.Trust.New("RequestSecurityToken")
	jdd.AddChain(request, chain)
	if reply, err = c.call(ctx, service, jdd.Delegation.URI+"/DelegationFactoryPortType/RequestSecurityTokenRequest", request); err != nil {
		return earlier, err
	}
	delegated := wsrf.ReadReference(reply.FindElement("*"))
	if wsrf.Key(delegated.Parameters, delegationKey) == "" {
		return earlier, errors.New("the site's reply names no delegated credential")
	}
	return delegated, nil
}

func isUnknown(err error) bool {
	fault, refused := errors.AsType[*soap.Fault](err)
	return refused && fault.Detail != nil && fault.Detail.Tag == "ResourceUnknownFault"
}

func unlessUnknown(err error) error {
	if isUnknown(err) {
		return nil
	}
	return err
}

// reasonIn is the first description in a base fault, which may be nil.
func reasonIn(fault *etree.Element, otherwise string) string {
	return cmp.Or(soap.Text(fault.NotNil().FindElement(".//Description")), otherwise)
}
