package certs

import (
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"math/big"
	"strings"
	"testing"
	"time"
)

// FuzzSiteFiles covers the grid-mapfile, signing policies, the ban list, .lsc files and the DNs in them.
func FuzzSiteFiles(f *testing.F) {
	f.Add("# users\n\"/DC=org/CN=A \\\"B\\\"/Email=a@example.org\" alice,bob # both\n/CN=\\xC3\\xA9 .pool\n")
	f.Add("access_id_CA X509 '/CN=CA'\npos_rights globus CA:sign\ncond_subjects globus '\"/DC=org/*\" \"/CN=?\"'\n")
	f.Add("/CN=voms.example.org\n/CN=CA\n------ NEXT CHAIN ------\n/testvo/*\n")
	f.Fuzz(func(t *testing.T, content string) {
		text := decodeText([]byte(content))
		m := parseGridmap("file", text)
		for _, entry := range m.entries {
			for _, account := range entry.accounts {
				if strings.ContainsAny(account, "/: \n\x00") || account[0] == '-' {
					t.Fatalf("%q was taken for an account", account)
				}
			}
		}
		if policy, err := parseSigningPolicy(text); err == nil && !strings.ContainsAny(text, "*?") && policy.permits("/CN=CA", "/CN="+text) {
			t.Fatal("a policy with no wildcard permits a subject that it does not name")
		}
		parseBans("file", text)
		parseLSC(text)
		compileWildcard(text)
		if !compilePattern(text).matches(foldDN(text)) && !strings.ContainsAny(text, `*?\`) {
			t.Fatalf("%q does not match itself", text)
		}
	})
}

// FuzzDER covers names, proxies' extensions, CRLs and VOMS attributes.
func FuzzDER(f *testing.F) {
	der := func(encoded []byte, err error) []byte {
		if err != nil {
			f.Fatal(err)
		}
		return encoded
	}
	name := der(asn1.Marshal(pkix.Name{CommonName: "é/CN=a", Organization: []string{"a", "b"}}.ToRDNSequence()))
	info := der(asn1.Marshal(struct {
		PathLength int
		Policy     struct{ Language asn1.ObjectIdentifier }
	}{1, struct{ Language asn1.ObjectIdentifier }{asn1.ObjectIdentifier{1, 3, 6, 1, 5, 5, 7, 21, 1}}}))
	algorithm := pkix.AlgorithmIdentifier{Algorithm: asn1.ObjectIdentifier{1, 2, 840, 113549, 1, 1, 11}}
	var ac attributeCertificate
	ac.Algorithm, ac.Info.Algorithm, ac.Info.Holder.Certificate.Serial = algorithm, algorithm, big.NewInt(1)
	ac.Info.Issuer, ac.Info.Serial = asn1.NullRawValue, asn1.NullRawValue
	ac.Info.Attributes = append(ac.Info.Attributes, struct {
		Type   asn1.ObjectIdentifier
		Values []asn1.RawValue `asn1:"set"`
	}{oidVOMSFQANs, []asn1.RawValue{{FullBytes: der(asn1.Marshal(struct {
		Authority []asn1.RawValue `asn1:"tag:0"`
		FQANs     [][]byte
	}{[]asn1.RawValue{{Class: asn1.ClassContextSpecific, Tag: 6, Bytes: []byte("vo://host:1")}}, [][]byte{[]byte("/vo/Role=a")}}))}}})
	f.Add(name)
	f.Add(info)
	f.Add(der(asn1.Marshal(struct{ Certificates []attributeCertificate }{[]attributeCertificate{ac}})))
	f.Add(der(asn1.Marshal(pkix.CertificateList{SignatureAlgorithm: algorithm, TBSCertList: pkix.TBSCertificateList{ //nolint:staticcheck // its successor needs a key
		Signature: algorithm, RevokedCertificates: []pkix.RevokedCertificate{{SerialNumber: big.NewInt(7)}},
	}})))
	proxyInfo := pkix.Extension{Id: asn1.ObjectIdentifier{1, 3, 6, 1, 5, 5, 7, 1, 14}, Value: info}
	f.Fuzz(func(t *testing.T, data []byte) {
		if dn := slashDN(data); strings.ContainsFunc(dn, func(r rune) bool { return r < ' ' || r > '~' }) {
			t.Fatalf("the DN %q is not plain text", dn)
		}
		if addsOneCommonName(data, data) {
			t.Fatal("a name was taken for its own proxy's")
		}
		_, _ = parseProxyInfo(pkix.Extension{Id: proxyInfo.Id, Value: data})
		_, _ = parseRevocationLists(data)
		proxy := &x509.Certificate{SerialNumber: big.NewInt(1), Extensions: []pkix.Extension{proxyInfo, {Id: oidVOMS, Value: data}}}
		claims, _ := attributeCertificates([]*x509.Certificate{proxy})
		for _, claim := range claims {
			wantUnbelieved(t, &claim, proxy)
		}
	})
}

func wantUnbelieved(t *testing.T, claim *attributeCertificate, proxy *x509.Certificate) {
	m, err := claim.membership()
	for _, fqan := range m.fqans {
		if err == nil && !strings.HasPrefix(fqan, "/"+m.vo) {
			t.Fatalf("the VO %q grants %q", m.vo, fqan)
		}
	}
	if _, _ = claim.signer(); claim.check(proxy, proxy, time.Now()) == nil {
		t.Fatal("attributes that nobody signed were believed")
	}
}
