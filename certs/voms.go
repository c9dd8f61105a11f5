package certs

import (
	"bytes"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"errors"
	"fmt"
	"math/big"
	"net/url"
	"slices"
	"time"
)

var (
	oidVOMS         = asn1.ObjectIdentifier{1, 3, 6, 1, 4, 1, 8005, 100, 100, 5}
	oidVOMSFQANs    = asn1.ObjectIdentifier{1, 3, 6, 1, 4, 1, 8005, 100, 100, 4}
	oidVOMSSigner   = asn1.ObjectIdentifier{1, 3, 6, 1, 4, 1, 8005, 100, 100, 10}
	acSignatureOIDs = map[string]x509.SignatureAlgorithm{
		"1.2.840.113549.1.1.11": x509.SHA256WithRSA, "1.2.840.113549.1.1.12": x509.SHA384WithRSA, "1.2.840.113549.1.1.13": x509.SHA512WithRSA,
		"1.2.840.10045.4.3.2": x509.ECDSAWithSHA256, "1.2.840.10045.4.3.3": x509.ECDSAWithSHA384, "1.2.840.10045.4.3.4": x509.ECDSAWithSHA512,
	}
)

// attributeCertificate is RFC 5755's, as VOMS fills it in.
type attributeCertificate struct {
	Info struct {
		Raw     asn1.RawContent
		Version int
		Holder  struct {
			Certificate struct {
				Names  []asn1.RawValue
				Serial *big.Int
			} `asn1:"tag:0"`
		}
		Issuer     asn1.RawValue
		Algorithm  pkix.AlgorithmIdentifier
		Serial     asn1.RawValue
		Validity   struct{ NotBefore, NotAfter time.Time }
		Attributes []struct {
			Type   asn1.ObjectIdentifier
			Values []asn1.RawValue `asn1:"set"`
		}
		Extensions []pkix.Extension `asn1:"optional"`
	}
	Algorithm pkix.AlgorithmIdentifier
	Signature asn1.BitString
}

// membership is what an attribute certificate claims.
type membership struct {
	vo, host string
	fqans    []string
}

// attributeCertificates reads those of the newest proxy that has any.
func attributeCertificates(chain []*x509.Certificate) ([]attributeCertificate, error) {
	for _, proxy := range chain[:countProxies(chain)] {
		for _, extension := range proxy.Extensions {
			if !extension.Id.Equal(oidVOMS) {
				continue
			}
			var list struct{ Certificates []attributeCertificate }
			if _, err := asn1.Unmarshal(extension.Value, &list); err != nil || len(list.Certificates) > maxChain {
				return nil, errors.New("the proxy's VOMS attributes are malformed")
			}
			return list.Certificates, nil
		}
	}
	return nil, nil
}

func (ac *attributeCertificate) membership() (m membership, err error) {
	for _, attribute := range ac.Info.Attributes {
		if !attribute.Type.Equal(oidVOMSFQANs) || len(attribute.Values) == 0 {
			continue
		}
		var value struct {
			Authority []asn1.RawValue `asn1:"tag:0"`
			FQANs     [][]byte
		}
		if _, err := asn1.Unmarshal(attribute.Values[0].FullBytes, &value); err != nil || len(value.Authority) == 0 {
			break
		}
		// A VO's name need not be a valid scheme.
		vo, server, _ := bytes.Cut(value.Authority[0].Bytes, []byte("://"))
		m = membership{vo: string(vo), host: (&url.URL{Host: string(server)}).Hostname()}
		for _, fqan := range value.FQANs {
			if m.fqans = append(m.fqans, string(fqan)); !bytes.HasPrefix(fqan, []byte("/")) || voOf(string(fqan)) != m.vo {
				return m, fmt.Errorf("%.100q is not in the VO", fqan)
			}
		}
		return m, nil
	}
	return m, errors.New("they hold no FQANs")
}

// signer is the chain that the certificate carries, the VOMS server's first.
func (ac *attributeCertificate) signer() (chain []*x509.Certificate, err error) {
	for _, extension := range ac.Info.Extensions {
		if !extension.Id.Equal(oidVOMSSigner) {
			if extension.Critical {
				return nil, fmt.Errorf("they have the critical extension %s, which is not supported", extension.Id)
			}
			continue
		}
		var list struct{ Certificates asn1.RawValue }
		if _, err = asn1.Unmarshal(extension.Value, &list); err == nil {
			chain, err = x509.ParseCertificates(list.Certificates.Bytes)
		}
	}
	if err != nil || len(chain) == 0 || countProxies(chain) > 0 {
		return nil, errors.New("they do not carry their server's certificate")
	}
	return chain, nil
}

// check says why the certificate is not a server's word about a user at present.
func (ac *attributeCertificate) check(server, user *x509.Certificate, now time.Time) error {
	algorithm, known := acSignatureOIDs[ac.Algorithm.Algorithm.String()]
	holder, validity := ac.Info.Holder.Certificate, ac.Info.Validity
	// Servers name the holder by its subject or, as the RFC has it, by its issuer.
	namesUser := func(name asn1.RawValue) bool {
		return slices.Contains([]string{slashDN(user.RawSubject), slashDN(user.RawIssuer)}, slashDN(name.Bytes))
	}
	switch {
	case !known:
		return fmt.Errorf("they are signed with the algorithm %s, and only SHA-2 with RSA or ECDSA is accepted", ac.Algorithm.Algorithm)
	case server.CheckSignature(algorithm, ac.Info.Raw, ac.Signature.RightAlign()) != nil:
		return errors.New("their signature is not their server's")
	case now.After(validity.NotAfter):
		return fmt.Errorf("they expired at %s", stamp(validity.NotAfter))
	case now.Add(clockSkew).Before(validity.NotBefore):
		return fmt.Errorf("they are not valid before %s", stamp(validity.NotBefore))
	case holder.Serial.Cmp(user.SerialNumber) != 0 || !slices.ContainsFunc(holder.Names, namesUser):
		return errors.New("they were issued to somebody else")
	}
	return nil
}
