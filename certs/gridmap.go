package certs

import (
	"errors"
	"fmt"
	"log/slog"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"
)

// gridmapEntry is one sound line of a grid-mapfile.
type gridmapEntry struct {
	line     int
	dn       string
	accounts []string
	// pool is in place of the accounts.
	pool string
}

func (e *gridmapEntry) identity(p *proof) Identity {
	who := Identity{Name: p.name, VO: p.vo, QueryOnly: p.limited}
	if e.pool == "" {
		who.Account, who.OtherAccounts = e.accounts[0], e.accounts[1:]
	}
	return who
}

// gridmap is a parsed grid-mapfile. It does not change once built.
type gridmap struct {
	entries []*gridmapEntry
	// first finds, by folded DN, the line that wins.
	first    map[string]*gridmapEntry
	problems []error
	// unreadable is why the file maps nobody.
	unreadable error
}

func parseGridmap(path, text string) *gridmap {
	m := &gridmap{first: map[string]*gridmapEntry{}}
	for i, line := range strings.Split(text, "\n") {
		line = strings.TrimSpace(line)
		if line == "" || line[0] == '#' {
			continue
		}
		dn, accounts, err := parseGridmapLine(line)
		if err != nil {
			m.problems = append(m.problems, fmt.Errorf("%s line %d: %w", path, i+1, err))
			continue
		}
		entry := &gridmapEntry{line: i + 1, dn: normalDN(dn), accounts: accounts}
		if pool, isPool := strings.CutPrefix(accounts[0], "."); isPool {
			entry.pool = pool
		}
		m.entries = append(m.entries, entry)
		if key := strings.ToLower(entry.dn); m.first[key] == nil {
			m.first[key] = entry
		}
	}
	return m
}

var (
	quotedGridmapDN = regexp.MustCompile(`^"((?:[^"\\]|\\.)*)"`)
	gridmapEscapes  = strings.NewReplacer(`\"`, `"`, `\\`, `\`)
	accountName     = regexp.MustCompile(`^[\pL\pN_][\pL\pN_.@$-]*$`)
)

func parseGridmapLine(line string) (dn string, accounts []string, err error) {
	if m := quotedGridmapDN.FindStringSubmatch(line); m != nil {
		dn, line = m[1], line[len(m[0]):]
	} else if line[0] == '"' {
		return "", nil, errors.New("the quote around the DN is not closed")
	} else {
		dn = strings.Fields(line)[0]
		line = line[len(dn):]
	}
	if !strings.HasPrefix(dn, "/") {
		return "", nil, fmt.Errorf("%q is not a DN in slash form, bare or in straight double quotes", dn)
	}
	accounts, err = parseAccounts(line)
	return gridmapEscapes.Replace(dn), accounts, err
}

func parseAccounts(list string) ([]string, error) {
	accounts := strings.FieldsFunc(list, func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
	// Globus takes the words of a trailing comment for more accounts, which nobody who writes one means.
	if i := slices.IndexFunc(accounts, func(word string) bool { return word[0] == '#' }); i >= 0 {
		accounts = accounts[:i]
	}
	if len(accounts) == 0 {
		return nil, errors.New("no account follows the DN")
	}
	for _, account := range accounts {
		if account[0] == '.' && len(accounts) > 1 {
			return nil, fmt.Errorf("%s names a pool, which must be alone on its line", account)
		}
		if !accountName.MatchString(strings.TrimPrefix(account, ".")) {
			return nil, fmt.Errorf("%q is not an account name (a DN with blanks needs double quotes)", account)
		}
	}
	return accounts, nil
}

// gridmapFile follows a grid-mapfile on disk. With no path, it maps nobody.
type gridmapFile struct {
	log *slog.Logger

	mu     sync.Mutex
	file   watchedFile
	parsed *gridmap
}

func (g *gridmapFile) current() *gridmap {
	if g.file.path == "" {
		return &gridmap{}
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	content, changed, err := g.file.poll()
	if !changed {
		return g.parsed
	}
	if err != nil {
		err = fmt.Errorf("the grid-mapfile cannot be read: %w", err)
		g.parsed = &gridmap{unreadable: err, problems: []error{err}}
	} else {
		g.parsed = parseGridmap(g.file.path, decodeText(content))
	}
	if problems := g.parsed.problems; len(problems) > 0 {
		g.log.Warn("the grid-mapfile has faults", "count", len(problems), "first", problems[0])
	}
	return g.parsed
}
