package gridftp

import (
	"context"
	"errors"
	"io/fs"
	"net"
	"os"
	"strings"
	"testing"

	"gridgate/certs"
	"gridgate/internal/pki"
	testbed "gridgate/internal/testbed/gridftp"
	"gridgate/internal/testenv"
)

func TestAgainstGlobus(t *testing.T) {
	ca := testenv.Must(pki.New(testenv.Dir(t)))
	alice, ctx := testenv.Must(ca.User("alice")), t.Context()
	server := testbed.Start(t, ca, testenv.Must(ca.Host("localhost")), alice.DN)
	address := strings.TrimPrefix(server.URL, "gsiftp://")
	var refusal error
	options := Options{Credential: alice.Proxy, Trust: testenv.Must(certs.OpenTrust(ca.TrustDir, nil)), Dial: func(ctx context.Context, address string) (net.Conn, error) {
		if refusal != nil {
			return nil, refusal
		}
		return new(net.Dialer).DialContext(ctx, "tcp", address)
	}}
	_, err := Dial(ctx, strings.Replace(address, "localhost", "127.0.0.1", 1), options)
	testenv.WantError(t, err, "is for localhost, not 127.0.0.1")
	c := testenv.Must(Dial(ctx, address, options))
	defer c.Close()

	_, err = c.Stat("~/missing")
	testenv.WantEqual(t, errors.Is(err, fs.ErrNotExist), true)
	testenv.WantError(t, c.MakeFolder("a\r\nNOOP"), "line end")

	// Removing a folder must not follow a link out of it.
	for _, folder := range []string{"~/kept", "~/gone", "~/gone/sub"} {
		testenv.Check(t, c.MakeFolder(folder))
		testenv.Check(t, c.Put(ctx, folder+"/file", strings.NewReader("x")))
	}
	testenv.Check(t, os.Symlink("../kept", server.Dir+"/gone/link"))
	testenv.Check(t, c.RemoveAll(ctx, "~/gone"))
	testenv.WantEqual(t, len(testenv.Must(c.List(ctx, server.Dir))), 1)
	var text strings.Builder
	testenv.Check(t, c.Get(ctx, "~/kept/file", &text))
	testenv.WantEqual(t, text.String(), "x")

	refusal = errors.New("the passive address is refused")
	testenv.WantError(t, c.Get(ctx, "~/kept/file", &text), refusal.Error())
}
