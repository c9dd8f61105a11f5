package certs

import (
	"crypto"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"fmt"
	"math"
	"math/big"
	"time"
)

// clockSkew is how far a new proxy is dated back, for peers whose clocks are slow.
const clockSkew = 5 * time.Minute

// ProxyOptions shapes a new proxy.
type ProxyOptions struct {
	// Limited makes a proxy that starts no jobs. One made from a limited proxy is limited regardless.
	Limited bool
	// Lifetime shortens the proxy's life. Zero means as long as its issuer's.
	Lifetime time.Duration
}

// SignProxy issues a proxy of c for a public key.
func (c *Credential) SignProxy(key crypto.PublicKey, opts ProxyOptions) (*x509.Certificate, error) {
	now, parent := time.Now(), c.Chain[0]
	end := c.NotAfter()
	if now.After(end) {
		return nil, fmt.Errorf("the credential of %s expired at %s", c.DN(), stamp(end))
	}
	if opts.Lifetime != 0 && now.Add(opts.Lifetime).Before(end) {
		end = now.Add(opts.Lifetime)
	}
	serial, err := rand.Int(rand.Reader, big.NewInt(math.MaxInt32))
	if err != nil {
		return nil, err
	}
	serial.Add(serial, big.NewInt(1))
	subject, err := appendCommonName(parent.RawSubject, serial.String())
	if err != nil {
		return nil, err
	}
	info, err := childProxyExtension(parent, opts.Limited)
	if err != nil {
		return nil, err
	}
	der, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{
		SerialNumber:    serial,
		RawSubject:      subject,
		NotBefore:       now.Add(-clockSkew),
		NotAfter:        end,
		KeyUsage:        x509.KeyUsageDigitalSignature | x509.KeyUsageKeyEncipherment,
		ExtraExtensions: []pkix.Extension{info},
	}, parent, key, c.Key)
	if err != nil {
		return nil, err
	}
	return x509.ParseCertificate(der)
}

// appendCommonName works on the raw name, since pkix.Name reorders and re-encodes it.
func appendCommonName(name []byte, commonName string) ([]byte, error) {
	var rdns []asn1.RawValue
	if _, err := asn1.Unmarshal(name, &rdns); err != nil {
		return nil, err
	}
	rdn, err := asn1.Marshal(pkix.RelativeDistinguishedNameSET{{Type: oidCommonName, Value: commonName}})
	if err != nil {
		return nil, err
	}
	return asn1.Marshal(append(rdns, asn1.RawValue{FullBytes: rdn}))
}

// childProxyExtension keeps the parent's kind, and its limitation.
func childProxyExtension(parent *x509.Certificate, limited bool) (pkix.Extension, error) {
	ext := pkix.Extension{Id: oidProxyInfo, Critical: true}
	if inherited, ok := proxyExtension(parent); ok {
		info, err := parseProxyInfo(inherited)
		if err != nil {
			return ext, fmt.Errorf("the proxy %w", err)
		}
		ext.Id, limited = inherited.Id, limited || info.Policy.Language.Equal(oidLimited)
	}
	policy := proxyPolicy{Language: oidInheritAll}
	if limited {
		policy.Language = oidLimited
	}
	// With no path length, both kinds have the same encoding.
	var err error
	ext.Value, err = asn1.Marshal(proxyInfo{PathLen: noPathLimit, Policy: policy})
	return ext, err
}
