package info_test

import (
	"io"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/go-ldap/ldap/v3"

	"gridgate/internal/config"
	"gridgate/internal/e2e/rig"
	"gridgate/internal/testenv"
)

func dial(t testing.TB, url string) *ldap.Conn {
	t.Helper()
	conn, err := ldap.DialURL(url)
	testenv.Check(t, err)
	t.Cleanup(func() { conn.Close() })
	return conn
}

func request(base, filter string) *ldap.SearchRequest {
	return &ldap.SearchRequest{BaseDN: base, Scope: ldap.ScopeWholeSubtree, Filter: filter, Attributes: []string{"1.1"}}
}

func count(t testing.TB, conn *ldap.Conn, filter string) (entries int) {
	t.Helper()
	for _, root := range []string{"o=grid", "o=glue"} {
		found, err := conn.Search(request(root, filter))
		testenv.Check(t, err)
		entries += len(found.Entries)
	}
	return entries
}

func TestLDAPSaysWhyItRefuses(t *testing.T) {
	t.Parallel()
	g := rig.Start(t)
	conn := dial(t, g.LDAP)
	for _, err := range []error{
		conn.Add(ldap.NewAddRequest("o=x,o=grid", nil)), conn.Del(ldap.NewDelRequest(base, nil)),
		conn.Modify(ldap.NewModifyRequest(base, nil)), conn.ModifyDN(ldap.NewModifyDNRequest(base, "o=x", true, "")),
	} {
		testenv.WantError(t, err, `"Unwilling To Perform": this directory is read-only`)
	}
	for words, filter := range map[string]string{
		"limits.nesting":      strings.Repeat("(!", 101) + "(o=grid)" + strings.Repeat(")", 101),
		"limit of 1000 terms": "(|" + strings.Repeat("(o=grid)", 1000) + ")",
		"has more than":       "(o=" + strings.Repeat("*a", 1001) + ")",
	} {
		_, err := conn.Search(request(base, filter))
		testenv.WantError(t, err, words)
	}

	told := func(message string) string {
		raw := testenv.Must(net.Dial("tcp", strings.TrimPrefix(g.LDAP, "ldap://")))
		defer raw.Close()
		testenv.Must(io.WriteString(raw, message))
		return string(testenv.Must(io.ReadAll(raw)))
	}
	if !g.Reload(func(c *config.Config) { c.Limits.ConnectionsPerAddress = 1 }) {
		t.Fatal("the reload failed")
	}
	testenv.WantError(t, dial(t, g.LDAP).UnauthenticatedBind(""), "limits.connections_per_address")
	testenv.WantEqual(t, count(t, conn, discoverQuery), 1)

	g.Restart(func(c *config.Config) {
		c.Limits.ConnectionsPerAddress, c.Limits.Handshake = 100, config.Duration(300*time.Millisecond)
	})
	for message, words := range map[string]string{
		"GET / HTTP/1.0\r\n\r\n":       "not a BER sequence",
		"\x30\x84\x7f\xff\xff\xff":     "longer than the limit",
		"\x30\x80":                     "no definite length",
		"\x30\x05\x02\x01\x01\x63\x7f": "longer than what holds it",
		"\x30\x05\x02\x01\x01\x63\x00": "a value is missing",
		"\x30\x05\x02\x01\x01\x65\x00": "not the tag of a request",
		"\x30\x05\x02":                 "limits.handshake",
		"":                             "",
	} {
		t.Run(words, func(t *testing.T) {
			t.Parallel()
			if got := told(message); !strings.Contains(got, words) || (message == "") != (got == "") {
				t.Errorf("the reply is %q", got)
			}
		})
	}
}
