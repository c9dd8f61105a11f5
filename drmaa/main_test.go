package drmaa_test

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"testing"

	"gridgate/certs"
	"gridgate/internal/config"
	"gridgate/internal/pki"
	"gridgate/internal/server"
	"gridgate/internal/testenv"
)

// TestMain gives the example a gateway, and a user's environment. The other tests are in internal/e2e/api, which checks
// each exchange against the API's document.
func TestMain(m *testing.M) {
	dir := testenv.Must(os.MkdirTemp("", "gg"))
	defer os.RemoveAll(dir)
	ca := testenv.Must(pki.ForTests(dir))
	testenv.Must(ca.Host("localhost"))
	alice, c, file := testenv.Must(ca.User("alice")), config.Default(), filepath.Join(dir, "gridgate.yaml")
	c.Version, c.Hostname, c.AllowSameAccount, c.Limits.MinFreeDisk = config.Version, "localhost", os.Geteuid() != 0, 0
	c.Listen, c.TLS = config.Listen{HTTPS: []string{"127.0.0.1:0"}}, config.TLS{Cert: "hostcert.pem", Key: "hostkey.pem", CADir: ca.TrustDir}
	c.Identity.Rules = []certs.Rule{{DN: alice.DN, Account: testenv.Account()}}
	c.Backends = []config.Backend{{Name: "here", Type: config.Fork, Slots: new(2)}}
	if err := errors.Join(os.Chmod(dir, 0o755), c.Save(file)); err != nil {
		panic(err)
	}
	gateway := testenv.Must(server.Start(context.Background(), testenv.Must(config.Load(file)), slog.New(slog.DiscardHandler)))
	defer gateway.Close()
	for name, value := range map[string]string{
		"GATEWAY": gateway.URL(), "X509_USER_PROXY": alice.ProxyFile, "X509_CERT_DIR": ca.TrustDir, "BEARER_TOKEN": "", "BEARER_TOKEN_FILE": "",
	} {
		if err := os.Setenv(name, value); err != nil {
			panic(err)
		}
	}
	m.Run()
}
