package arc

import (
	"bytes"
	"crypto/x509"
	"encoding/pem"
	"net/http"
	"time"

	"gridgate/certs"
	"gridgate/federation/job"
)

func (h *handler) putProxy(c *call, id job.ID) error {
	body, err := h.body(c)
	if err != nil {
		return err
	}
	chain, err := certs.ParseChain(body)
	if err != nil {
		return job.Errorf(job.Invalid, "the body is not a chain of certificates in PEM: %v", err)
	}
	var proxy *certs.Credential
	err = h.editDelegation(c, id, func(d *delegation, expires *time.Time) (err error) {
		if proxy, err = h.join(c, d, chain); err != nil {
			return err
		}
		d.Proxy, err = proxy.PEM()
		*expires = proxy.NotAfter().Add(afterlife)
		return err
	})
	if err == nil {
		err = h.Federation.RenewAll(c.request.Context(), c.who, id, proxy)
	}
	if err != nil {
		return err
	}
	return c.send(http.StatusOK, "text/plain", nil)
}

// join checks that a chain answers the delegation's request.
func (h *handler) join(c *call, d *delegation, chain []*x509.Certificate) (*certs.Credential, error) {
	key, err := x509.ParsePKCS1PrivateKey(d.Key)
	if err != nil || !key.PublicKey.Equal(chain[0].PublicKey) || len(chain) < 2 {
		return nil, job.Errorf(job.Invalid, "the body must be a proxy for the key of the last request, and then the chain that signed it")
	}
	// A job can read its key, so one that was lent for a credential must serve no other.
	if d.Signer != nil && !bytes.Equal(d.Signer, chain[1].Raw) {
		return nil, job.Errorf(job.Denied, "the proxy must be signed by the credential that asked for the delegation")
	}
	if _, err := h.Trust.Verify(chain); err != nil && !c.who.Gateway {
		return nil, job.Errorf(job.Denied, "the credential cannot be delegated: %v", err)
	}
	return &certs.Credential{Chain: chain, Key: key}, nil
}

// getDelegation gives the certificates, and neither a key nor a token.
func (h *handler) getDelegation(c *call, id job.ID) error {
	d, err := h.delegation(c.request.Context(), c.who, id)
	if err != nil {
		return err
	}
	if d.proxy() == nil {
		return job.Errorf(job.NotFound, "the delegation %s holds no proxy", id)
	}
	var text []byte
	for _, cert := range d.proxy().Chain {
		text = append(text, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert.Raw})...)
	}
	return c.send(http.StatusOK, pemType, text)
}
