package certs_test

import (
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"encoding/hex"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"gridgate/certs"
	"gridgate/internal/testenv"
)

func TestProxiesFromGridProxyInit(t *testing.T) {
	s := newSite(t)
	policy := write(t, filepath.Join(s.dir, "policy"), "read only")
	for name, c := range map[string]struct {
		levels  []string
		limited bool
		refusal string
	}{
		"RFC 3820":               {levels: []string{"-rfc -verify"}},
		"three deep":             {levels: []string{"", "", ""}},
		"limited":                {levels: []string{"-limited"}, limited: true},
		"limited below full":     {levels: []string{"", "-limited"}, limited: true},
		"draft":                  {levels: []string{"-draft"}},
		"draft and limited":      {levels: []string{"-draft -limited"}, limited: true},
		"within its path length": {levels: []string{"-path-length 1", ""}},
		"past its path length":   {levels: []string{"-path-length 1", "", ""}, refusal: "allows 1 further delegations, and has 2"},
		"draft past its length":  {levels: []string{"-draft -path-length 1", "-draft", "-draft"}, refusal: "allows 1 further"},
		"legacy":                 {levels: []string{"-old"}, refusal: aliceDN + "/CN=proxy is a legacy proxy"},
		"legacy and limited":     {levels: []string{"-old -limited"}, refusal: "is a legacy proxy"},
		"independent":            {levels: []string{"-independent"}, refusal: "is independent"},
		"restricted":             {levels: []string{"-policy " + policy + " -pl 1.2.3.4"}, refusal: "restricted by a policy (language 1.2.3.4)"},
	} {
		t.Run(name, func(t *testing.T) {
			peer, err := s.trust.Verify(s.proxyInit(t, c.levels...).Chain)
			if testenv.WantError(t, err, c.refusal); c.refusal == "" {
				testenv.WantEqual(t, peer, certs.Peer{DN: aliceDN, Limited: c.limited})
			}
		})
	}
}

func TestGlobusAcceptsTheProxiesThatWeSign(t *testing.T) {
	s := newSite(t)
	for kind, c := range map[string]struct {
		parent  string
		options certs.ProxyOptions
	}{
		"RFC 3820 compliant impersonation proxy":              {"-rfc", certs.ProxyOptions{}},
		"RFC 3820 compliant limited proxy":                    {"-rfc", certs.ProxyOptions{Limited: true}},
		"Proxy draft (pre-RFC) compliant impersonation proxy": {"-draft", certs.ProxyOptions{}},
	} {
		t.Run(kind, func(t *testing.T) {
			parent, key := s.proxyInit(t, c.parent), s.alice.Proxy.Key
			proxy := testenv.Must(parent.SignProxy(key.Public(), c.options))
			cred := &certs.Credential{Chain: slices.Concat([]*x509.Certificate{proxy}, parent.Chain), Key: key}
			wantVerdict(t, s.trust, cred, "")
			file := write(t, filepath.Join(t.TempDir(), "proxy"), string(testenv.Must(cred.PEM())))
			testenv.WantEqual(t, s.globus(t, "", "", "grid-proxy-info", "-file", file, "-identity", "-type"), aliceDN+"\n"+kind)
			if c.parent == "-rfc" { // OpenSSL knows no other kind
				openssl(t, s.dir, "verify", "-allow_proxy_certs", "-CApath", s.TrustDir, "-untrusted", file, file)
			}
		})
	}
}

func TestADelegationNeverGainsRightsOrTime(t *testing.T) {
	s := newSite(t)
	short := delegate(s.alice.Proxy, certs.ProxyOptions{Limited: true, Lifetime: time.Hour})
	if left := time.Until(short.NotAfter()); left > time.Hour || left < 50*time.Minute {
		t.Errorf("a proxy for an hour has %v left", left)
	}
	child := delegate(short, certs.ProxyOptions{Lifetime: 24 * time.Hour})
	testenv.WantEqual(t, child.Chain[0].NotAfter, short.NotAfter())
	testenv.WantEqual(t, testenv.Must(s.trust.Verify(child.Chain)), certs.Peer{DN: aliceDN, Limited: true})

	_, err := testenv.Must(s.ExpiredUser("old")).Proxy.SignProxy(child.Key.Public(), certs.ProxyOptions{})
	testenv.WantError(t, err, "expired at")
}

