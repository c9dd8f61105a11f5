package certs_test

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"gridgate/certs"
	"gridgate/internal/testenv"
)

const opensslConfig = `
[ca]
default_ca = own
[own]
database = index.txt
default_md = sha256
[version2]
authorityKeyIdentifier = keyid
[req]
distinguished_name = empty
[empty]
`

func openssl(t *testing.T, dir string, args ...string) string {
	t.Helper()
	cmd := exec.Command(testenv.Program(t, "openssl", "openssl"), args...)
	cmd.Dir = dir
	return output(t, cmd)
}

// opensslCert is a certificate that OpenSSL made, in a folder where it can also act as a CA.
type opensslCert struct {
	*certs.Credential
	t       *testing.T
	dir, dn string
}

// issue makes a certificate, which is self-signed if issuer is nil.
func issue(t *testing.T, issuer *opensslCert, dn string, options ...string) *opensslCert {
	t.Helper()
	c := &opensslCert{t: t, dir: t.TempDir(), dn: dn}
	write(t, c.file("config"), opensslConfig)
	write(t, c.file("index.txt"), "")
	if issuer != nil {
		options = append(options, "-CA", issuer.file("cert.pem"), "-CAkey", issuer.file("key.pem"))
	}
	const request = "req -config config -x509 -utf8 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -keyout key.pem -out cert.pem -subj"
	openssl(t, c.dir, append(append(strings.Fields(request), dn), options...)...)
	c.Credential = testenv.Must(certs.LoadCredential(c.file("cert.pem"), c.file("key.pem")))
	return c
}

func (c *opensslCert) file(name string) string { return filepath.Join(c.dir, name) }

// newCA makes a CA that may sign the given subjects, and returns it with the start of its files' paths.
func newCA(t *testing.T, trustDir string, issuer *opensslCert, dn, subjects string) (ca *opensslCert, base string) {
	t.Helper()
	ca = issue(t, issuer, dn, "-addext", "basicConstraints=critical,CA:true")
	base = filepath.Join(trustDir, openssl(t, ca.dir, "x509", "-in", "cert.pem", "-noout", "-hash"))
	write(t, base+".0", read(ca.file("cert.pem")))
	write(t, base+".signing_policy", policyFor(dn, subjects))
	return ca, base
}

func policyFor(ca, subjects string) string {
	return fmt.Sprintf("access_id_CA X509 '%s'\npos_rights globus CA:sign\ncond_subjects globus '%s'\n", ca, subjects)
}

func (c *opensslCert) ca(args ...string) string {
	c.t.Helper()
	return openssl(c.t, c.dir, append(strings.Fields("ca -config config -cert cert.pem -keyfile key.pem"), args...)...)
}

func (c *opensslCert) revoke(other *opensslCert) { c.ca("-revoke", other.file("cert.pem")) }

func (c *opensslCert) crl(options string) string {
	return c.ca(strings.Fields("-gencrl -crldays 1 "+options)...) + "\n"
}
