package certs

import (
	"bytes"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"errors"
	"fmt"
	"slices"
	"time"
)

var (
	oidProxyInfo      = asn1.ObjectIdentifier{1, 3, 6, 1, 5, 5, 7, 1, 14}
	oidDraftProxyInfo = asn1.ObjectIdentifier{1, 3, 6, 1, 4, 1, 3536, 1, 222}
	oidInheritAll     = asn1.ObjectIdentifier{1, 3, 6, 1, 5, 5, 7, 21, 1}
	oidIndependent    = asn1.ObjectIdentifier{1, 3, 6, 1, 5, 5, 7, 21, 2}
	oidLimited        = asn1.ObjectIdentifier{1, 3, 6, 1, 4, 1, 3536, 1, 1, 1, 9}
	oidSubjectAltName = asn1.ObjectIdentifier{2, 5, 29, 17}
	oidIssuerAltName  = asn1.ObjectIdentifier{2, 5, 29, 18}
)

const noPathLimit = -1

// proxyInfo is RFC 3820's ProxyCertInfo.
type proxyInfo struct {
	PathLen int `asn1:"optional,default:-1"`
	Policy  proxyPolicy
}

// draftProxyInfo is the same in the order of Globus Toolkit 3.
type draftProxyInfo struct {
	Policy  proxyPolicy
	PathLen int `asn1:"optional,explicit,tag:1,default:-1"`
}

type proxyPolicy struct {
	Language asn1.ObjectIdentifier
	Text     []byte `asn1:"optional"`
}

func proxyExtension(cert *x509.Certificate) (pkix.Extension, bool) {
	for _, ext := range cert.Extensions {
		if ext.Id.Equal(oidProxyInfo) || ext.Id.Equal(oidDraftProxyInfo) {
			return ext, true
		}
	}
	return pkix.Extension{}, false
}

func parseProxyInfo(ext pkix.Extension) (proxyInfo, error) {
	var info proxyInfo
	var rest []byte
	var err error
	if ext.Id.Equal(oidDraftProxyInfo) {
		var draft draftProxyInfo
		rest, err = asn1.Unmarshal(ext.Value, &draft)
		info = proxyInfo{PathLen: draft.PathLen, Policy: draft.Policy}
	} else {
		rest, err = asn1.Unmarshal(ext.Value, &info)
	}
	if err != nil || len(rest) > 0 || info.PathLen < noPathLimit {
		return info, errors.New("has a malformed ProxyCertInfo extension")
	}
	return info, nil
}

// countProxies counts the certificates before the end-entity certificate.
func countProxies(chain []*x509.Certificate) int {
	for i, cert := range chain {
		if _, ok := proxyExtension(cert); !ok {
			return i
		}
	}
	return len(chain)
}

func endEntity(chain []*x509.Certificate) *x509.Certificate {
	return chain[min(countProxies(chain), len(chain)-1)]
}

// verifyProxies checks a chain that ends with its end-entity certificate, from there down to the leaf.
func verifyProxies(chain []*x509.Certificate, now time.Time) (limited bool, err error) {
	for below := len(chain) - 2; below >= 0; below-- {
		proxy, parent := chain[below], chain[below+1]
		if limited, err = verifyProxy(proxy, parent, below, limited); err != nil {
			return false, fmt.Errorf("the proxy %s %w", slashDN(proxy.RawSubject), err)
		}
		if err := checkDates("the proxy", proxy, now); err != nil {
			return false, err
		}
	}
	return limited, nil
}

