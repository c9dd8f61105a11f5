package certs_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"gridgate/certs"
	"gridgate/internal/testenv"
)

func withGridmap(t *testing.T, content string, rules ...certs.Rule) *certs.Authenticator {
	path := write(t, filepath.Join(t.TempDir(), "grid-mapfile"), content)
	return testenv.Must(certs.NewAuthenticator(nil, certs.AuthOptions{Policy: certs.Policy{Rules: rules, Gridmap: path}}))
}

func accountsOf(auth *certs.Authenticator, dn string) string {
	match := auth.Whois(context.Background(), dn).Match
	if match == nil {
		return ""
	}
	return strings.Join(append([]string{match.Account}, match.OtherAccounts...), " ")
}

func TestGridmapLines(t *testing.T) {
	const dn, jose, service = "/O=Lab/CN=Ann Lee", `/CN=Jos\xC3\xA9`, `/CN=svc\/box`
	utf16 := testenv.Must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String("\"/CN=José\" ann\r\n"))
	for _, c := range []struct{ file, dn, accounts, problem string }{
		{file: `"/O=Lab/CN=Ann Lee" ann`, dn: dn, accounts: "ann"},
		{file: "\ufeff# users\r\n\r\n\t\"/o=lab/cn=ANN LEE\"\tann, b c,\r\n", dn: dn, accounts: "ann b c"},
		{file: "/CN=a first\r/CN=a second\r", dn: "/CN=a", accounts: "first"},
		{file: `/CN=a ann # left in May`, dn: "/CN=a", accounts: "ann"},
		{file: `"/CN=a #1" ann`, dn: "/CN=a #1", accounts: "ann"},
		{file: ` #"/CN=a" ann`, dn: "/CN=a"},
		{file: `"/CN=*" ann`, dn: "/CN=a"},
		{file: `"/CN=a" ann`, dn: "/CN=a/CN=proxy"},
		{file: `"/CN=\"Q\"" ann`, dn: `/CN="Q"`, accounts: "ann"},
		{file: `"/USERID=u/E=a@b" ann`, dn: "/UID=u/emailAddress=a@b", accounts: "ann"},
		{file: `"/CN=José" ann`, dn: jose, accounts: "ann"},
		{file: `"/CN=Jos\xc3\xa9" ann`, dn: jose, accounts: "ann"},
		{file: `"/CN=Jos\\xC3\\xA9" ann`, dn: jose, accounts: "ann"},
		{file: utf16, dn: jose, accounts: "ann"},
		{file: `"/CN=svc/box" ann`, dn: service, accounts: "ann"},
		{file: `"/CN=svc\\/box" ann`, dn: service, accounts: "ann"},
		{file: "\"/CN=b bob\n/CN=a ann", dn: "/CN=a", accounts: "ann", problem: "line 1: the quote around the DN is not closed"},
		{file: "\n\"/CN=a\"", dn: "/CN=a", problem: "line 2: no account follows"},
		{file: `“/CN=a” ann`, dn: "/CN=a", problem: "straight double quotes"},
		{file: `"CN=a,O=Lab" ann`, dn: "/O=Lab/CN=a", problem: "not a DN in slash form"},
		{file: `/O=My Lab/CN=a ann`, dn: "/O=My", problem: "a DN with blanks needs double quotes"},
		{file: `"/CN=a" .pool`, dn: "/CN=a", problem: "no pool pool"},
		{file: `"/CN=a" ../root`, dn: "/CN=a", problem: "line 1"},
	} {
		t.Run(c.file, func(t *testing.T) {
			auth := withGridmap(t, c.file)
			testenv.WantEqual(t, accountsOf(auth, c.dn), c.accounts)
			testenv.WantError(t, errors.Join(auth.Problems()...), c.problem)
		})
	}
}

func TestWildcardsInRules(t *testing.T) {
	for _, c := range []struct {
		pattern, dn string
		matches     bool
	}{
		{"*", "/CN=a", true},
		{"/O=Lab/*", "/O=Lab/OU=x/CN=a", true},
		{"/O=Lab/*", "/O=Laboratory/CN=a", false},
		{"/O=Lab/*", `/O=Lab\/x/CN=a`, false},
		{"/O=Lab/*/CN=a", "/O=Lab/OU=x/CN=a", true},
		{"*/CN=admin", `/O=x\/CN=admin`, false},
		{"/CN=host/*", `/CN=host\/box`, true},
		{"/CN=a.b", "/CN=axb", false},
		{"/CN=a", "/O=x/CN=a", false},
	} {
		auth := withGridmap(t, "", certs.Rule{DN: c.pattern, Account: "ann"})
		if got := auth.Whois(t.Context(), c.dn).Mapped; got != c.matches {
			t.Errorf("%s on %s: got %v", c.pattern, c.dn, got)
		}
	}
}

