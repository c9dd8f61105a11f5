// Package token verifies WLCG and SciTokens bearer tokens. Its errors are safe to show to the bearer.
package token

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
)

const (
	clockSkew = time.Minute
	maxBytes  = 32 << 10
)

// algorithms leaves out HMAC, with which an issuer's public key would serve as the secret.
var algorithms = []jose.SignatureAlgorithm{jose.RS256, jose.RS384, jose.RS512, jose.PS256, jose.PS384, jose.PS512, jose.ES256, jose.ES384, jose.ES512}

// Claims is what a verified token says.
type Claims struct {
	Issuer, Subject string
	Groups, Scopes  []string
}

type payload struct {
	jwt.Claims
	Scope string `json:"scope"`
	// Audience reads one text or a list of them.
	Scopes     jwt.Audience `json:"scp"`
	WLCGGroups jwt.Audience `json:"wlcg.groups"`
	Groups     jwt.Audience `json:"groups"`
}

// Verify checks a token against the issuer that it names.
func Verify(ctx context.Context, text string, issuers []*Issuer) (Claims, error) {
	if len(text) > maxBytes {
		return Claims{}, fmt.Errorf("the token is longer than %d bytes", maxBytes)
	}
	parsed, err := jwt.ParseSigned(text, algorithms)
	if odd, ok := errors.AsType[*jose.ErrUnexpectedSignatureAlgorithm](err); ok && strings.EqualFold(string(odd.Got), "none") {
		return Claims{}, errors.New("the token is not signed")
	} else if ok {
		return Claims{}, fmt.Errorf("the token is signed with %.20q, and only RSA and ECDSA are accepted", odd.Got)
	}
	var claims payload
	if err != nil || parsed.UnsafeClaimsWithoutVerification(&claims) != nil {
		return Claims{}, errors.New("the bearer token is not a signed JWT")
	}
	i := slices.IndexFunc(issuers, func(known *Issuer) bool { return known.URL == claims.Issuer })
	if i < 0 {
		return Claims{}, fmt.Errorf("the token's issuer %.200q is not one that this site trusts", claims.Issuer)
	}
	keys, err := issuers[i].keysNamed(ctx, parsed.Headers[0].KeyID)
	if err != nil {
		return Claims{}, err
	}
	if !slices.ContainsFunc(keys, func(key jose.JSONWebKey) bool { return parsed.Claims(key.Key) == nil }) {
		return Claims{}, fmt.Errorf("the token's signature is not that of its issuer %s", claims.Issuer)
	}
	if err := claims.check(issuers[i].Audience, time.Now()); err != nil {
		return Claims{}, err
	}
	return Claims{
		Issuer: claims.Issuer, Subject: claims.Subject,
		Groups: slices.Concat(claims.WLCGGroups, claims.Groups), Scopes: append(strings.Fields(claims.Scope), claims.Scopes...),
	}, nil
}

func (p *payload) check(audience []string, now time.Time) error {
	stamp := func(date *jwt.NumericDate) string { return date.Time().UTC().Format(time.RFC3339) }
	switch {
	case p.Expiry == nil:
		return errors.New("the token has no expiry")
	case now.After(p.Expiry.Time()):
		return fmt.Errorf("the token expired at %s", stamp(p.Expiry))
	case p.NotBefore != nil && now.Add(clockSkew).Before(p.NotBefore.Time()):
		return fmt.Errorf("the token is not valid before %s", stamp(p.NotBefore))
	case !slices.ContainsFunc(audience, p.Audience.Contains):
		return fmt.Errorf("the token is for the audience %.200q, and this site is %s", strings.Join(p.Audience, ", "), strings.Join(audience, " or "))
	case p.Subject == "":
		return errors.New("the token has no subject")
	}
	return nil
}
