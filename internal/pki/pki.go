// Package pki is a throwaway certificate authority for first runs, the demo and tests. Globus's own tools
// accept what it writes. Its key is never stored, so it signs nothing once the process has ended.
package pki

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"math/big"
	"net"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"gridgate/certs"
)

const (
	lifetime = 365 * 24 * time.Hour
	// backdate allows for a peer whose clock is slow.
	backdate = time.Hour
)

// CA issues credentials into one folder. Its methods may be called at the same time.
type CA struct {
	// TrustDir holds the CA's certificate, its signing policy and any CRL.
	TrustDir string
	// CertFile is the CA's certificate, in TrustDir.
	CertFile string
	// Credential is the CA's own, for tests that need a certificate which it would not issue.
	Credential *certs.Credential

	dir     string
	hash    string
	hostKey *rsa.PrivateKey

	keys func() (a, b *rsa.PrivateKey, err error)

	mu      sync.Mutex
	revoked []x509.RevocationListEntry
}

// Entity is a host's or a user's certificate and key.
type Entity struct {
	DN                string
	CertFile, KeyFile string
	Credential        *certs.Credential
}

// New makes a CA and writes dir/certificates.
func New(dir string) (*CA, error) { return newCA(dir, twoKeys) }

// ForTests is New for a process that makes many CAs. Their keys differ within each CA, but repeat between them.
func ForTests(dir string) (*CA, error) {
	var used atomic.Int64
	return newCA(dir, func() (a, b *rsa.PrivateKey, err error) {
		made, _ := testKeys.LoadOrStore(used.Add(1), sync.OnceValues(func() (pair keyPair, err error) {
			pair[0], pair[1], err = twoKeys()
			return pair, err
		}))
		pair, err := made.(func() (keyPair, error))()
		return pair[0], pair[1], err
	})
}

type keyPair [2]*rsa.PrivateKey

// testKeys holds, by its number, the function that gives each CA's nth pair.
var testKeys sync.Map

func newCA(dir string, keys func() (a, b *rsa.PrivateKey, err error)) (*CA, error) {
	key, hostKey, err := keys()
	if err != nil {
		return nil, err
	}
	// A name of its own, so that two of them can share a trust directory.
	name := "gridgate test CA " + rand.Text()[:8]
	template := newTemplate(name, time.Now().Add(lifetime))
	template.IsCA, template.KeyUsage = true, x509.KeyUsageCertSign|x509.KeyUsageCRLSign
	cred, err := sign(template, key, &certs.Credential{Chain: []*x509.Certificate{template}, Key: key})
	if err != nil {
		return nil, err
	}
	ca := &CA{TrustDir: filepath.Join(dir, "certificates"), Credential: cred, dir: dir, hash: subjectHash(name), hostKey: hostKey, keys: keys}
	ca.CertFile = ca.trustFile("0")
	if err := os.MkdirAll(ca.TrustDir, 0o755); err != nil {
		return nil, err
	}
	policy := fmt.Sprintf("access_id_CA  X509   '%s'\npos_rights    globus CA:sign\ncond_subjects globus '\"%s/*\"'\n", cred.DN(), namespace)
	return ca, errors.Join(
		writeFile(ca.CertFile, encode("CERTIFICATE", cred.Chain[0].Raw), 0o644),
		writeFile(ca.trustFile("signing_policy"), []byte(policy), 0o644),
	)
}

func (ca *CA) trustFile(extension string) string {
	return filepath.Join(ca.TrustDir, ca.hash+"."+extension)
}

// Host writes hostcert.pem and hostkey.pem for host names and addresses. The first is the CN.
func (ca *CA) Host(names ...string) (*Entity, error) {
	if len(names) == 0 {
		return nil, errors.New("a host certificate needs a name")
	}
	template := newTemplate(names[0], time.Now().Add(lifetime))
	template.ExtKeyUsage = []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth}
	for _, name := range names {
		if ip := net.ParseIP(name); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else {
			template.DNSNames = append(template.DNSNames, name)
		}
	}
	return ca.issue("host", template, ca.hostKey)
}