func TestWhatAChainIsGranted(t *testing.T) {
	s := newSite(t)
	limited, gridmap := testenv.Must(s.alice.Limited()), write(t, filepath.Join(s.dir, "grid-mapfile"), aliceDN+" mapped,spare")
	admin := certs.Rule{DN: aliceDN, Account: "ruled", Admin: true}
	lenient := certs.Rule{DN: "*", Account: "any", Admin: true, AcceptLimited: true, Backends: []string{"west"}}
	for name, c := range map[string]struct {
		rules []certs.Rule
		cred  *certs.Credential
		want  certs.Identity
	}{
		"the first rule":    {[]certs.Rule{admin, lenient}, s.alice.Proxy, certs.Identity{Account: "ruled", Admin: true}},
		"no proxy":          {[]certs.Rule{admin}, s.alice.Credential, certs.Identity{Account: "ruled", Admin: true}},
		"limited":           {[]certs.Rule{admin}, limited.Proxy, certs.Identity{Account: "ruled", QueryOnly: true}},
		"limited, accepted": {[]certs.Rule{lenient}, limited.Proxy, certs.Identity{Account: "any", Backends: []string{"west"}}},
		"the grid-mapfile":  {nil, s.alice.Proxy, certs.Identity{Account: "mapped", OtherAccounts: []string{"spare"}}},
		"limited, by file":  {nil, limited.Proxy, certs.Identity{Account: "mapped", OtherAccounts: []string{"spare"}, QueryOnly: true}},
	} {
		t.Run(name, func(t *testing.T) {
			c.want.Name = aliceDN
			auth := testenv.Must(certs.NewAuthenticator(s.trust, certs.AuthOptions{Policy: certs.Policy{Rules: c.rules, Gridmap: gridmap}}))
			testenv.WantEqual(t, testenv.Must(auth.Certificate(c.cred.Chain)), c.want)
		})
	}
}

func TestTheGridmapIsFollowed(t *testing.T) {
	s := newSite(t)
	path := filepath.Join(s.dir, "grid-mapfile")
	_, err := certs.NewAuthenticator(s.trust, certs.AuthOptions{Policy: certs.Policy{Gridmap: path}})
	testenv.WantError(t, err, "the grid-mapfile cannot be read")

	auth := testenv.Must(certs.NewAuthenticator(s.trust, certs.AuthOptions{Policy: certs.Policy{Gridmap: write(t, path, "")}}))
	for _, account := range []string{"one", "two", "one"} { // of one size, and written at once
		write(t, path, aliceDN+" "+account)
		testenv.WantEqual(t, testenv.Must(auth.Certificate(s.alice.Proxy.Chain)).Account, account)
	}
	_, err = auth.Certificate(newSite(t).alice.Proxy.Chain)
	testenv.WantError(t, err, "not from a trusted CA")
	testenv.Check(t, os.Remove(path))
	_, err = auth.Certificate(s.alice.Proxy.Chain)
	testenv.WantError(t, err, aliceDN+" is not mapped")
}

func TestWhoisExplainsEachStep(t *testing.T) {
	auth := withGridmap(t, "/O=Lab/CN=a filed\n/O=Lab/CN=A hidden\nnonsense\n",
		certs.Rule{DN: "/O=Other/*", Account: "other"}, certs.Rule{DN: "/O=Lab/*", Account: "lab"})
	testenv.WantEqual(t, auth.Whois(t.Context(), "/O=Lab/CN=a").Steps, []string{
		"rule 1 is for /O=Other/*", "rule 2 matches, and gives the account lab", "grid-mapfile line 1 matches too, but rule 2 comes first",
	})
	if steps := auth.Whois(t.Context(), "/CN=b").Steps; !strings.Contains(steps[len(steps)-1], "line 3") {
		t.Errorf("the faulty line is not among %q", steps)
	}
	var sources []string
	for _, mapping := range auth.Mappings() {
		sources = append(sources, mapping.Source)
	}
	testenv.WantEqual(t, sources, []string{"rule 1", "rule 2", "grid-mapfile line 1"})
}

func TestPoolRanges(t *testing.T) {
	testenv.WantEqual(t, testenv.Must(certs.ExpandPool([]string{"solo", "vo08..vo10", "u9 .. u10"})), []string{"solo", "vo08", "vo09", "vo10", "u9", "u10"})
	for entry, words := range map[string]string{"a1..b2": "not a range", "a2..a1": "upwards", "a1..a999999": "at most", "a b": "not an account"} {
		_, err := certs.ExpandPool([]string{entry})
		testenv.WantError(t, err, words)
	}
}
