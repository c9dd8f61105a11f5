package bes

import (
	"context"
	"crypto/x509"
	"encoding/base64"
	"slices"

	"github.com/beevik/etree"

	"gridgate/bes/protocol"
	"gridgate/certs"
	"gridgate/federation/job"
	"gridgate/soap"
)

// proxyKey is the first half of a delegation: the public key that the client is to sign.
func (h *handler) proxyKey(_ context.Context, c *call, reply *etree.Element) error {
	chain, err := h.chainIn(c, c.Body)
	if err != nil {
		return err
	}
	key, err := h.Keys.KeyFor(c.who.Name, chain[0])
	if err != nil {
		return err
	}
	der, err := x509.MarshalPKIXPublicKey(key.Public())
	gg.AddText(reply, "PublicKey", base64.StdEncoding.EncodeToString(der))
	return err
}

// proxyIn is the second half: the signed chain, joined to its key. It is nil if the request has none.
func (h *handler) proxyIn(c *call) (*certs.Credential, error) {
	parts := slices.Concat(c.Headers, c.Body.ChildElements())
	i := slices.IndexFunc(parts, func(e *etree.Element) bool { return gg.Is(e, protocol.ProxyElement) })
	if i < 0 {
		return nil, nil
	}
	chain, err := h.chainIn(c, parts[i])
	if err != nil {
		return nil, err
	}
	if len(chain) < 2 {
		return nil, blame(protocol.ProxyElement, job.Invalid, "the proxy comes without the certificate that issued it")
	}
	if proxy := h.Keys.Claim(c.who.Name, chain[1], chain); proxy != nil {
		return proxy, nil
	}
	return nil, blame(protocol.ProxyElement, job.WrongState, "the proxy is not for a key that GetProxyKey gave just now: delegate again")
}

// chainIn reads a chain that the caller may delegate.
func (h *handler) chainIn(c *call, parent *etree.Element) ([]*x509.Certificate, error) {
	var chain []*x509.Certificate
	for _, e := range gg.Children(parent, "Certificate") {
		der, err := base64.StdEncoding.DecodeString(soap.Text(e))
		var cert *x509.Certificate
		if err == nil {
			cert, err = x509.ParseCertificate(der)
		}
		if err != nil {
			return nil, blame(e.Tag, job.Invalid, "a Certificate is not DER in base64: %v", err)
		}
		chain = append(chain, cert)
	}
	if len(chain) == 0 {
		return nil, blame(parent.Tag, job.Invalid, "%s holds no Certificate", parent.Tag)
	}
	if err := h.Auth.CheckDelegation(c.who, chain); err != nil {
		return nil, job.Errorf(job.Denied, "%v", err)
	}
	return chain, nil
}

func (h *handler) renew(ctx context.Context, c *call, reply *etree.Element) error {
	proxy, err := h.proxyIn(c)
	if err != nil {
		return err
	}
	if proxy == nil {
		return blame(c.Body.Tag, job.Invalid, "%s holds no Proxy", c.Body.Tag)
	}
	return h.confirmEach(ctx, c, reply, "Renewed", func(id job.ID) error { return h.Federation.Renew(ctx, c.who, id, proxy) })
}
