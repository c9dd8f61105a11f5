package certs

import (
	"bytes"
	"crypto"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"time"
)

// Credential is a certificate chain, leaf first, and the leaf's key.
type Credential struct {
	Chain []*x509.Certificate
	Key   crypto.Signer
}

// LoadCredential reads a PEM chain and its key. For a proxy, both are the same file.
func LoadCredential(certFile, keyFile string) (*Credential, error) {
	certPEM, err := os.ReadFile(certFile)
	if err != nil {
		return nil, err
	}
	keyPEM, err := os.ReadFile(keyFile)
	if err != nil {
		return nil, err
	}
	cred, err := parsePair(certPEM, keyPEM)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", namePair(certFile, keyFile), err)
	}
	return cred, nil
}

func namePair(certFile, keyFile string) string {
	if certFile == keyFile {
		return certFile
	}
	return certFile + " and " + keyFile
}

// ParseCredential reads PEM text that holds both a chain and its key, as a proxy file does.
func ParseCredential(text []byte) (*Credential, error) { return parsePair(text, text) }

func parsePair(certPEM, keyPEM []byte) (*Credential, error) {
	certText, keyText := decodeText(certPEM), decodeText(keyPEM)
	if strings.Contains(keyText, "BEGIN ENCRYPTED PRIVATE KEY") || strings.Contains(keyText, "Proc-Type: 4,ENCRYPTED") {
		return nil, errors.New("the private key is encrypted: use a proxy from grid-proxy-init, or a key with no pass phrase")
	}
	chain, err := parseCertificates(certText)
	if err != nil {
		return nil, err
	}
	pair, err := tls.X509KeyPair([]byte(certText), []byte(keyText))
	if err != nil {
		return nil, err
	}
	key, ok := pair.PrivateKey.(crypto.Signer)
	if !ok {
		return nil, errors.New("the private key cannot sign")
	}
	if countProxies(chain) == len(chain) {
		return nil, errors.New("the proxy comes without the certificate that issued it")
	}
	return &Credential{Chain: chain, Key: key}, nil
}

// ParseChain reads the certificates in PEM text.
func ParseChain(text []byte) ([]*x509.Certificate, error) { return parseCertificates(decodeText(text)) }

func parseCertificates(text string) ([]*x509.Certificate, error) {
	blocks, err := pemBlocks(text, "CERTIFICATE")
	if err != nil {
		return nil, err
	}
	return x509.ParseCertificates(bytes.Join(blocks, nil))
}

// pemBlocks returns the blocks of one type. Unlike pem.Decode, it does not pass over a damaged one.
func pemBlocks(text, kind string) ([][]byte, error) {
	var blocks [][]byte
	for block, rest := pem.Decode([]byte(text)); block != nil; block, rest = pem.Decode(rest) {
		if block.Type == kind {
			blocks = append(blocks, block.Bytes)
		}
	}
	switch {
	case len(blocks) < strings.Count(text, "-----BEGIN "+kind+"-----"):
		return nil, fmt.Errorf("a PEM %s block is damaged or cut short", kind)
	case len(blocks) == 0:
		return nil, fmt.Errorf("there is no PEM %s block", kind)
	}
	return blocks, nil
}

// PEM writes c as a proxy file: the leaf, its key, then the rest of the chain.
func (c *Credential) PEM() ([]byte, error) {
	key, err := x509.MarshalPKCS8PrivateKey(c.Key)
	if err != nil {
		return nil, err
	}
	var text []byte
	for i, cert := range c.Chain {
		text = append(text, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert.Raw})...)
		if i == 0 {
			text = append(text, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})...)
		}
	}
	return text, nil
}

// TLS converts c for crypto/tls.
func (c *Credential) TLS() *tls.Certificate {
	out := &tls.Certificate{PrivateKey: c.Key, Leaf: c.Chain[0]}
	for _, cert := range c.Chain {
		out.Certificate = append(out.Certificate, cert.Raw)
	}
	return out
}

// DN is the subject of the end-entity certificate, in slash form: whom c stands for.
func (c *Credential) DN() string { return slashDN(endEntity(c.Chain).RawSubject) }

// IsProxy reports whether c is a proxy, rather than a certificate from a CA.
func (c *Credential) IsProxy() bool { return countProxies(c.Chain) > 0 }

// NotAfter is when the first certificate of the chain to expire does.
func (c *Credential) NotAfter() time.Time { return firstExpiry(c.Chain) }

func firstExpiry(chain []*x509.Certificate) time.Time {
	end := chain[0].NotAfter
	for _, cert := range chain[1:] {
		if cert.NotAfter.Before(end) {
			end = cert.NotAfter
		}
	}
	return end
}

// CredentialFile is a credential that follows its files.
type CredentialFile struct {
	mu        sync.Mutex
	cert, key watchedFile
	current   *Credential
	problem   error
}

// OpenCredential is LoadCredential for files that will be replaced while the program runs.
func OpenCredential(certFile, keyFile string) (*CredentialFile, error) {
	f := &CredentialFile{cert: watchedFile{path: certFile}, key: watchedFile{path: keyFile}}
	if err := f.Problem(); err != nil {
		return nil, err
	}
	return f, nil
}

// Current is what the files hold now or, while they are broken or do not match, what they last held.
func (f *CredentialFile) Current() *Credential {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.refreshLocked()
	return f.current
}

// Problem says why the files cannot be used as they are now. It is nil if they can.
func (f *CredentialFile) Problem() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.refreshLocked()
	return f.problem
}

func (f *CredentialFile) refreshLocked() {
	// LoadCredential meets any read error again, and reports it.
	_, certChanged, _ := f.cert.poll()
	_, keyChanged, _ := f.key.poll()
	if !certChanged && !keyChanged {
		return
	}
	var cred *Credential
	if cred, f.problem = LoadCredential(f.cert.path, f.key.path); f.problem == nil {
		f.current = cred
	}
}
