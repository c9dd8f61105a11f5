package token

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
	"golang.org/x/time/rate"

	"gridgate/internal/testenv"
)

// FuzzVerify has the issuer sign any claims, and a forger put them under any header.
func FuzzVerify(f *testing.F) {
	key := testenv.Must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	signer := testenv.Must(jose.NewSigner(jose.SigningKey{Algorithm: jose.ES256, Key: key}, nil))
	// With no ration, it never asks for keys.
	issuer := &Issuer{URL: "issuer", Audience: []string{"site"}, ration: rate.NewLimiter(0, 0)}
	issuer.opening.Do(func() { issuer.known.Store(&keySet{Keys: []jose.JSONWebKey{{Key: key.Public()}}, Fetched: time.Now()}) })
	claims := []byte(`{"iss":"issuer","sub":"a","aud":["site"],"exp":99999999999,"nbf":1,"scope":"compute.read x","wlcg.groups":["/vo"]}`)
	f.Add([]byte(`{"alg":"ES256","kid":"k"}`), claims)
	f.Add([]byte(`{"alg":"none"}`), claims)
	f.Fuzz(func(t *testing.T, header, claims []byte) {
		encode := base64.RawURLEncoding.EncodeToString
		if _, err := Verify(t.Context(), encode(header)+"."+encode(claims)+"."+encode(make([]byte, 64)), []*Issuer{issuer}); err == nil {
			t.Fatal("a forged token was believed")
		}
		got, err := Verify(t.Context(), testenv.Must(testenv.Must(signer.Sign(claims)).CompactSerialize()), []*Issuer{issuer})
		if err != nil {
			return
		}
		var fields map[string]json.RawMessage
		if json.Unmarshal(claims, &fields) != nil || fields["exp"] == nil || fields["aud"] == nil || got.Subject == "" || got.Issuer != issuer.URL {
			t.Fatalf("%s was believed as %+v", claims, got)
		}
	})
}
