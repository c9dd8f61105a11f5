package certs

import (
	"cmp"
	"crypto/sha256"
	"crypto/x509"
	"fmt"
	"log/slog"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"
)

// maxVerdicts bounds the memory of chains that have passed.
const maxVerdicts = 4096

// Peer is what a verified chain proves.
type Peer struct {
	// DN is the subject of the end-entity certificate, in slash form.
	DN string
	// Limited says that the chain holds a limited proxy.
	Limited bool
}

// Trust verifies certificate chains against a directory of CAs, signing policies and CRLs.
type Trust struct {
	log *slog.Logger

	mu       sync.Mutex
	dir      watchedFile
	dirErr   error
	files    []*trustFile
	anchors  *anchors
	verdicts map[[sha256.Size]byte]verdict
}

// OpenTrust reads a trust directory. A broken file in it is logged, and shuts out only its own CA.
// log may be nil.
func OpenTrust(dir string, log *slog.Logger) (*Trust, error) {
	t := &Trust{log: orDiscard(log), dir: watchedFile{path: filepath.Clean(dir) + "/"}} // the slash rules out a file
	t.scanLocked()
	if t.dirErr != nil {
		return nil, fmt.Errorf("the trust directory cannot be read: %w", t.dirErr)
	}
	if len(t.anchors.authorities) == 0 {
		return nil, fmt.Errorf("the trust directory %s holds no CA certificate in a file named HASH.0", dir)
	}
	return t, nil
}

func orDiscard(log *slog.Logger) *slog.Logger { return cmp.Or(log, slog.New(slog.DiscardHandler)) }

// Verify checks a chain, leaf first, as a TLS peer presents it. The error is safe to show to that peer.
// A chain that has passed before costs a hash and a few stats.
func (t *Trust) Verify(chain []*x509.Certificate) (Peer, error) {
	v, err := t.judge(chain)
	return v.peer, err
}

func (t *Trust) judge(chain []*x509.Certificate) (verdict, error) {
	key, now := fingerprint(chain), time.Now()
	t.mu.Lock()
	known, ok := t.verdicts[key]
	if ok && !t.refreshLocked(known.files) && !now.Before(known.from) && !now.After(known.until) {
		t.mu.Unlock()
		return known, nil
	}
	t.scanLocked()
	anchors := t.anchors
	t.mu.Unlock()

	fresh, err := anchors.verify(chain, now)
	if err != nil {
		return verdict{}, err
	}
	fresh.fingerprint, fresh.foldedDN = key, foldDN(fresh.peer.DN)
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.anchors == anchors {
		if len(t.verdicts) >= maxVerdicts {
			clear(t.verdicts)
		}
		t.verdicts[key] = fresh
	}
	return fresh, nil
}

func fingerprint(chain []*x509.Certificate) [sha256.Size]byte {
	hash := sha256.New()
	for _, cert := range chain {
		hash.Write(cert.Raw)
	}
	return [sha256.Size]byte(hash.Sum(nil))
}

// Problems lists the files that cannot be read, and the CAs that can vouch for nobody at present.
func (t *Trust) Problems() []error {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.scanLocked()
	problems := []error{t.dirErr}
	for _, f := range t.files {
		problems = append(problems, f.err)
	}
	for _, ca := range t.anchors.authorities {
		problems = append(problems, ca.checkUsable(time.Now()))
	}
	problems = slices.DeleteFunc(problems, func(err error) bool { return err == nil })
	slices.SortFunc(problems, func(a, b error) int { return strings.Compare(a.Error(), b.Error()) })
	return problems
}

// FirstCRLExpiry is the earliest nextUpdate of the CAs' CRLs, which may be past, and the DN of that CA.
// The time is zero if no CRL has one.
func (t *Trust) FirstCRLExpiry() (first time.Time, ca string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.scanLocked()
	for _, authority := range t.anchors.authorities {
		for _, crl := range authority.crls {
			if next := crl.nextUpdate; !next.IsZero() && (first.IsZero() || next.Before(first)) {
				first, ca = next, authority.dn
			}
		}
	}
	return first, ca
}

func (t *Trust) scanLocked() { t.refreshLocked(t.files) }

// refreshLocked looks at the directory's names and at the given files. If any has changed, it reads whatever
// else has, and forgets every verdict.
func (t *Trust) refreshLocked(files []*trustFile) (changed bool) {
	relisted := t.relistLocked()
	if !t.rereadLocked(files) && !relisted {
		return false
	}
	t.rereadLocked(t.files)
	t.anchors, t.verdicts = buildAnchors(t.files), map[[sha256.Size]byte]verdict{}
	return true
}

func (t *Trust) rereadLocked(files []*trustFile) (changed bool) {
	for _, f := range files {
		if !f.refresh() {
			continue
		}
		changed = true
		if f.err != nil && slices.Contains(t.files, f) {
			t.log.Warn("a file of the trust directory cannot be used", "error", f.err)
		}
	}
	return changed
}

func (t *Trust) relistLocked() (changed bool) {
	names, changed, err := t.dir.poll()
	if !changed {
		return false
	}
	known := map[string]*trustFile{}
	for _, f := range t.files {
		known[f.path] = f
	}
	if t.files, t.dirErr = nil, err; err != nil {
		t.log.Error("the trust directory cannot be read, so no certificate is accepted", "error", err)
		return true
	}
	for name := range strings.SplitSeq(string(names), "/") {
		if f := newTrustFile(t.dir.path, name); f != nil {
			t.files = append(t.files, cmp.Or(known[f.path], f))
		}
	}
	return true
}
