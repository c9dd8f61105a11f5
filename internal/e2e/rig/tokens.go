package rig

import (
	"net/http"
	"testing"

	"gridgate/certs"
	"gridgate/internal/config"
	"gridgate/internal/testbed/issuer"
	"gridgate/internal/testenv"
)

// StartWithIssuer is Start with a token issuer for the VO testvo. After the edits, a last rule admits its subject pilot.
func StartWithIssuer(t testing.TB, edits ...func(*config.Config)) (*Gateway, *issuer.Server) {
	t.Helper()
	g := New(t)
	tokens := issuer.Start(t, testenv.Must(certs.LoadCredential(g.absolute(g.Config.TLS.Cert), g.absolute(g.Config.TLS.Key))))
	g.Config.Identity.Issuers = []certs.Issuer{{URL: tokens.URL, Audience: []string{issuer.Audience}, VO: "testvo"}}
	g.Restart(append(edits, func(c *config.Config) {
		c.Identity.Rules = append(c.Identity.Rules, certs.Rule{Issuer: tokens.URL, Subject: "pilot", Account: testenv.Account()})
	})...)
	return g, tokens
}

type bearer struct {
	http.RoundTripper
	token string
}

func (b bearer) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("Authorization", "Bearer "+b.token)
	return b.RoundTripper.RoundTrip(r)
}

// Bearer makes HTTPS requests with a token and no certificate.
func (g *Gateway) Bearer(token string) *http.Client {
	client := g.Client(nil)
	client.Transport = bearer{client.Transport, token}
	return client
}