// issue signs a certificate and writes PREFIXcert.pem and PREFIXkey.pem.
func (ca *CA) issue(prefix string, template *x509.Certificate, key *rsa.PrivateKey) (*Entity, error) {
	cred, err := sign(template, key, ca.Credential)
	if err != nil {
		return nil, err
	}
	e := &Entity{DN: cred.DN(), CertFile: ca.file(prefix + "cert.pem"), KeyFile: ca.file(prefix + "key.pem"), Credential: cred}
	return e, errors.Join(
		writeFile(e.KeyFile, encode("RSA PRIVATE KEY", x509.MarshalPKCS1PrivateKey(key)), 0o600),
		writeFile(e.CertFile, encode("CERTIFICATE", cred.Chain[0].Raw), 0o644),
	)
}

func (ca *CA) file(name string) string { return filepath.Join(ca.dir, filepath.Base(name)) }

// Revoke adds a user's or a host's certificate to the CRL, and writes it.
func (ca *CA) Revoke(cred *certs.Credential) error {
	ca.mu.Lock()
	defer ca.mu.Unlock()
	issued := time.Now().Add(-backdate)
	ca.revoked = append(ca.revoked, x509.RevocationListEntry{SerialNumber: cred.Chain[len(cred.Chain)-1].SerialNumber, RevocationTime: issued})
	der, err := x509.CreateRevocationList(rand.Reader, &x509.RevocationList{
		Number: big.NewInt(int64(len(ca.revoked))), ThisUpdate: issued, NextUpdate: issued.Add(lifetime),
		RevokedCertificateEntries: ca.revoked,
	}, ca.Credential.Chain[0], ca.Credential.Key)
	if err != nil {
		return err
	}
	return writeFile(ca.trustFile("r0"), encode("X509 CRL", der), 0o644)
}

func newTemplate(commonName string, notAfter time.Time) *x509.Certificate {
	return &x509.Certificate{
		RawSubject: subject(commonName), NotBefore: notAfter.Add(-lifetime - backdate), NotAfter: notAfter,
		KeyUsage: x509.KeyUsageDigitalSignature | x509.KeyUsageKeyEncipherment, BasicConstraintsValid: true,
	}
}

func sign(template *x509.Certificate, key *rsa.PrivateKey, issuer *certs.Credential) (*certs.Credential, error) {
	id := sha256.Sum256(key.N.Bytes())
	template.SubjectKeyId = id[:20] // a VOMS server cannot sign without one
	der, err := x509.CreateCertificate(rand.Reader, template, issuer.Chain[0], key.Public(), issuer.Key)
	if err != nil {
		return nil, err
	}
	cert, err := x509.ParseCertificate(der)
	if err != nil {
		return nil, err
	}
	return &certs.Credential{Chain: []*x509.Certificate{cert}, Key: key}, nil
}

// twoKeys makes both at once, since each takes a tenth of a second. Globus's tools need RSA-2048.
func twoKeys() (a, b *rsa.PrivateKey, err error) {
	const bits = 2048
	var errB error
	var wg sync.WaitGroup
	wg.Go(func() { b, errB = rsa.GenerateKey(rand.Reader, bits) })
	a, err = rsa.GenerateKey(rand.Reader, bits)
	wg.Wait()
	return a, b, errors.Join(err, errB)
}

func encode(kind string, der []byte) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der})
}

// writeFile replaces a file whole, so that a running gateway never reads half of it, and gives it exactly this mode.
func writeFile(path string, content []byte, mode os.FileMode) error {
	f, err := os.CreateTemp(filepath.Dir(path), ".new-*.tmp")
	if err != nil {
		return err
	}
	defer os.Remove(f.Name())
	_, err = f.Write(content)
	if err := errors.Join(err, f.Chmod(mode), f.Close()); err != nil {
		return err
	}
	return os.Rename(f.Name(), path)
}
