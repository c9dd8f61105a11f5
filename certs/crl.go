package certs

import (
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"fmt"
	"slices"
	"strings"
	"time"
)

// revocationList is a CRL of version 1 or 2.
type revocationList struct {
	issuer                 string // folded
	thisUpdate, nextUpdate time.Time
	revoked                map[string]bool // by serial number
	signedBy               func(ca *x509.Certificate) bool
}

var oidDeltaCRL = asn1.ObjectIdentifier{2, 5, 29, 27}

// parseRevocationLists reads PEM, or one list in DER as CAs publish it.
func parseRevocationLists(content []byte) ([]*revocationList, error) {
	const derSequence = "\x30"
	blocks := [][]byte{content}
	if text := decodeText(content); !strings.HasPrefix(text, derSequence) {
		var err error
		if blocks, err = pemBlocks(text, "X509 CRL"); err != nil {
			return nil, err
		}
	}
	var lists []*revocationList
	for _, der := range blocks {
		list, err := parseRevocationList(der)
		if err != nil {
			return nil, err
		}
		lists = append(lists, list)
	}
	return lists, nil
}

//nolint:staticcheck // x509.ParseRevocationList refuses version 1, which `openssl ca` writes by default.
func parseRevocationList(der []byte) (*revocationList, error) {
	crl, err := x509.ParseDERCRL(der)
	if err != nil {
		return nil, fmt.Errorf("not a CRL: %w", err)
	}
	body := &crl.TBSCertList
	if slices.ContainsFunc(body.Extensions, func(ext pkix.Extension) bool { return ext.Id.Equal(oidDeltaCRL) }) {
		return nil, fmt.Errorf("a delta CRL (%s) cannot stand for a whole one", oidDeltaCRL)
	}
	var head struct {
		Version   int `asn1:"optional"`
		Algorithm asn1.RawValue
		Issuer    asn1.RawValue
	}
	if _, err := asn1.Unmarshal(body.Raw, &head); err != nil {
		return nil, fmt.Errorf("not a CRL: %w", err)
	}
	list := &revocationList{
		issuer:     foldDN(slashDN(head.Issuer.FullBytes)),
		thisUpdate: body.ThisUpdate,
		nextUpdate: body.NextUpdate,
		revoked:    make(map[string]bool, len(body.RevokedCertificates)),
		signedBy:   func(ca *x509.Certificate) bool { return ca.CheckCRLSignature(crl) == nil },
	}
	for _, entry := range body.RevokedCertificates {
		list.revoked[entry.SerialNumber.String()] = true
	}
	body.RevokedCertificates = nil // the signature check needs only the raw bytes
	return list, nil
}

// checkCurrent gives errors that lack their subject.
func (l *revocationList) checkCurrent(now time.Time) error {
	switch {
	case now.Before(l.thisUpdate):
		return fmt.Errorf("is not valid before %s", stamp(l.thisUpdate))
	case !l.nextUpdate.IsZero() && now.After(l.nextUpdate):
		return fmt.Errorf("expired at %s", stamp(l.nextUpdate))
	}
	return nil
}
