package certs_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"gridgate/certs"
	"gridgate/internal/testenv"
)

func TestCredentialsAsPeopleKeepThem(t *testing.T) {
	s := newSite(t)
	cert, key, proxy := read(s.alice.CertFile), read(s.alice.KeyFile), read(s.alice.ProxyFile)
	encrypted := openssl(t, s.dir, "pkey", "-in", s.alice.KeyFile, "-aes128", "-passout", "pass:phrase")
	for name, c := range map[string]struct{ text, refusal string }{
		"a proxy":        {text: proxy},
		"from Windows":   {text: "\ufeff" + strings.ReplaceAll(proxy, "\n", "\r\n")},
		"from PKCS #12":  {text: "Bag Attributes\n" + key + "subject=x\n" + cert},
		"encrypted":      {cert + encrypted, "the private key is encrypted"},
		"another key":    {cert + read(testenv.Must(s.Host("localhost")).KeyFile), "does not match"},
		"no key":         {cert, "rather than a key"},
		"cut short":      {proxy[:len(proxy)-99], "damaged or cut short"},
		"only the proxy": {strings.TrimSuffix(proxy, cert), "without the certificate that issued it"},
	} {
		t.Run(name, func(t *testing.T) {
			cred, err := certs.ParseCredential([]byte(c.text))
			if testenv.WantError(t, err, c.refusal); err == nil {
				testenv.WantEqual(t, cred.DN(), aliceDN)
			}
		})
	}
}

func TestARenewedCredentialIsUsedOnceBothFilesAgree(t *testing.T) {
	s := newSite(t)
	bob, file := testenv.Must(s.User("bob")), testenv.Must(certs.OpenCredential(s.alice.CertFile, s.alice.KeyFile))
	write(t, s.alice.CertFile, read(bob.CertFile))
	testenv.WantEqual(t, file.Current().DN(), aliceDN)
	testenv.WantError(t, file.Problem(), "does not match")
	write(t, s.alice.KeyFile, read(bob.KeyFile))
	testenv.WantEqual(t, file.Current().DN(), bob.DN)
	testenv.Check(t, file.Problem())
}

func TestAUsersFilesAreFoundAsGridToolsFindThem(t *testing.T) {
	s, home := newSite(t), t.TempDir()
	for _, variable := range []string{"X509_USER_PROXY", "X509_USER_CERT", "X509_USER_KEY", "X509_CERT_DIR"} {
		t.Setenv(variable, "")
	}
	t.Setenv("HOME", home)
	usual, globus := filepath.Join(home, "x509up"), filepath.Join(home, ".globus")
	wantRefusal := func(words string) {
		t.Helper()
		_, err := certs.FindCredential(usual)
		testenv.WantError(t, err, words)
	}
	wantRefusal(certs.ErrNoCredential.Error())

	testenv.Check(t, errors.Join(os.Mkdir(globus, 0o700), os.Symlink(s.TrustDir, filepath.Join(globus, "certificates"))))
	write(t, filepath.Join(globus, "usercert.pem"), read(s.alice.CertFile))
	write(t, filepath.Join(globus, "userkey.pem"), read(s.alice.KeyFile))
	wantVerdict(t, testenv.Must(certs.UserTrust()), testenv.Must(certs.FindCredential(usual)), "")

	bob := testenv.Must(s.User("bob"))
	t.Setenv("X509_USER_CERT", bob.CertFile)
	t.Setenv("X509_USER_KEY", bob.KeyFile)
	testenv.WantEqual(t, testenv.Must(certs.FindCredential(usual)).DN(), bob.DN)
	write(t, usual, read(s.alice.ProxyFile))
	testenv.WantEqual(t, testenv.Must(certs.FindCredential(usual)).DN(), aliceDN)
	testenv.Check(t, os.Chmod(usual, 0o644))
	wantRefusal("must have mode 0600")
	if os.Chown(usual, os.Getuid()+1, -1) == nil {
		wantRefusal("belongs to another user")
	}
	t.Setenv("X509_USER_PROXY", bob.ProxyFile)
	testenv.WantEqual(t, testenv.Must(certs.UserCredential()).DN(), bob.DN)
}
