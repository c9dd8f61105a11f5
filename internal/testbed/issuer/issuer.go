// Package issuer is an OpenID issuer of WLCG tokens for tests, on loopback.
package issuer

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"

	"gridgate/certs"
	"gridgate/internal/testenv"
)

// Audience is the one that its tokens have unless a test says otherwise.
const Audience = "https://gate.example.org"

// Server signs tokens, and publishes the key that it signs with.
type Server struct {
	*httptest.Server

	mu  sync.Mutex
	key jose.JSONWebKey
}

// Claims is a token's payload.
type Claims struct {
	jwt.Claims
	Scope  string   `json:"scope,omitempty"`
	Groups []string `json:"wlcg.groups,omitempty"`
}

// Start serves under a credential for 127.0.0.1.
func Start(t testing.TB, host *certs.Credential) *Server {
	s, routes := &Server{}, http.NewServeMux()
	s.Rotate()
	routes.HandleFunc("/.well-known/openid-configuration", func(w http.ResponseWriter, _ *http.Request) {
		_ = json.NewEncoder(w).Encode(map[string]string{"issuer": s.URL, "jwks_uri": s.URL + "/keys"}) // the gateway reports a lost reply
	})
	routes.HandleFunc("/keys", func(w http.ResponseWriter, _ *http.Request) {
		_ = json.NewEncoder(w).Encode(jose.JSONWebKeySet{Keys: []jose.JSONWebKey{new(s.Key()).Public()}}) // likewise
	})
	s.Server = httptest.NewUnstartedServer(routes)
	s.TLS = &tls.Config{Certificates: []tls.Certificate{*host.TLS()}}
	s.StartTLS()
	t.Cleanup(s.Close)
	return s
}

// NewKey makes a key that no issuer publishes.
func NewKey() jose.JSONWebKey {
	return jose.JSONWebKey{Key: testenv.Must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader)), KeyID: rand.Text(), Algorithm: string(jose.ES256)}
}

// Rotate replaces the key.
func (s *Server) Rotate() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.key = NewKey()
}

// Key is the private key in use.
func (s *Server) Key() jose.JSONWebKey {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.key
}

// Token lasts an hour and has every compute scope, before the edits.
func (s *Server) Token(subject string, edits ...func(*Claims)) string {
	return s.SignedWith(s.Key(), subject, edits...)
}

// SignedWith is Token under any key.
func (s *Server) SignedWith(key jose.JSONWebKey, subject string, edits ...func(*Claims)) string {
	claims := Claims{
		Claims: jwt.Claims{Issuer: s.URL, Subject: subject, Audience: jwt.Audience{Audience}, Expiry: jwt.NewNumericDate(time.Now().Add(time.Hour))},
		Scope:  "compute.read compute.create compute.modify compute.cancel",
	}
	for _, edit := range edits {
		edit(&claims)
	}
	signer := testenv.Must(jose.NewSigner(jose.SigningKey{Algorithm: jose.SignatureAlgorithm(key.Algorithm), Key: key}, nil))
	return testenv.Must(jwt.Signed(signer).Claims(claims).Serialize())
}
