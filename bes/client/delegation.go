package client

import (
	"context"
	"crypto/x509"
	"encoding/base64"
	"fmt"
	"slices"

	"github.com/beevik/etree"

	"gridgate/bes/protocol"
	"gridgate/certs"
	"gridgate/federation/job"
)

// Delegation is a proxy to give to a gridgate. Its key is made there, and never travels.
type Delegation struct {
	From    *certs.Credential
	Options certs.ProxyOptions
}

// CreateWithProxy is Create at a gridgate, for a job that gets a proxy as X509_USER_PROXY.
func (c *Client) CreateWithProxy(ctx context.Context, definition *etree.Element, key string, delegation Delegation) (Activity, error) {
	return withProxy(ctx, c, delegation, func(proxy *etree.Element) (Activity, error) { return c.create(ctx, definition, key, proxy) })
}

// Renew replaces the proxies of activities at a gridgate.
func (c *Client) Renew(ctx context.Context, delegation Delegation, activities ...Activity) ([]Result, error) {
	if !allAtGateway(activities) {
		return nil, errNotGateway("delegate a proxy")
	}
	return withProxy(ctx, c, delegation, func(proxy *etree.Element) ([]Result, error) {
		return c.each(ctx, protocol.RenewActivities, activities, proxy, confirmed("Renewed", "would not renew the proxy"))
	})
}

// withProxy delegates a second time if the site's key for us has lapsed between the two calls.
func withProxy[T any](ctx context.Context, c *Client, delegation Delegation, use func(proxy *etree.Element) (T, error)) (result T, err error) {
	for range 2 {
		var proxy *etree.Element
		if proxy, err = c.delegate(ctx, delegation); err != nil {
			return result, err
		}
		if result, err = use(proxy); !job.HasCode(err, job.WrongState) {
			break
		}
	}
	return result, err
}

func (c *Client) delegate(ctx context.Context, delegation Delegation) (*etree.Element, error) {
	reply, err := c.call(ctx, protocol.GetProxyKey, chainElement(protocol.GetProxyKey.Name, delegation.From.Chain))
	if err != nil {
		return nil, err
	}
	der, _ := base64.StdEncoding.DecodeString(gg.Text(reply, "PublicKey")) // what is left of a bad one does not parse
	key, err := x509.ParsePKIXPublicKey(der)
	if err != nil {
		return nil, fmt.Errorf("the site's key for the proxy: %w", err)
	}
	proxy, err := delegation.From.SignProxy(key, delegation.Options)
	if err != nil {
		return nil, job.Errorf(job.Denied, "%v", err)
	}
	return chainElement(protocol.ProxyElement, slices.Concat([]*x509.Certificate{proxy}, delegation.From.Chain)), nil
}

func chainElement(name string, chain []*x509.Certificate) *etree.Element {
	e := gg.New(name)
	for _, cert := range chain {
		gg.AddText(e, "Certificate", base64.StdEncoding.EncodeToString(cert.Raw))
	}
	return e
}
