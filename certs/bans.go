package certs

import (
	"fmt"
	"log/slog"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// ban is one line: a DN, an FQAN, a token's group, ISSUER,SUBJECT or a user name, in any of which * is a wildcard.
type ban struct {
	dn   dnPattern
	text wildcard
}

// banFile follows the ban list on disk. With no path, it bans nobody.
type banFile struct {
	log *slog.Logger

	mu         sync.Mutex
	file       watchedFile
	bans       []ban
	problems   []error
	unreadable error
}

// commaDN is a DN as RFC 2253 or OpenSSL writes it, which no name here equals.
var commaDN = regexp.MustCompile(`^[A-Za-z]+ ?=.*=`)

// parseBans also reports the lines that are unlikely to ban whom they are meant to.
func parseBans(path, text string) (bans []ban, problems []error) {
	for i, line := range strings.Split(text, "\n") {
		line = straightQuotes.Replace(strings.TrimSpace(line))
		if m := quotedGridmapDN.FindStringSubmatch(line); m != nil {
			line = gridmapEscapes.Replace(m[1])
		} else {
			line, _, _ = strings.Cut(" "+strings.ReplaceAll(line, "\t", " "), " #")
			line = strings.Trim(strings.TrimSpace(line), `"'`)
		}
		if commaDN.MatchString(line) {
			problems = append(problems, fmt.Errorf("%s line %d bans no certificate: write the DN in slash form, such as /DC=org/CN=alice", path, i+1))
		}
		if line != "" {
			bans = append(bans, ban{compilePattern(line), compileWildcard(shortFQAN(line))})
		}
	}
	return bans, problems
}

var straightQuotes = strings.NewReplacer("“", `"`, "”", `"`)

// current keeps the last list while the file cannot be read, since that must lift no ban.
func (b *banFile) current() (bans []ban, unreadable error) {
	if b.file.path == "" {
		return nil, nil
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if content, changed, err := b.file.poll(); err != nil {
		b.unreadable = fmt.Errorf("the ban list cannot be read: %w", err)
		b.log.Error("the ban list cannot be read, so the last one stays in force", "error", err)
	} else if changed {
		b.unreadable = nil
		b.bans, b.problems = parseBans(b.file.path, decodeText(content))
		for _, problem := range b.problems {
			b.log.Warn("the ban list has a mistake", "error", problem)
		}
	}
	return b.bans, b.unreadable
}

func (b *banFile) check(p *proof) error {
	bans, _ := b.current() // it has been logged
	for _, ban := range bans {
		if (p.foldedDN != "" && ban.dn.matches(p.foldedDN)) || (p.name != "" && ban.text.MatchString(p.name)) {
			return fmt.Errorf("%s is banned at this site", p.name)
		}
		if group := ban.text.among(p.groups); group != "" {
			return fmt.Errorf("%s is banned at this site", shortFQAN(group))
		}
	}
	return nil
}

// BanProblems lists the lines of the ban list that cannot work, each with its number.
func (a *Authenticator) BanProblems() []error {
	a.bans.mu.Lock()
	defer a.bans.mu.Unlock()
	return slices.Clone(a.bans.problems)
}

// Banned says why an owner, or its VO, may start no job. The VO may be empty.
func (a *Authenticator) Banned(name, vo string) error {
	if a.Bans == "" {
		return nil
	}
	return a.bans.check(a.claimed(name).in(vo))
}
