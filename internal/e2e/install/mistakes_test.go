package install_test

import (
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"math/big"
	"net"
	"os"
	"path/filepath"
	"strings"

	"testing"
	"time"

	"gridgate/certs"
	"gridgate/federation/job"
	"gridgate/internal/config"
	"gridgate/internal/e2e/rig"
	"gridgate/internal/fedtest"
	"gridgate/internal/testenv"
)

const day = 24 * time.Hour

// redate signs the host's certificate again, for a year that ends some time from now.
func redate(t *testing.T, g *rig.Gateway, left time.Duration) {
	t.Helper()
	cert := testenv.Must(certs.LoadCredential(g.Host().CertFile, g.Host().KeyFile)).Chain[0]
	cert.NotBefore, cert.NotAfter = time.Now().Add(left-365*day), time.Now().Add(left)
	der := testenv.Must(x509.CreateCertificate(rand.Reader, cert, g.CA.Credential.Chain[0], cert.PublicKey, g.CA.Credential.Key))
	write(t, g.Host().CertFile, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})))
}

func TestACommonMistakeGivesOneLineThatSaysWhatToDo(t *testing.T) {
	closed := func(mode os.FileMode) func(*testing.T, *rig.Gateway) {
		return func(t *testing.T, g *rig.Gateway) {
			needRoot(t)
			g.Config.DataDir = filepath.Join(g.Dir, "closed", "data")
			testenv.Check(t, os.Mkdir(filepath.Dir(g.Config.DataDir), mode))
		}
	}
	for name, c := range map[string]struct {
		err   func(*testing.T, *rig.Gateway)
		words []string
	}{
		"a missing key": {
			func(_ *testing.T, g *rig.Gateway) { g.Config.TLS.Key = "absent.pem" },
			[]string{"tls.key", "absent.pem: put the host key there, or set tls.key"},
		},
		"a missing certificate": {
			func(_ *testing.T, g *rig.Gateway) { g.Config.TLS.Cert = "absent.pem" },
			[]string{"tls.cert", "absent.pem: put the host certificate there"},
		},
		"another's key": {
			func(_ *testing.T, g *rig.Gateway) { g.Config.TLS.Key = g.Bob.KeyFile },
			[]string{"tls.key", "bobkey.pem is not the key of the certificate", "use the key that"},
		},
		"the two swapped": {
			func(_ *testing.T, g *rig.Gateway) {
				g.Config.TLS.Key, g.Config.TLS.Cert = g.Config.TLS.Cert, g.Config.TLS.Key
			},
			[]string{"no PEM CERTIFICATE", "must name the host's certificate and its unencrypted key"},
		},
		"an expired certificate": {
			func(t *testing.T, g *rig.Gateway) { redate(t, g, -day) },
			[]string{"tls.cert", "expired on", "get a new one from your CA"},
		},
		"a port in use": {
			func(t *testing.T, g *rig.Gateway) {
				other := testenv.Must(net.Listen("tcp", g.Config.Listen.GRAM[0]))
				t.Cleanup(func() { other.Close() })
			},
			[]string{"listen.gram", "is in use: stop the program that `ss -ltnp sport = :", "or choose another port"},
		},
		"an unknown service account": {
			func(_ *testing.T, g *rig.Gateway) { g.Config.User = "no-such-service" },
			[]string{"user", "make it with `useradd --system no-such-service`"},
		},
		"a folder that only root enters":      {closed(0o700), []string{"session_dir", "jobs of nobody cannot reach", "run `chmod o+x ", "/closed`"}},
		"a folder that only its group enters": {closed(0o750), []string{"session_dir", "jobs of nobody cannot reach", "/closed`"}},
		"a folder that the service cannot enter": {
			func(t *testing.T, g *rig.Gateway) {
				closed(0o700)(t, g)
				g.Config.User, g.Config.SessionDir = "daemon", filepath.Join(g.Dir, "sessions")
			},
			[]string{"data_dir", "the account daemon cannot reach", "/closed`"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			g := rig.New(t)
			c.err(t, g)
			testenv.Check(t, g.Config.Save(g.ConfigFile))
			served := gridgate(g, "serve", "-c", g.ConfigFile)
			if wantLine(t, served, 1, c.words...); strings.Count(served.Stderr, "\n") != 1 {
				t.Errorf("serve said more than one line:\n%s", served.Stderr)
			}
			checked := gridgate(g, "check", "-c", g.ConfigFile)
			wantLine(t, checked, 1, append(c.words, "fault")...)
			wantLine(t, checked, 1, "faults: 1")
		})
	}
}

