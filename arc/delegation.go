package arc

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"math"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/beevik/etree"

	"gridgate/certs"
	"gridgate/federation"
	"gridgate/federation/job"
	"gridgate/internal/codec"
)

const (
	delegationKind = "delegation"
	// signingTime is how long a client has to answer a certificate request.
	signingTime = time.Hour
	// afterlife keeps a delegation past its proxy's end, so that a late client can still renew it.
	afterlife = 7 * 24 * time.Hour
	pemType   = "application/x-pem-file"
)

// delegation is stored encrypted.
type delegation struct {
	// Key awaits its certificate. If it was lent for one credential, Signer is that one's leaf.
	Key    []byte `json:"key,omitempty"`
	Signer []byte `json:"signer,omitempty"`
	Proxy  []byte `json:"proxy,omitempty"`
	// Token is there in place of all those.
	Token string `json:"token,omitempty"`
}

// proxy is nil until one has been put.
func (d *delegation) proxy() *certs.Credential {
	proxy, _ := certs.ParseCredential(d.Proxy) // only what has been checked is stored
	return proxy
}

func (d *delegation) kind() string {
	if d.Token != "" {
		return "jwt"
	}
	return "x509"
}

func (h *handler) delegation(ctx context.Context, who certs.Identity, id job.ID) (*delegation, error) {
	r, err := h.Federation.Resource(ctx, who, delegationKind, id)
	if err != nil {
		return nil, err
	}
	return codec.Decode[delegation](r.Data)
}

func (h *handler) editDelegation(c *call, id job.ID, edit func(d *delegation, expires *time.Time) error) error {
	return h.Federation.EditResource(c.request.Context(), c.who, delegationKind, id, func(r *federation.Resource) error {
		d, err := codec.Decode[delegation](r.Data)
		if err == nil {
			err = edit(d, &r.Expires)
		}
		r.Data = codec.Encode(d)
		return err
	})
}

func (h *handler) useDelegation(ctx context.Context, c *call, id job.ID, submission *federation.Submission) error {
	d, err := h.delegation(ctx, c.who, id)
	if err != nil {
		return err
	}
	if submission.Delegation, submission.Credential = id, d.proxy(); d.Token == "" && submission.Credential == nil {
		return job.Errorf(job.Invalid, "the delegation %s has not been given its proxy", id)
	}
	spec := &submission.Spec
	spec.StageIn, spec.StageOut = slices.Clone(spec.StageIn), slices.Clone(spec.StageOut)
	for _, transfers := range [][]job.Transfer{spec.StageIn, spec.StageOut} {
		for i, t := range transfers {
			if d.Token != "" && (t.List || strings.HasPrefix(t.URL, "https://")) {
				transfers[i].Login = &job.Login{Token: d.Token}
			}
		}
	}
	return nil
}

func (h *handler) delegations(c *call) error {
	// The location of a new one has new/ before the id, for DIRAC.
	id, method, action := job.ID(strings.TrimPrefix(strings.Trim(c.rest, "/"), "new/")), c.request.Method, c.query("action")
	switch {
	case id == "" && c.reads():
		return h.listDelegations(c)
	case id != "" && method == http.MethodPost && action == "get":
		return h.getDelegation(c, id)
	case c.who.Need(certs.Create) != nil && c.who.Need(certs.Modify) != nil:
		return c.who.Need(certs.Create)
	case id != "" && method == http.MethodPut:
		return h.putProxy(c, id)
	case method != http.MethodPost:
		return c.wrongMethod(http.MethodPost, map[bool]string{true: http.MethodGet, false: http.MethodPut}[id == ""])
	case id == "" && action == "new":
		return h.newDelegation(c)
	case id != "" && action == "renew":
		return h.renewDelegation(c, id)
	case id != "" && action == "delete":
		if err := h.editDelegation(c, id, func(_ *delegation, expires *time.Time) error { *expires = time.Now(); return nil }); err != nil {
			return err
		}
		return c.send(http.StatusAccepted, "text/plain", nil)
	}
	return refusef(http.StatusNotImplemented, "there is no action %.40q here", action)
}

func (h *handler) listDelegations(c *call) error {
	ids, err := h.Federation.Resources(c.request.Context(), c.who, delegationKind, math.MaxInt)
	if err != nil {
		return err
	}
	root := etree.NewElement("delegations")
	for _, id := range ids {
		d, err := h.delegation(c.request.Context(), c.who, id)
		if err != nil && !job.HasCode(err, job.NotFound) {
			return err
		}
		// DIRAC reads each one that is listed, so those with nothing in them are not.
		if err == nil && (d.Proxy != nil || d.Token != "") && cmp.Or(c.query("type"), d.kind()) == d.kind() {
			e := root.CreateElement("delegation")
			if addText(e, "id", string(id)); c.version != "1.0" {
				addText(e, "type", d.kind())
			}
		}
	}
	return c.reply(http.StatusOK, root)
}

// open gives a delegation its token, or a key, and returns the request for that key's certificate.
func (h *handler) open(c *call, d *delegation, isToken bool) (request []byte, err error) {
	if isToken {
		if d.Token = strings.TrimPrefix(c.request.Header.Get("X-Token-Delegation"), "Bearer "); d.Token == "" {
			return nil, job.Errorf(job.Invalid, "the token belongs in the header X-Token-Delegation")
		}
		return nil, nil
	}
	var key *rsa.PrivateKey
	if shown := c.request.TLS.PeerCertificates; len(shown) > 0 && !c.who.Gateway { // a parent delegates many people's
		key, err = h.Keys.KeyFor(c.who.Name, shown[0])
		d.Signer = shown[0].Raw
	} else {
		key, err = h.Keys.Fresh()
		d.Signer = nil
	}
	if err != nil {
		return nil, err
	}
	d.Key = x509.MarshalPKCS1PrivateKey(key)
	request, err = x509.CreateCertificateRequest(rand.Reader, &x509.CertificateRequest{}, key)
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE REQUEST", Bytes: request}), err
}

func (h *handler) newDelegation(c *call) error {
	d, isToken := &delegation{}, c.query("type") == "jwt"
	request, err := h.open(c, d, isToken)
	if err != nil {
		return err
	}
	r := federation.Resource{ID: h.Federation.NewID(), Kind: delegationKind, Data: codec.Encode(d), Expires: time.Now().Add(signingTime)}
	if isToken {
		r.Expires = time.Now().Add(afterlife)
	}
	if err := h.Federation.Keep(c.request.Context(), c.who, r); err != nil {
		return err
	}
	// In lower case, or HTCondor misses it.
	c.Header()["location"] = []string{servicePath + "/rest/" + c.version + "/delegations/new/" + string(r.ID)}
	return c.send(http.StatusCreated, pemType, request)
}

func (h *handler) renewDelegation(c *call, id job.ID) error {
	var request []byte
	var token string
	err := h.editDelegation(c, id, func(d *delegation, expires *time.Time) (err error) {
		if request, err = h.open(c, d, d.Token != ""); d.Token != "" {
			token, *expires = d.Token, time.Now().Add(afterlife)
		}
		return err
	})
	if err == nil && token != "" {
		err = h.Federation.RenewAllTokens(c.request.Context(), c.who, id, token)
	}
	if err != nil {
		return err
	}
	return c.send(http.StatusCreated, pemType, request)
}