// verifyProxy checks a proxy that has so many others below it. Its errors lack their subject.
func verifyProxy(proxy, parent *x509.Certificate, below int, parentLimited bool) (limited bool, err error) {
	if err := checkIssuedBy(proxy, parent); err != nil {
		return false, err
	}
	ext, _ := proxyExtension(proxy)
	if err := checkProxyExtensions(proxy, parent, ext); err != nil {
		return false, err
	}
	info, err := parseProxyInfo(ext)
	if err != nil {
		return false, err
	}
	language := info.Policy.Language
	limited = language.Equal(oidLimited)
	switch {
	case info.PathLen != noPathLimit && below > info.PathLen:
		return false, fmt.Errorf("allows %d further delegations, and has %d", info.PathLen, below)
	case language.Equal(oidIndependent):
		return false, errors.New("is independent, so it has none of its issuer's rights")
	case !limited && !language.Equal(oidInheritAll), len(info.Policy.Text) > 0:
		return false, fmt.Errorf("is restricted by a policy (language %s) that is not supported", language)
	case parentLimited && !limited:
		return false, errors.New("is a full proxy made from a limited one")
	}
	return limited, nil
}

func checkIssuedBy(proxy, parent *x509.Certificate) error {
	switch {
	case !bytes.Equal(proxy.RawIssuer, parent.RawSubject):
		return errors.New("was not issued by the certificate that follows it")
	case !addsOneCommonName(proxy.RawSubject, parent.RawSubject):
		return errors.New("is not named as its issuer plus one CN")
	case parent.KeyUsage != 0 && parent.KeyUsage&x509.KeyUsageDigitalSignature == 0:
		return errors.New("was issued by a certificate whose key may not sign")
	}
	if err := parent.CheckSignature(proxy.SignatureAlgorithm, proxy.RawTBSCertificate, proxy.Signature); err != nil {
		return fmt.Errorf("has a bad signature: %w", err)
	}
	return nil
}

func checkProxyExtensions(proxy, parent *x509.Certificate, info pkix.Extension) error {
	if parentInfo, ok := proxyExtension(parent); ok && !parentInfo.Id.Equal(info.Id) {
		return errors.New("is of another kind than the proxy that issued it")
	}
	if !info.Critical && info.Id.Equal(oidProxyInfo) {
		return errors.New("does not mark its ProxyCertInfo extension as critical")
	}
	if proxy.IsCA {
		return errors.New("claims to be a CA")
	}
	if slices.ContainsFunc(proxy.Extensions, isAltName) {
		return errors.New("has an alternative name")
	}
	for _, id := range proxy.UnhandledCriticalExtensions {
		if !id.Equal(info.Id) {
			return fmt.Errorf("has the unknown critical extension %s", id)
		}
	}
	return nil
}

func isAltName(ext pkix.Extension) bool {
	return ext.Id.Equal(oidSubjectAltName) || ext.Id.Equal(oidIssuerAltName)
}

func addsOneCommonName(subject, issuer []byte) bool {
	var name, base asn1.RawValue
	if _, err := asn1.Unmarshal(subject, &name); err != nil {
		return false
	}
	if _, err := asn1.Unmarshal(issuer, &base); err != nil {
		return false
	}
	added, ok := bytes.CutPrefix(name.Bytes, base.Bytes)
	if !ok {
		return false
	}
	var rdn attributeSET
	rest, err := asn1.Unmarshal(added, &rdn)
	return err == nil && len(rest) == 0 && len(rdn) == 1 && rdn[0].Type.Equal(oidCommonName)
}

// isLegacyProxy spots a Globus Toolkit 2 proxy, which only its name marks.
func isLegacyProxy(cert *x509.Certificate) bool {
	name := cert.Subject.CommonName
	return (name == "proxy" || name == "limited proxy") && addsOneCommonName(cert.RawSubject, cert.RawIssuer)
}

func checkDates(what string, cert *x509.Certificate, now time.Time) error {
	switch {
	case now.After(cert.NotAfter):
		return fmt.Errorf("%s %s expired at %s", what, slashDN(cert.RawSubject), stamp(cert.NotAfter))
	case now.Before(cert.NotBefore):
		return fmt.Errorf("%s %s is not valid before %s", what, slashDN(cert.RawSubject), stamp(cert.NotBefore))
	}
	return nil
}

func stamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }
