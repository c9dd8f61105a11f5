package certs

import (
	"bytes"
	"crypto/sha256"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"
)

// vomsDir verifies VOMS attributes against a folder of VO/HOST.lsc, which it reads at each use.
type vomsDir struct {
	path  string
	trust *Trust
	log   *slog.Logger

	mu sync.Mutex
	// logged spares the log a line for each request with one proxy.
	logged map[string]bool
	// believed holds, by a chain's fingerprint, its attributes if all have passed.
	believed map[[sha256.Size]byte][]attestation
}

// attestation is an attribute certificate that has passed, with what that rests on.
type attestation struct {
	membership
	signer []*x509.Certificate
	listed []byte
	until  time.Time
}

// plainName cannot lead out of a folder. A VO and a host come from the peer.
var plainName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]*$`)

// attributesOf returns the FQANs of a verified chain that can be believed, and why any others cannot.
func (v *vomsDir) attributesOf(chain []*x509.Certificate, key [sha256.Size]byte) (fqans []string, doubts []error) {
	v.mu.Lock()
	passed := v.believed[key]
	v.mu.Unlock()
	if passed == nil || slices.ContainsFunc(passed, v.hasLapsed) {
		passed, doubts = v.verifyAll(chain)
		v.remember(key, passed, len(doubts) == 0)
	}
	for _, a := range passed {
		fqans = append(fqans, a.fqans...)
	}
	return fqans, doubts
}

func (v *vomsDir) hasLapsed(a attestation) bool {
	listed, unread := os.ReadFile(filepath.Join(v.path, a.file()))
	_, untrusted := v.trust.Verify(a.signer)
	return unread != nil || untrusted != nil || !bytes.Equal(listed, a.listed) || time.Now().After(a.until)
}

func (v *vomsDir) remember(key [sha256.Size]byte, passed []attestation, all bool) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if delete(v.believed, key); !all || passed == nil {
		return
	}
	if v.believed == nil || len(v.believed) >= maxVerdicts {
		v.believed = map[[sha256.Size]byte][]attestation{}
	}
	v.believed[key] = passed
}

func (v *vomsDir) verifyAll(chain []*x509.Certificate) (passed []attestation, doubts []error) {
	certificates, err := attributeCertificates(chain)
	if err != nil {
		doubts = append(doubts, err)
	}
	for _, ac := range certificates {
		a := attestation{until: ac.Info.Validity.NotAfter}
		if a.membership, err = ac.membership(); err == nil {
			err = v.verify(&ac, &a, endEntity(chain))
		}
		if err == nil {
			passed = append(passed, a)
		} else {
			doubts = append(doubts, fmt.Errorf("the VOMS attributes of %.100q grant nothing: %w", a.vo, err))
		}
	}
	for _, doubt := range doubts {
		v.logOnce(slashDN(endEntity(chain).RawSubject), doubt)
	}
	return passed, doubts
}

func (m *membership) file() string { return m.vo + "/" + m.host + ".lsc" }

// verify fills in what the attestation rests on.
func (v *vomsDir) verify(ac *attributeCertificate, a *attestation, user *x509.Certificate) (err error) {
	if v.path == "" {
		return errors.New("the site believes no VOMS server (tls.voms_dir)")
	}
	if !plainName.MatchString(a.vo) || !plainName.MatchString(a.host) {
		return fmt.Errorf("%.100q cannot be a VOMS server's name", a.host)
	}
	if a.listed, err = os.ReadFile(filepath.Join(v.path, a.file())); err != nil {
		return fmt.Errorf("the site cannot read %s in tls.voms_dir: %w", a.file(), errors.Unwrap(err))
	}
	if a.signer, err = ac.signer(); err != nil {
		return err
	}
	if _, err := v.trust.Verify(a.signer); err != nil {
		return fmt.Errorf("their server is not trusted: %w", err)
	}
	server, issuer := slashDN(a.signer[0].RawSubject), slashDN(a.signer[0].RawIssuer)
	isSigner := func(dns []string) bool { return len(dns) >= 2 && dns[0] == foldDN(server) && dns[1] == foldDN(issuer) }
	if !slices.ContainsFunc(parseLSC(decodeText(a.listed)), isSigner) {
		return fmt.Errorf("%s does not list their server %s, from the CA %s", a.file(), server, issuer)
	}
	return ac.check(a.signer[0], user, time.Now())
}

// parseLSC returns each chain of folded DNs: a server's, its CA's, and any above.
func parseLSC(text string) [][]string {
	chains := [][]string{nil}
	for line := range strings.Lines(text) {
		if line = strings.Trim(strings.TrimSpace(line), `"`); strings.HasPrefix(line, "/") {
			chains[len(chains)-1] = append(chains[len(chains)-1], foldDN(line))
		} else if strings.Contains(line, "NEXT CHAIN") {
			chains = append(chains, nil)
		}
	}
	return chains
}

func (v *vomsDir) logOnce(dn string, doubt error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.logged == nil || len(v.logged) >= maxVerdicts {
		v.logged = map[string]bool{}
	}
	if key := dn + doubt.Error(); !v.logged[key] {
		v.logged[key] = true
		v.log.Warn("VOMS attributes were not believed", "who", dn, "reason", doubt.Error())
	}
}
