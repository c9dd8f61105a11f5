package certs

import (
	"crypto/sha256"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"
	"time"
)

// maxChain bounds the signatures that a stranger can have checked.
const maxChain = 32

// brokenSignatures are refused by crypto/x509 too, but as if the CA were unknown.
var brokenSignatures = []x509.SignatureAlgorithm{x509.MD5WithRSA, x509.SHA1WithRSA, x509.ECDSAWithSHA1}

// verdict is a chain's pass, which holds between two times and while some files stay as they are.
type verdict struct {
	peer        Peer
	fingerprint [sha256.Size]byte
	foldedDN    string
	from, until time.Time
	files       []*trustFile
}

func (a *anchors) verify(chain []*x509.Certificate, now time.Time) (verdict, error) {
	proxies := countProxies(chain)
	switch {
	case len(chain) == 0:
		return verdict{}, errors.New("no certificate was presented")
	case len(chain) > maxChain:
		return verdict{}, fmt.Errorf("the chain has %d certificates, and the limit is %d", len(chain), maxChain)
	case proxies == len(chain):
		return verdict{}, errors.New("the proxy comes without the certificate that issued it")
	}
	v, err := a.verifyEndEntity(chain[proxies], now)
	if err != nil {
		return verdict{}, err
	}
	if v.peer.Limited, err = verifyProxies(chain[:proxies+1], now); err != nil {
		return verdict{}, err
	}
	v.endBy(firstExpiry(chain[:proxies+1]))
	return v, nil
}

// verifyEndEntity takes intermediate CAs from the directory alone: one that only the peer supplies would
// have no signing policy.
func (a *anchors) verifyEndEntity(cert *x509.Certificate, now time.Time) (verdict, error) {
	dn := slashDN(cert.RawSubject)
	switch {
	case dn == "":
		return verdict{}, errors.New("the certificate has no subject")
	case cert.IsCA || a.authorities[string(cert.Raw)] != nil:
		return verdict{}, fmt.Errorf("the certificate %s is a CA's, which cannot act as a user or a host", dn)
	case isLegacyProxy(cert):
		return verdict{}, fmt.Errorf("%s is a legacy proxy: make an RFC 3820 one with grid-proxy-init -rfc", dn)
	case slices.Contains(brokenSignatures, cert.SignatureAlgorithm):
		return verdict{}, fmt.Errorf("the certificate %s is signed with %s, which can be forged: ask its CA for a new one", dn, cert.SignatureAlgorithm)
	}
	if err := checkDates("the certificate", cert, now); err != nil {
		return verdict{}, err
	}
	paths, err := cert.Verify(x509.VerifyOptions{
		Roots: a.roots, Intermediates: a.intermediates, CurrentTime: now,
		KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageAny}, // a user's proxy also acts as a TLS server
	})
	if _, unknown := errors.AsType[x509.UnknownAuthorityError](err); unknown {
		return verdict{}, fmt.Errorf("the certificate %s is not from a trusted CA (its issuer is %s)", dn, slashDN(cert.RawIssuer))
	}
	if err != nil {
		return verdict{}, fmt.Errorf("the certificate %s is not valid: %w", dn, err)
	}
	for _, path := range paths {
		v := verdict{peer: Peer{DN: dn}, from: now, until: firstExpiry(path)}
		if err = a.checkPath(path, now, &v); err == nil {
			return v, nil
		}
	}
	return verdict{}, err
}

// checkPath has each CA judge the certificate below it, and notes in v what the outcome rests on.
func (a *anchors) checkPath(path []*x509.Certificate, now time.Time, v *verdict) error {
	for i, issuer := range path[1:] {
		ca := a.authorities[string(issuer.Raw)]
		if err := ca.checkIssued(path[i], now); err != nil {
			return err
		}
		v.files = append(v.files, ca.files...)
		for _, crl := range ca.crls {
			v.endBy(crl.nextUpdate)
		}
	}
	return nil
}

func (v *verdict) endBy(t time.Time) {
	if !t.IsZero() && t.Before(v.until) {
		v.until = t
	}
}
