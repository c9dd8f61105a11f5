package ws

import (
	"context"
	"crypto/rand"
	"crypto/x509"
	"time"

	"github.com/beevik/etree"

	"gridgate/certs"
	"gridgate/federation"
	"gridgate/federation/job"
	"gridgate/gram/jdd"
	"gridgate/internal/wsrfhost"
	"gridgate/soap/wsrf"
)

const (
	delegationKind = "delegated credential"
	delegationKey  = "DelegationKey"
)

func callerCertificate(c *wsrfhost.Call) (*x509.Certificate, error) {
	if state := c.Request.TLS; state != nil && len(state.PeerCertificates) > 0 {
		return state.PeerCertificates[0], nil
	}
	return nil, job.Errorf(job.Denied, "delegation needs a client certificate")
}

// certificateFor wraps the key onto which this caller is to delegate. Globus publishes its host's, which every
// job could then read. The certificate is self-signed, so that its key stands for nobody.
func (s *server) certificateFor(c *wsrfhost.Call) (*x509.Certificate, error) {
	leaf, err := callerCertificate(c)
	if err != nil {
		return nil, err
	}
	key, err := s.Keys.KeyFor(c.Who.Name, leaf)
	if err != nil {
		return nil, err
	}
	const validity = 5 * time.Minute
	template := &x509.Certificate{NotBefore: time.Now().Add(-validity), NotAfter: time.Now().Add(validity)}
	template.Subject.CommonName = "delegation to " + s.Hostname
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return nil, err
	}
	return x509.ParseCertificate(der)
}

// proxyIn joins the chain that a caller has sent to its key.
func (s *server) proxyIn(c *wsrfhost.Call) (proxy *certs.Credential, pem []byte, err error) {
	leaf, err := callerCertificate(c)
	if err != nil {
		return nil, nil, err
	}
	chain, err := jdd.ReadChain(c.Body)
	if err != nil {
		return nil, nil, job.Errorf(job.Invalid, "%v", err)
	}
	if err := s.Auth.CheckDelegation(c.Who, chain); err != nil {
		return nil, nil, job.Errorf(job.Denied, "%v", err)
	}
	// The key was lent for the credential that the caller showed, and may serve no other.
	if proxy = s.Keys.Claim(c.Who.Name, leaf, chain); proxy == nil || proxy.DN() != (&certs.Credential{Chain: c.Request.TLS.PeerCertificates}).DN() {
		return nil, nil, job.Errorf(job.Invalid, "the proxy must be the caller's own, for the key of the CertificateChain that it read just now")
	}
	pem, err = proxy.PEM()
	return proxy, pem, err
}

func (s *server) serveDelegationFactory(ctx context.Context, c *wsrfhost.Call) (*etree.Element, error) {
	if c.Body.Tag != "RequestSecurityToken" {
		cert, err := s.certificateFor(c)
		if err != nil {
			return nil, err
		}
		return c.Standard(&wsrf.Resource{Document: jdd.Delegation.Name("RPSet"), Properties: []wsrf.Property{
			wsrf.One(jdd.Delegation.Name("CertificateChain"), func(e *etree.Element) { jdd.AddChain(e, []*x509.Certificate{cert}) }),
		}})
	}
	proxy, pem, err := s.proxyIn(c)
	if err != nil {
		return nil, err
	}
	id := s.Federation.NewID()
	reply := jdd.Trust.New("RequestSecurityTokenResponse")
	c.Generation.Write(c.Generation.Addressing.Add(reply, "EndpointReference"), wsrf.Reference{
		Address: s.BaseURL + wsrfhost.Path + delegationService, Parameters: []*etree.Element{jdd.Delegation.NewText(delegationKey, string(id))},
	})
	return reply, s.Federation.Keep(ctx, c.Who, federation.Resource{ID: id, Kind: delegationKind, Expires: wsrfhost.Bounded(proxy.NotAfter()), Data: pem})
}

func (s *server) serveDelegation(ctx context.Context, c *wsrfhost.Call) (*etree.Element, error) {
	r, err := s.Federation.Resource(ctx, c.Who, delegationKind, job.ID(wsrf.Key(c.Headers, delegationKey)))
	if err != nil {
		return nil, err
	}
	if !jdd.Delegation.Is(c.Body, "refreshRequest") {
		return c.Standard(&wsrf.Resource{
			Document: jdd.Delegation.Name("DelegationPortTypeGTWSDLResourceProperties"), Lifetime: s.ResourceLifetime(ctx, c.Who, r),
		})
	}
	proxy, pem, err := s.proxyIn(c)
	if err == nil {
		err = s.Federation.EditResource(ctx, c.Who, r.Kind, r.ID, func(r *federation.Resource) error {
			r.Data, r.Expires = pem, wsrfhost.Bounded(proxy.NotAfter())
			return nil
		})
	}
	if err != nil {
		return nil, err
	}
	return jdd.Delegation.New("voidElemType"), s.Federation.RenewAll(ctx, c.Who, r.ID, proxy)
}

func (s *server) delegated(ctx context.Context, who certs.Identity, id job.ID) (*certs.Credential, error) {
	r, err := s.Federation.Resource(ctx, who, delegationKind, id)
	if job.HasCode(err, job.NotFound) {
		return nil, job.Errorf(job.Invalid, "the job's credential endpoint is unknown or has expired: delegate again")
	}
	if err != nil {
		return nil, err
	}
	return certs.ParseCredential(r.Data)
}

func (s *server) destroyDelegation(ctx context.Context, who certs.Identity, id job.ID) error {
	_, err := s.ResourceLifetime(ctx, who, &federation.Resource{ID: id, Kind: delegationKind}).Set(time.Now())
	return err
}
