package server

import (
	"crypto/x509"
	"io/fs"
	"os"
	"time"

	"gridgate/certs"
)

const (
	// certificateNotice is time enough to get another from a CA.
	certificateNotice = 30 * 24 * time.Hour
	// crlNotice is less than any CA leaves between two lists, so a site that fetches them never sees it.
	crlNotice = 2 * 24 * time.Hour
)

// endsSoon gives a proxy, which lives for hours, until its last quarter.
func endsSoon(cert *x509.Certificate) bool {
	left := time.Until(cert.NotAfter)
	return left > 0 && left < min(certificateNotice, cert.NotAfter.Sub(cert.NotBefore)/4)
}

func moment(t time.Time) string { return t.UTC().Format("2006-01-02 15:04 MST") }

func (c *checker) checkExpiry(subject, what string, chain []*x509.Certificate, remedy string) {
	for _, cert := range chain {
		if endsSoon(cert) {
			c.note(Warning, subject, "%s expires at %s: %s", what, moment(cert.NotAfter), remedy)
			return
		}
	}
}

// checkTrustExpiry leaves what has expired already to Trust.Problems.
func (c *checker) checkTrustExpiry(trust *certs.Trust) {
	if next, ca := trust.FirstCRLExpiry(); time.Until(next) > 0 && time.Until(next) < crlNotice {
		c.note(Warning, "tls.ca_dir", "the CRL of the CA %s expires at %s, and its users will then be refused: run fetch-crl", ca, moment(next))
	}
	dir, seen := os.DirFS(c.cfg.TLS.CADir), map[string]bool{}
	names, _ := fs.Glob(dir, "*.[0-9]") // the pattern is sound
	for _, name := range names {
		text, _ := fs.ReadFile(dir, name) // Trust.Problems names one that is unreadable or damaged
		if chain, _ := certs.ParseChain(text); len(chain) > 0 && !seen[string(chain[0].Raw)] {
			seen[string(chain[0].Raw)] = true
			c.checkExpiry("tls.ca_dir", "the CA "+chain[0].Subject.CommonName+" in "+name, chain, "update the trust directory")
		}
	}
}

func (c *checker) checkCredentialExpiry(backend, file string) {
	credential, err := certs.LoadCredential(file, file)
	switch {
	case err != nil: // opening the backend says so
	case time.Now().After(credential.NotAfter()):
		c.note(Fault, "backends", "%s: its credential expired at %s: renew %s", backend, moment(credential.NotAfter()), file)
	default:
		c.checkExpiry("backends", backend+": its credential", credential.Chain, "renew "+file)
	}
}
