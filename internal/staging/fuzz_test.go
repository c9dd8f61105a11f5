package staging

import (
	"strings"
	"testing"
)

// FuzzAddresses covers the URLs that users give, and the lists of outputs that their jobs write.
func FuzzAddresses(f *testing.F) {
	f.Add(`/out\ 1 gsiftp://example.org:2811;threads=2/a%20b:checksum=md5`)
	f.Add("https://user:secret@[::1]:8443/dev/stdout?a=b")
	f.Fuzz(func(t *testing.T, text string) {
		if output, err := parseListed(text); err == nil && (strings.HasPrefix(output.Path, "/") || strings.Contains(output.Path+output.URL, "\x00")) {
			t.Fatalf("the output is %+v", output)
		}
		if u, err := parseNetworkURL(text); err == nil && strings.ContainsAny(u.Host, "\r\n ") {
			t.Fatalf("the host %q could break a request", u.Host)
		}
		if escaped := escapePath(text); strings.ContainsAny(escaped, "\r\n ") {
			t.Fatalf("the GASS path %q could break a request", escaped)
		}
	})
}
