package certs

import (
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
}

// plainName cannot lead out of a folder. A VO and a host come from the peer.
var plainName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]*$`)

// attributesOf returns the FQANs of a verified chain that can be believed, and why any others cannot.
func (v *vomsDir) attributesOf(chain []*x509.Certificate) (fqans []string, doubts []error) {
	certificates, err := attributeCertificates(chain)
	if err != nil {
		doubts = append(doubts, err)
	}
	for _, ac := range certificates {
		m, err := ac.membership()
		if err == nil {
			err = v.verify(&ac, m, endEntity(chain))
		}
		if err == nil {
			fqans = append(fqans, m.fqans...)
		} else {
			doubts = append(doubts, fmt.Errorf("the VOMS attributes of %.100q grant nothing: %w", m.vo, err))
		}
	}
	for _, doubt := range doubts {
		v.logOnce(slashDN(endEntity(chain).RawSubject), doubt)
	}
	return fqans, doubts
}

func (v *vomsDir) verify(ac *attributeCertificate, m membership, user *x509.Certificate) error {
	if v.path == "" {
		return errors.New("the site believes no VOMS server (tls.voms_dir)")
	}
	if !plainName.MatchString(m.vo) || !plainName.MatchString(m.host) {
		return fmt.Errorf("%.100q cannot be a VOMS server's name", m.host)
	}
	name := m.vo + "/" + m.host + ".lsc"
	listed, err := os.ReadFile(filepath.Join(v.path, name))
	if err != nil {
		return fmt.Errorf("the site cannot read %s in tls.voms_dir: %w", name, errors.Unwrap(err))
	}
	signer, err := ac.signer()
	if err != nil {
		return err
	}
	if _, err := v.trust.Verify(signer); err != nil {
		return fmt.Errorf("their server is not trusted: %w", err)
	}
	server, issuer := slashDN(signer[0].RawSubject), slashDN(signer[0].RawIssuer)
	isSigner := func(dns []string) bool { return len(dns) >= 2 && dns[0] == foldDN(server) && dns[1] == foldDN(issuer) }
	if !slices.ContainsFunc(parseLSC(decodeText(listed)), isSigner) {
		return fmt.Errorf("%s does not list their server %s, from the CA %s", name, server, issuer)
	}
	return ac.check(signer[0], user, time.Now())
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
