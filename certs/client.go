package certs

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"strings"
)

// HostClient configures a TLS client whose server must be the named host. cred may be nil.
func (t *Trust) HostClient(cred *Credential, host string) *tls.Config {
	config := ClientConfig(cred, func(chain []*x509.Certificate) error { return t.VerifyHost(chain, host) })
	config.ServerName = host
	return config
}

// OwnerClient configures a TLS client whose server must be the same person as cred, by any proxy.
func (t *Trust) OwnerClient(cred *Credential) *tls.Config {
	return ClientConfig(cred, func(chain []*x509.Certificate) error { return t.VerifySubject(chain, cred.DN()) })
}

// ClientConfig configures a TLS client that presents cred, which may be nil, to a server whose chain passes verify.
func ClientConfig(cred *Credential, verify func(chain []*x509.Certificate) error) *tls.Config {
	config := &tls.Config{
		MinVersion: tls.VersionTLS12,
		// crypto/x509 knows no proxies, so VerifyConnection does the whole check.
		InsecureSkipVerify: true,
		VerifyConnection:   func(state tls.ConnectionState) error { return verify(state.PeerCertificates) },
		// Globus peers lose a message that is spread over several records.
		DynamicRecordSizingDisabled: true,
	}
	if cred != nil {
		// Config.Certificates would withhold a proxy whose issuer the server does not list.
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return cred.TLS(), nil }
	}
	return config
}

// VerifySubject checks that a server's chain is valid and stands for a DN.
func (t *Trust) VerifySubject(chain []*x509.Certificate, dn string) error {
	peer, err := t.Verify(chain)
	if err == nil && foldDN(peer.DN) != foldDN(dn) {
		return fmt.Errorf("the server is %s, not %s", peer.DN, dn)
	}
	return err
}

// VerifyHost checks that a server's chain is valid and names a host.
func (t *Trust) VerifyHost(chain []*x509.Certificate, host string) error {
	if _, err := t.Verify(chain); err != nil {
		return err
	}
	return (&Credential{Chain: chain}).CheckHost(host)
}

// VerifyWebHost is VerifyHost for a server that the system's roots may vouch for too.
func (t *Trust) VerifyWebHost(chain []*x509.Certificate, host string) error {
	gridErr := t.VerifyHost(chain, host)
	if gridErr == nil || len(chain) == 0 {
		return gridErr
	}
	intermediates := x509.NewCertPool()
	for _, cert := range chain[1:] {
		intermediates.AddCert(cert)
	}
	_, err := chain[0].Verify(x509.VerifyOptions{Intermediates: intermediates})
	if _, unknown := errors.AsType[x509.UnknownAuthorityError](err); unknown {
		return gridErr
	}
	return cmp.Or(err, chain[0].VerifyHostname(host))
}

// CheckHost says why clients would not take c for a host. A certificate with no DNS names is judged by its
// CN, which may start with "host/".
func (c *Credential) CheckHost(host string) error {
	cert := endEntity(c.Chain)
	names := x509.Certificate{DNSNames: cert.DNSNames, IPAddresses: cert.IPAddresses}
	if len(names.DNSNames) == 0 {
		names.DNSNames = []string{strings.TrimPrefix(cert.Subject.CommonName, "host/")}
		if ip := net.ParseIP(names.DNSNames[0]); ip != nil && len(names.IPAddresses) == 0 {
			names.IPAddresses = []net.IP{ip}
		}
	}
	if names.VerifyHostname(host) != nil {
		return fmt.Errorf("the certificate %s is for %s, not %s", c.DN(), strings.Join(names.DNSNames, ", "), host)
	}
	return nil
}

// IssuersPEM returns the CAs with which another program can verify a host's certificate, or nil if the trust
// directory does not hold them.
func (t *Trust) IssuersPEM(host *Credential) (text []byte) {
	t.mu.Lock()
	anchors := t.anchors
	t.mu.Unlock()
	paths, _ := host.Chain[0].Verify(x509.VerifyOptions{Roots: anchors.roots, Intermediates: anchors.intermediates})
	for _, path := range paths {
		for _, issuer := range path[1:] {
			text = append(text, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: issuer.Raw})...)
		}
	}
	return text
}
