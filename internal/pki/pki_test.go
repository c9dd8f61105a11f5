package pki

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"gridgate/internal/testenv"
)

func TestOpenSSLJudgesWhatTheCAWrites(t *testing.T) {
	openssl := testenv.Program(t, "openssl", "openssl")
	ca := testenv.Must(New(t.TempDir()))
	host, alice := testenv.Must(ca.Host("localhost", "127.0.0.1")), testenv.Must(ca.User("alice"))
	old, revoked := testenv.Must(ca.ExpiredUser("old")), testenv.Must(ca.User("revoked"))
	testenv.Check(t, ca.Revoke(revoked.Proxy))
	proxy := func(u *User) []string { return []string{"-allow_proxy_certs", "-untrusted", u.CertFile, u.ProxyFile} }

	for want, args := range map[string][]string{
		"hostcert.pem: OK":        {"-purpose", "sslserver", "-verify_hostname", "localhost", "-verify_ip", "127.0.0.1", host.CertFile},
		"alice.proxy: OK":         proxy(alice),
		"alice.proxy.limited: OK": proxy(testenv.Must(alice.Limited())),
		"certificate has expired": proxy(old),
		"certificate revoked":     {"-crl_check", revoked.CertFile},
	} {
		printed, _ := exec.Command(openssl, append([]string{"verify", "-CApath", ca.TrustDir}, args...)...).CombinedOutput()
		if !strings.Contains(string(printed), want) {
			t.Errorf("want %q, got:\n%s", want, printed)
		}
	}
	for _, private := range []string{host.KeyFile, alice.KeyFile, alice.ProxyFile} {
		testenv.WantEqual(t, testenv.Must(os.Stat(private)).Mode(), 0o600)
	}
}
