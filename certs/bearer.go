package certs

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"gridgate/certs/internal/token"
)

// Issuer is one whose bearer tokens the site believes.
type Issuer struct {
	// URL is the token's iss, exactly.
	URL string `yaml:"url"`
	// Audience lists the names by which the site is known. A token must be for one of them.
	Audience []string `yaml:"audience"`
	// VO is the one for which the issuer speaks.
	VO string `yaml:"vo,omitempty"`
}

// Validate reports the first thing that makes the issuer unusable.
func (i *Issuer) Validate() error {
	if u, err := url.Parse(i.URL); err != nil || u.Scheme != "https" || u.Host == "" || strings.ContainsAny(i.URL, ",*") {
		return fmt.Errorf("the url %q is not one such as https://iam.example.org, with no comma or star", i.URL)
	}
	if len(i.Audience) == 0 || slices.Contains(i.Audience, "") {
		return errors.New("an issuer needs an audience: the name that tokens for this site carry, such as https://gate.example.org:8443")
	}
	return nil
}

// ErrNoProof says that a request came with no token, password or certificate.
var ErrNoProof = errors.New("present a client certificate, a bearer token, or a user name and password")

// Request identifies the sender of an HTTP request. It believes a token or a password before a certificate, since a
// TLS library may offer one unasked.
func (a *Authenticator) Request(r *http.Request) (Identity, error) {
	if known, ok := r.Context().Value(provenKey{a}).(*proven); ok {
		return known.who, known.err
	}
	if scheme, text, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		return a.Token(r.Context(), text)
	}
	if user, password, given := r.BasicAuth(); given {
		return a.Password(user, password)
	}
	if r.TLS != nil && len(r.TLS.PeerCertificates) > 0 {
		return a.Certificate(r.TLS.PeerCertificates)
	}
	return Identity{}, ErrNoProof
}

type provenKey struct{ by *Authenticator }

type proven struct {
	who Identity
	err error
}

// Remember returns a context for the request, under which Request gives its present answer at no further cost.
func (a *Authenticator) Remember(r *http.Request) context.Context {
	who, err := a.Request(r)
	return a.Vouch(r.Context(), who, err)
}

// Vouch returns a context under which Request gives this answer, for a caller who was judged in another way.
func (a *Authenticator) Vouch(ctx context.Context, who Identity, refusal error) context.Context {
	return context.WithValue(ctx, provenKey{a}, &proven{who, refusal})
}

// Token verifies a bearer token, and maps it.
func (a *Authenticator) Token(ctx context.Context, text string) (Identity, error) {
	proof, err := a.proveToken(ctx, text)
	if err != nil {
		return Identity{}, err
	}
	return a.admit(proof)
}

func (a *Authenticator) proveToken(ctx context.Context, text string) (*proof, error) {
	claims, err := token.Verify(ctx, strings.TrimSpace(text), a.issuers)
	if err != nil {
		return nil, err
	}
	p := a.bearer(claims.Issuer, claims.Subject)
	p.groups = claims.Groups
	for _, right := range allRights {
		if !slices.Contains(claims.Scopes, string(right)) && !slices.Contains(claims.Scopes, string(right)+":/") {
			p.lacks = append(p.lacks, right)
		}
	}
	if len(p.lacks) == len(allRights) {
		return nil, fmt.Errorf("the token has none of the scopes %s", allRights)
	}
	return p, nil
}

// bearer is named as HTCondor names it. Its issuer holds no comma, so no two get one name.
func (a *Authenticator) bearer(issuer, subject string) *proof {
	p := &proof{name: issuer + "," + subject, issuer: issuer, subject: subject}
	if i := slices.IndexFunc(a.Issuers, func(known Issuer) bool { return known.URL == issuer }); i >= 0 {
		p.vo = a.Issuers[i].VO
	}
	return p
}

func (a *Authenticator) openIssuers() {
	client := &http.Client{Transport: &http.Transport{DisableKeepAlives: true, DialTLSContext: a.dialIssuer, DialContext: refusePlain}}
	for _, issuer := range a.Issuers {
		a.issuers = append(a.issuers, &token.Issuer{URL: issuer.URL, Audience: issuer.Audience, Client: client, CacheDir: a.KeyDir, Log: a.Log})
	}
}

func refusePlain(context.Context, string, string) (net.Conn, error) {
	return nil, errors.New("keys are fetched only over https")
}

func (a *Authenticator) dialIssuer(ctx context.Context, network, address string) (net.Conn, error) {
	host, _, _ := net.SplitHostPort(address) // the transport has joined it
	config := ClientConfig(nil, func(chain []*x509.Certificate) error { return a.trust.VerifyWebHost(chain, host) })
	config.ServerName = host
	return (&tls.Dialer{Config: config}).DialContext(ctx, network, address)
}

// CheckIssuers asks each issuer for its keys, and says which gave none.
func (a *Authenticator) CheckIssuers(ctx context.Context) (problems []error) {
	for _, issuer := range a.issuers {
		if _, err := issuer.Fetch(ctx); err != nil {
			problems = append(problems, fmt.Errorf("the keys of %s cannot be fetched: %w", issuer.URL, err))
		}
	}
	return problems
}