func TestOneUsersUnknownAccountIsNamedAndStopsNobodyElse(t *testing.T) {
	needRoot(t)
	t.Parallel()
	g := rig.Start(t, func(c *config.Config) { c.Identity.Rules[1].Account = "no-such-user" })
	const advice = "make it with `useradd no-such-user`, or map to another"
	g.Until("the warning", func() bool { return strings.Contains(g.Log(), advice) })
	wantLine(t, rig.Result{Stderr: g.Log()}, 0, "WARN", "rule 2", advice)
	g.Await(g.Submit(fedtest.Shell("true")), job.Finished)

	checked := gridgate(g, "check", "-c", g.ConfigFile)
	wantLine(t, checked, 1, "fault", "rule 2", advice)
	wantLine(t, checked, 1, "faults: 1") // and none for the running gateway's ports
}

func TestAFolderThatTheAccountsGroupEntersIsNoMistake(t *testing.T) {
	needRoot(t)
	t.Parallel()
	g := rig.New(t)
	const nogroup = 65534
	testenv.Check(t, errors.Join(os.Chown(g.Dir, 0, nogroup), os.Chmod(g.Dir, 0o750)))
	wantLine(t, gridgate(g, "check", "-c", g.ConfigFile, "--probe"), 0, "east ran a test job as nobody")
}

func TestCheckWarnsOfWhatExpiresSoon(t *testing.T) {
	t.Parallel()
	g := rig.New(t)
	crl := func(left time.Duration) {
		list := &x509.RevocationList{Number: big.NewInt(1), ThisUpdate: time.Now().Add(-day), NextUpdate: time.Now().Add(left)}
		der := testenv.Must(x509.CreateRevocationList(rand.Reader, list, g.CA.Credential.Chain[0], g.CA.Credential.Key))
		write(t, strings.TrimSuffix(g.CA.CertFile, "0")+"r0", string(der))
	}
	crl(3 * day)
	redate(t, g, 31*day)
	if checked := gridgate(g, "check", "-c", g.ConfigFile); checked.Code != 0 || strings.Contains(checked.Stdout, "expires") {
		t.Errorf("with time to spare: %+v", checked)
	}
	crl(day)
	redate(t, g, 29*day)
	ca := *g.CA.Credential.Chain[0]
	ca.NotBefore, ca.NotAfter = time.Now().Add(-300*day), time.Now().Add(10*day)
	der := testenv.Must(x509.CreateCertificate(rand.Reader, &ca, &ca, ca.PublicKey, g.CA.Credential.Key))
	write(t, g.CA.CertFile, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})))

	checked := gridgate(g, "check", "-c", g.ConfigFile)
	wantLine(t, checked, 0, "warning", "the host certificate expires at", "get a new one")
	wantLine(t, checked, 0, "warning", "the CRL of the CA", "run fetch-crl")
	wantLine(t, checked, 0, "warning", "the CA gridgate test CA", "update the trust directory")
}

func TestCheckNamesABackendsCredentialThatEnds(t *testing.T) {
	t.Parallel()
	g := rig.New(t)
	// The host's own credential serves, at a site that is not running.
	file := filepath.Join(g.Dir, "gateway.pem")
	rig.Backends(config.Backend{Name: "partner", Type: config.BES, Grid: config.Grid{URL: g.URL, Credential: file}})(g.Config)
	testenv.Check(t, g.Config.Save(g.ConfigFile))
	for left, words := range map[time.Duration][]string{day: {"warning", "its credential expires at"}, -day: {"fault", "its credential expired at"}} {
		redate(t, g, left)
		write(t, file, read(g.Host().CertFile)+read(g.Host().KeyFile))
		wantLine(t, gridgate(g, "check", "-c", g.ConfigFile), 1, append(words, "partner", "renew "+file)...)
	}
}

func TestARotatedAuditLogIsOpenedAnewThoughTheFileIsFaulty(t *testing.T) {
	t.Parallel()
	g := rig.Start(t, func(c *config.Config) { c.Audit.File = filepath.Join(c.DataDir, "audit.log") })
	testenv.Check(t, os.Rename(g.Config.Audit.File, g.Config.Audit.File+".1"))
	if g.Reload(func(c *config.Config) { c.Log.Level = "loud" }) {
		t.Fatal("a faulty file was taken")
	}
	wantLine(t, rig.Result{Stdout: read(g.Config.Audit.File)}, 0, "reload", "refused")
}
