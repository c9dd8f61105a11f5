package certs_test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"gridgate/certs"
	"gridgate/internal/pki"
	"gridgate/internal/testenv"
)

const aliceDN = "/DC=org/DC=example/CN=alice"

// site is a CA with one user, in a folder of its own.
type site struct {
	*pki.CA
	dir   string
	alice *pki.User
	trust *certs.Trust
}

func newSite(t testing.TB) *site {
	s := &site{dir: t.TempDir()}
	s.CA = testenv.Must(pki.New(s.dir))
	s.alice, s.trust = testenv.Must(s.User("alice")), testenv.Must(certs.OpenTrust(s.TrustDir, nil))
	return s
}

// globus runs one of Globus's tools with a credential.
func (s *site) globus(t *testing.T, certFile, keyFile, program string, args ...string) string {
	t.Helper()
	cmd := exec.Command(testenv.Program(t, program, "globus-proxy-utils"), args...)
	cmd.Env = []string{"X509_CERT_DIR=" + s.TrustDir, "X509_USER_CERT=" + certFile, "X509_USER_KEY=" + keyFile}
	return output(t, cmd)
}

// proxyInit has grid-proxy-init sign one proxy below another for each set of options, starting at alice's certificate.
func (s *site) proxyInit(t *testing.T, levels ...string) *certs.Credential {
	t.Helper()
	certFile, keyFile := s.alice.CertFile, s.alice.KeyFile
	for _, options := range levels {
		proxy := filepath.Join(t.TempDir(), "proxy")
		s.globus(t, certFile, keyFile, "grid-proxy-init", append(strings.Fields(options), "-out", proxy)...)
		certFile, keyFile = proxy, proxy
	}
	return testenv.Must(certs.LoadCredential(certFile, keyFile))
}

func output(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	var stderr strings.Builder
	cmd.Stderr = &stderr
	printed, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s%s", cmd, err, printed, &stderr)
	}
	return strings.TrimSpace(string(printed))
}

func write(t testing.TB, path, content string) string {
	t.Helper()
	testenv.Check(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func read(path string) string { return string(testenv.Must(os.ReadFile(path))) }

// delegate signs a proxy for a new key.
func delegate(from *certs.Credential, options certs.ProxyOptions) *certs.Credential {
	key := testenv.Must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	proxy := testenv.Must(from.SignProxy(key.Public(), options))
	return &certs.Credential{Chain: slices.Concat([]*x509.Certificate{proxy}, from.Chain), Key: key}
}

// wantVerdict checks the words of a refusal. With no words, the chain must pass.
func wantVerdict(t *testing.T, trust *certs.Trust, cred *certs.Credential, words string) {
	t.Helper()
	_, err := trust.Verify(cred.Chain)
	testenv.WantError(t, err, words)
}
