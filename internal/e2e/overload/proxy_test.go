// Package overload_test meets a real gateway with balancers, floods, slow clients and input past its limits.
package overload_test

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-ldap/ldap/v3"

	"gridgate/internal/config"
	"gridgate/internal/e2e/rig"
	"gridgate/internal/pki"
	"gridgate/internal/testbed/haproxy"
	"gridgate/internal/testenv"
)

func TestMain(m *testing.M) { rig.Main(m) }

// from dials as the loopback address 127.0.0.N.
func from(n byte) *net.Dialer {
	return &net.Dialer{LocalAddr: &net.TCPAddr{IP: net.IPv4(127, 0, 0, n)}}
}

func dial(t *testing.T, n byte, address string) net.Conn {
	t.Helper()
	conn := testenv.Must(from(n).Dial("tcp", address))
	t.Cleanup(func() { conn.Close() })
	return conn
}

// clientAt sends all its requests from 127.0.0.N to one address.
func clientAt(g *rig.Gateway, user *pki.User, n byte, address string) *http.Client {
	client := g.Client(user)
	client.Transport.(*http.Transport).DialContext = func(ctx context.Context, network, _ string) (net.Conn, error) {
		return from(n).DialContext(ctx, network, address)
	}
	return client
}

// send returns a reply's status and body, or an error's text.
func send(client *http.Client, method, url string, body io.Reader) string {
	reply, err := client.Do(testenv.Must(http.NewRequest(method, url, body)))
	if err != nil {
		return err.Error()
	}
	defer reply.Body.Close()
	text, err := io.ReadAll(reply.Body)
	if err != nil {
		return err.Error()
	}
	return fmt.Sprint(reply.StatusCode, " ", string(text))
}

func wantWords(t testing.TB, got string, words ...string) {
	t.Helper()
	for _, word := range words {
		if !strings.Contains(got, word) {
			t.Errorf("want %q in %.700s", word, got)
		}
	}
}

func bind(conn net.Conn, name string) error {
	client := ldap.NewConn(conn, false)
	client.Start()
	return client.UnauthenticatedBind(name)
}

func behindBalancer(c *config.Config) {
	c.Listen.Proxies = []config.Network{{Prefix: netip.MustParsePrefix("127.0.0.1/32")}}
	c.Audit.File = filepath.Join(c.DataDir, "audit.log")
}

// audited stops the gateway, and returns its audit log.
func audited(g *rig.Gateway) string {
	g.Stop()
	return string(testenv.Must(os.ReadFile(g.Config.Audit.File)))
}

func local(port int) string { return fmt.Sprint("127.0.0.1:", port) }

func TestBehindHaproxyEachClientHasItsOwnAddress(t *testing.T) {
	for _, version := range []string{haproxy.V1, haproxy.V2} {
		t.Run(version, func(t *testing.T) {
			testenv.Program(t, "globusrun", "globus-gram-client-tools")
			g := rig.Start(t, behindBalancer, func(c *config.Config) { c.Limits.ConnectionsPerAddress = 1 })
			listen, https, gram, directory := g.Config.Listen, rig.FreePort(t), rig.FreePort(t), rig.FreePort(t)
			dead := haproxy.Server{Address: local(rig.FreePort(t)), Ops: local(rig.FreePort(t))}
			haproxy.Start(t,
				haproxy.Frontend{Port: https, Protocol: version, Servers: []haproxy.Server{dead, {Address: listen.HTTPS[0], Ops: listen.Ops[0]}}},
				haproxy.Frontend{Port: gram, Protocol: version, Servers: []haproxy.Server{{Address: listen.GRAM[0]}}},
				haproxy.Frontend{Port: directory, Protocol: version, Servers: []haproxy.Server{{Address: listen.LDAP[0]}}},
				haproxy.Frontend{Port: rig.FreePort(t), Protocol: version, Servers: []haproxy.Server{{Address: listen.HTTPS[0]}}},
			).AwaitUp(4)

			wantWords(t, send(clientAt(g, g.Stranger, 2, local(https)), "GET", g.URL+"/usage", nil), "not mapped")
			wantWords(t, send(clientAt(g, g.Alice, 3, local(https)), "GET", g.URL+"/usage", nil), "200 ")
			wantWords(t, send(clientAt(g, g.Alice, 3, local(https)), "GET", g.URL+"/usage", nil), "limits.connections_per_address")
			testenv.WantError(t, bind(dial(t, 4, local(directory)), "cn=x"), "bind anonymously")
			testenv.WantError(t, bind(dial(t, 4, local(directory)), ""), "limits.connections_per_address")
			wantWords(t, g.Run(g.Alice, "globusrun", "-a", "-r", fmt.Sprint("localhost:", gram)).Stdout, "successful")
			garbled := dial(t, 5, local(gram))
			fmt.Fprint(garbled, "not a handshake")
			_, _ = io.Copy(io.Discard, garbled)

			log := audited(g)
			wantWords(t, log, `"127.0.0.2:`, `"127.0.0.3:`, `"127.0.0.4:`, `"127.0.0.5:`)
			if all := log + g.Log(); strings.Contains(log, `"127.0.0.1:`) || strings.Contains(all, "handshake error") || strings.Contains(all, "PROXY") {
				t.Errorf("the health checks left a trace:\n%s", log)
			}
		})
	}
}

func TestOnlyAListedAddressIsBelieved(t *testing.T) {
	g := rig.Start(t, behindBalancer)
	directory := g.Config.Listen.LDAP[0]
	claiming := func(n byte, claimed string) net.Conn {
		conn := dial(t, n, directory)
		fmt.Fprintf(conn, "PROXY TCP4 %s 127.0.0.1 1 2\r\n", claimed)
		return conn
	}
	// Neither a silent balancer nor half a header holds up the next connection.
	dial(t, 1, directory)
	fmt.Fprint(dial(t, 1, directory), "PRO")

	testenv.WantError(t, bind(claiming(1, "127.0.0.7"), "cn=x"), "bind anonymously")
	testenv.WantError(t, bind(dial(t, 1, directory), "cn=x"), "bind anonymously")
	wantWords(t, string(testenv.Must(io.ReadAll(claiming(2, "127.0.0.8")))), "not a BER sequence")
	testenv.WantEqual(t, string(testenv.Must(io.ReadAll(claiming(1, "nonsense")))), "")

	log := audited(g)
	wantWords(t, log, `"127.0.0.7:1"`, `"127.0.0.1:`, `"127.0.0.2:`)
	wantWords(t, g.Log(), "PROXY header cannot be read")
	testenv.WantEqual(t, strings.Contains(log, "127.0.0.8"), false)
}