// reissue signs a proxy of parent that differs from a sound one as edit says.
func reissue(parent *certs.Credential, edit func(*x509.Certificate)) *certs.Credential {
	cred := delegate(parent, certs.ProxyOptions{})
	template := *cred.Chain[0]
	template.ExtraExtensions = []pkix.Extension{template.Extensions[len(template.Extensions)-1]}
	edit(&template)
	der := testenv.Must(x509.CreateCertificate(rand.Reader, &template, parent.Chain[0], cred.Key.Public(), parent.Key))
	cred.Chain[0] = testenv.Must(x509.ParseCertificate(der))
	return cred
}

func withProxyInfo(hexDigits string) func(*x509.Certificate) {
	return func(c *x509.Certificate) { c.ExtraExtensions[0].Value = testenv.Must(hex.DecodeString(hexDigits)) }
}

// No tool makes these.
func TestProxiesThatBreakRFC3820(t *testing.T) {
	const inheritAll = "300a06082b06010505071501"
	s := newSite(t)
	alice, bob := s.alice.Proxy, testenv.Must(s.User("bob"))
	impostor := *alice.Chain[0]
	impostor.PublicKey = bob.Proxy.Key.Public()
	forged := delegate(&certs.Credential{Chain: []*x509.Certificate{&impostor, alice.Chain[1]}, Key: bob.Proxy.Key}, certs.ProxyOptions{})
	forged.Chain[1] = alice.Chain[0]

	for refusal, cred := range map[string]*certs.Credential{
		"":                                   reissue(alice, func(*x509.Certificate) {}),
		"has a bad signature":                forged,
		"was not issued by the certificate":  {Chain: []*x509.Certificate{bob.Proxy.Chain[0], alice.Chain[1]}},
		"without the certificate that":       {Chain: alice.Chain[:1]},
		"no certificate was presented":       {},
		"the limit is 32":                    {Chain: slices.Repeat(alice.Chain, 17)},
		"is a CA's":                          delegate(s.Credential, certs.ProxyOptions{}),
		"not named as its issuer plus one":   reissue(alice, func(c *x509.Certificate) { c.RawSubject = bob.Proxy.Chain[0].RawSubject }),
		"claims to be a CA":                  reissue(alice, func(c *x509.Certificate) { c.IsCA, c.BasicConstraintsValid = true, true }),
		"has an alternative name":            reissue(alice, func(c *x509.Certificate) { c.DNSNames = []string{"localhost"} }),
		"expired at":                         reissue(alice, func(c *x509.Certificate) { c.NotAfter = time.Now().Add(-time.Minute) }),
		"is not valid before":                reissue(alice, func(c *x509.Certificate) { c.NotBefore = time.Now().Add(time.Hour) }),
		"does not mark its ProxyCertInfo":    reissue(alice, func(c *x509.Certificate) { c.ExtraExtensions[0].Critical = false }),
		"malformed ProxyCertInfo":            reissue(alice, withProxyInfo("3000")),
		"allows 0 further delegations":       delegate(reissue(alice, withProxyInfo("300f020100"+inheritAll)), certs.ProxyOptions{}),
		"full proxy made from a limited one": reissue(testenv.Must(s.alice.Limited()).Proxy, withProxyInfo("300c"+inheritAll)),
		"whose key may not sign": delegate(reissue(alice, func(c *x509.Certificate) {
			c.KeyUsage = x509.KeyUsageKeyEncipherment
		}), certs.ProxyOptions{}),
		"is of another kind": reissue(alice, func(c *x509.Certificate) {
			c.ExtraExtensions[0].Id = asn1.ObjectIdentifier{1, 3, 6, 1, 4, 1, 3536, 1, 222}
		}),
		"unknown critical extension 1.2.3": reissue(alice, func(c *x509.Certificate) {
			c.ExtraExtensions = append(c.ExtraExtensions, pkix.Extension{Id: asn1.ObjectIdentifier{1, 2, 3}, Critical: true})
		}),
	} {
		t.Run(strings.TrimSpace("refusal "+refusal), func(t *testing.T) { wantVerdict(t, s.trust, cred, refusal) })
	}
}

func BenchmarkVerifyAKnownChain(b *testing.B) {
	b.ReportAllocs()
	s := newSite(b)
	for b.Loop() {
		testenv.Must(s.trust.Verify(s.alice.Proxy.Chain))
	}
}
