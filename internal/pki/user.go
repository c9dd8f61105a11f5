package pki

import (
	"crypto"
	"crypto/x509"
	"slices"
	"time"

	"gridgate/certs"
)

// User is a person's certificate and a proxy of it, which lasts as long as the certificate.
type User struct {
	Entity
	ProxyFile string
	Proxy     *certs.Credential
}

// User writes NAMEcert.pem, NAMEkey.pem and NAME.proxy for /DC=org/DC=example/CN=NAME.
func (ca *CA) User(name string) (*User, error) { return ca.user(name, time.Now().Add(lifetime)) }

// ExpiredUser is User for a certificate that expired yesterday. Its proxy is in date, so that a client which
// looks only at that still presents it.
func (ca *CA) ExpiredUser(name string) (*User, error) {
	return ca.user(name, time.Now().Add(-24*time.Hour))
}

func (ca *CA) user(name string, notAfter time.Time) (*User, error) {
	key, proxyKey, err := ca.keys()
	if err != nil {
		return nil, err
	}
	entity, err := ca.issue(name, newTemplate(name, notAfter), key)
	if err != nil {
		return nil, err
	}
	return withProxy(entity, proxyKey, certs.ProxyOptions{}, ca.file(name+".proxy"))
}

// Limited is the same user with a limited proxy, which it writes to NAME.proxy.limited.
func (u *User) Limited() (*User, error) {
	return withProxy(&u.Entity, u.Proxy.Key, certs.ProxyOptions{Limited: true}, u.ProxyFile+".limited")
}

func withProxy(e *Entity, key crypto.Signer, opts certs.ProxyOptions, file string) (*User, error) {
	// SignProxy refuses an expired issuer, so it is shown one that is in date.
	issuer := *e.Credential.Chain[0]
	if now := time.Now(); issuer.NotAfter.Before(now) {
		issuer.NotAfter = now.Add(lifetime)
	}
	cert, err := (&certs.Credential{Chain: []*x509.Certificate{&issuer}, Key: e.Credential.Key}).SignProxy(key.Public(), opts)
	if err != nil {
		return nil, err
	}
	proxy := &certs.Credential{Chain: slices.Concat([]*x509.Certificate{cert}, e.Credential.Chain), Key: key}
	text, err := proxy.PEM()
	if err != nil {
		return nil, err
	}
	return &User{Entity: *e, ProxyFile: file, Proxy: proxy}, writeFile(file, text, 0o600)
}
