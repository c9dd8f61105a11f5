package certs

import (
	"bytes"
	"crypto/x509"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"
)

// trustFileName matches HASH.0, HASH.r0 and HASH.signing_policy. Files are paired by HASH, whatever it is.
var trustFileName = regexp.MustCompile(`^([^.].*)\.([0-9]+|r[0-9]+|signing_policy)$`)

type trustFileKind int

const (
	caFile trustFileKind = iota
	crlFile
	policyFile
)

// trustFile is one file of a trust directory, parsed.
type trustFile struct {
	watchedFile
	base string
	kind trustFileKind

	cas    []*x509.Certificate
	crls   []*revocationList
	policy signingPolicy
	err    error
}

// newTrustFile is nil for a file that has no part in trust.
func newTrustFile(dir, name string) *trustFile {
	m := trustFileName.FindStringSubmatch(name)
	if m == nil {
		return nil
	}
	f := &trustFile{watchedFile: watchedFile{path: filepath.Join(dir, name)}, base: m[1]}
	switch {
	case m[2] == "signing_policy":
		f.kind = policyFile
	case strings.HasPrefix(m[2], "r"):
		f.kind = crlFile
	}
	return f
}

func (f *trustFile) refresh() (changed bool) {
	content, changed, err := f.poll()
	if !changed {
		return false
	}
	f.cas, f.crls, f.policy = nil, nil, nil
	if f.err = err; err != nil {
		return true
	}
	switch f.kind {
	case caFile:
		f.cas, err = parseCertificates(decodeText(content))
	case crlFile:
		f.crls, err = parseRevocationLists(content)
	case policyFile:
		f.policy, err = parseSigningPolicy(decodeText(content))
	}
	if err != nil {
		f.err = fmt.Errorf("%s: %w", f.path, err)
	}
	return true
}

// authority is a CA of the trust directory and the rules that bind it. It does not change once built.
type authority struct {
	cert     *x509.Certificate
	dn       string
	bases    []string
	policies []signingPolicy
	crls     []*revocationList
	// fault says why nothing that it signed can be accepted.
	fault error
	// files are those whose change could turn what it signed from good to bad.
	files []*trustFile
}

// anchors is what a trust directory held at one moment.
type anchors struct {
	roots, intermediates *x509.CertPool
	authorities          map[string]*authority // by DER certificate
}

func buildAnchors(files []*trustFile) *anchors {
	a := &anchors{roots: x509.NewCertPool(), intermediates: x509.NewCertPool(), authorities: map[string]*authority{}}
	for _, f := range files {
		for _, cert := range f.cas {
			ca := a.add(cert)
			ca.bases, ca.files = append(ca.bases, f.base), append(ca.files, f)
		}
	}
	for _, f := range files {
		if f.kind != caFile {
			a.attach(f)
		}
	}
	for _, ca := range a.authorities {
		if ca.fault == nil && len(ca.policies) == 0 {
			ca.fault = fmt.Errorf("the CA %s has no signing policy (%s.signing_policy)", ca.dn, ca.bases[0])
		}
	}
	return a
}

func (a *anchors) add(cert *x509.Certificate) *authority {
	if known, ok := a.authorities[string(cert.Raw)]; ok {
		return known
	}
	ca := &authority{cert: cert, dn: slashDN(cert.RawSubject)}
	a.authorities[string(cert.Raw)] = ca
	if bytes.Equal(cert.RawSubject, cert.RawIssuer) {
		a.roots.AddCert(cert)
	} else {
		a.intermediates.AddCert(cert)
	}
	return ca
}

// attach gives a policy or a CRL file to its CAs. One that cannot be used shuts them out: without it, they
// would pass more than the site meant.
func (a *anchors) attach(f *trustFile) {
	sound := f.err == nil
	for _, crl := range f.crls {
		sound = a.attachCRL(f, crl) && sound
	}
	for _, ca := range a.authorities {
		if !slices.Contains(ca.bases, f.base) {
			continue
		}
		ca.files = append(ca.files, f)
		switch name := filepath.Base(f.path); {
		case f.err != nil:
			ca.fault = fmt.Errorf("the file %s of the CA %s cannot be read", name, ca.dn)
		case !sound:
			ca.fault = fmt.Errorf("the CRL %s is not signed by its CA %s", name, ca.dn)
		case f.kind == policyFile:
			ca.policies = append(ca.policies, f.policy)
		}
	}
}

// attachCRL goes by signature, not by file name, so a CA's two hashes and two keys all find their lists.
func (a *anchors) attachCRL(f *trustFile, crl *revocationList) (found bool) {
	for _, ca := range a.authorities {
		if strings.EqualFold(ca.dn, crl.issuer) && crl.signedBy(ca.cert) {
			ca.crls, ca.files, found = append(ca.crls, crl), append(ca.files, f), true
		}
	}
	return found
}

// checkUsable says why the CA can vouch for nobody at present.
func (ca *authority) checkUsable(now time.Time) error {
	if ca.fault != nil {
		return ca.fault
	}
	for _, crl := range ca.crls {
		if err := crl.checkCurrent(now); err != nil {
			return fmt.Errorf("the CRL of the CA %s %w", ca.dn, err)
		}
	}
	return checkDates("the CA", ca.cert, now)
}

// checkIssued applies the CA's policies and CRLs to a certificate that it signed.
func (ca *authority) checkIssued(cert *x509.Certificate, now time.Time) error {
	subject := slashDN(cert.RawSubject)
	for _, crl := range ca.crls {
		if crl.revoked[cert.SerialNumber.String()] {
			return fmt.Errorf("the certificate %s has been revoked", subject)
		}
	}
	for _, policy := range ca.policies {
		if !policy.permits(ca.dn, subject) {
			return fmt.Errorf("the signing policy of the CA %s does not let it sign %s", ca.dn, subject)
		}
	}
	return ca.checkUsable(now)
}
