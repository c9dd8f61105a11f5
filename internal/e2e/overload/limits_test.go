package overload_test

import (
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"gridgate/bes/protocol"
	"gridgate/federation/job"
	"gridgate/gram/client"
	"gridgate/internal/config"
	"gridgate/internal/e2e/rig"
	"gridgate/internal/pki"
	"gridgate/internal/testenv"
)

const (
	arcJobs    = "/arex/rest/1.1/jobs?action="
	wsrfIndex  = "/wsrf/services/DefaultIndexService"
	wsrfSubmit = "/wsrf/services/ManagedJobFactoryService"
)

func envelope(content string) string {
	return fmt.Sprintf(`<s:Envelope xmlns:s="http://schemas.xmlsoap.org/soap/envelope/"><s:Body><%s xmlns="%s" xmlns:wsa="http://www.w3.org/2005/08/addressing">%s</%[1]s></s:Body></s:Envelope>`,
		"GetActivityStatuses", protocol.Factory.URI, content)
}

func statusQuery(id job.ID, times int) string {
	return envelope(strings.Repeat("<ActivityIdentifier><wsa:Address>https://localhost:8443/bes?res="+string(id)+"</wsa:Address></ActivityIdentifier>", times))
}

func arcQuery(id job.ID, times int) string {
	return "<jobs>" + strings.Repeat("<job><id>"+string(id)+"</id></job>", times) + "</jobs>"
}

func post(g *rig.Gateway, client *http.Client, path, body string) string {
	return send(client, "POST", g.URL+path, strings.NewReader(body))
}

// heldJob stays as it is, since it awaits a file.
func heldJob(g *rig.Gateway, name string) job.ID {
	reply := post(g, g.Client(g.Alice), arcJobs+"new", `&(executable=/bin/true)(inputFiles=(a ""))(jobName="`+name+`")`)
	_, rest, _ := strings.Cut(reply, "<dt>id<dd>")
	id, _, found := strings.Cut(rest, "<")
	if !found {
		panic(reply)
	}
	return job.ID(id)
}

// forms gives the start of each front's refusal for now, and of one for a body's size.
var forms = map[string]struct{ later, tooLarge, form string }{
	"/bes":              {"500 ", "500 ", "<soap:Fault"},
	wsrfSubmit:          {"500 ", "500 ", "BaseFault"},
	wsrfIndex:           {"500 ", "500 ", "BaseFault"},
	arcJobs + "status":  {"429 ", "413 ", ""},
	"/jobs/a/files/b":   {"429 ", "413 ", ""},
	"/offers":           {"429 ", "413 ", `"code":"`},
	"/reservations/a/b": {"429 ", "413 ", `"code":"`},
}

func ping(t *testing.T, g *rig.Gateway, user *pki.User) error {
	_, err := (&client.Client{Credential: user.Proxy, Trust: g.Trust()}).Status(t.Context(), "https://"+g.Gatekeeper+"/a/:host@localhost")
	return err
}

func TestEachFrontRefusesInItsOwnForm(t *testing.T) {
	t.Parallel()
	g := rig.Start(t, func(c *config.Config) { c.Limits.BodyBytes = 1000 })
	alice, large := g.Client(g.Alice), strings.Repeat(" ", 1<<20)
	for path, want := range forms {
		wantWords(t, post(g, alice, path, large), want.tooLarge, want.form, "limits.body_bytes")
		wantWords(t, send(alice, "POST", g.URL+path, io.MultiReader(strings.NewReader(large))), want.tooLarge, want.form, "limits.body_bytes")
	}

	g.Reload(func(c *config.Config) { c.Limits.ConnectionsPerAddress = 1 })
	directory, https := g.Config.Listen.LDAP[0], g.Config.Listen.HTTPS[0]
	testenv.Check(t, bind(dial(t, 2, directory), ""))
	for path, want := range forms {
		wantWords(t, post(g, clientAt(g, g.Alice, 2, https), path, "<a/>"), want.later, want.form, "limits.connections_per_address")
	}
	wantWords(t, send(clientAt(g, nil, 2, g.Config.Listen.Ops[0]), "GET", g.Ops+"/healthz", nil), "200 ")
	wantWords(t, send(clientAt(g, nil, 2, g.Config.Listen.Ops[0]), "GET", g.Ops+"/healthz", nil), "429 ", "limits.connections_per_address")
}

func TestConnectionsAreBoundedInAllAndTheLastGoToThoseWithFew(t *testing.T) {
	t.Parallel()
	g := rig.Start(t, func(c *config.Config) { c.Limits.Connections = 16 })
	connect := func(address byte) error { return bind(dial(t, address, g.Config.Listen.LDAP[0]), "") }
	for range 12 {
		testenv.Check(t, connect(2))
	}
	testenv.WantError(t, connect(2), "(limits.connections)")
	// The one that was refused may still count.
	admitted := 0
	for admitted < 10 && connect(byte(3+admitted)) == nil {
		admitted++
	}
	if admitted != 3 && admitted != 4 {
		t.Errorf("%d more addresses got in, with 12 of 16 connections taken", admitted)
	}
}

func TestOneCallersFloodUsesUpOnlyItsOwnRate(t *testing.T) {
	t.Parallel()
	g := rig.Start(t, func(c *config.Config) { c.Limits.RequestsPerSecond, c.Limits.RequestBurst = 1, 2 })
	refused := func(ask func() string) (reply string) {
		for i := 0; i < 100 && !strings.Contains(reply, "limits.requests_per_second"); i++ {
			reply = ask()
		}
		wantWords(t, reply, "limits.requests_per_second")
		return reply
	}
	alice, directory := g.Client(g.Alice), g.Config.Listen.LDAP[0]
	for path, want := range forms {
		wantWords(t, refused(func() string { return post(g, alice, path, "<a/>") }), want.later, want.form)
	}
	refused(func() string { return fmt.Sprint(ping(t, g, g.Alice)) })
	wantWords(t, refused(func() string { return fmt.Sprint(bind(dial(t, 1, directory), "")) }), "Busy")

	wantWords(t, post(g, g.Client(g.Bob), "/bes", statusQuery("a", 1)), "200 ")
	testenv.Check(t, bind(dial(t, 2, directory), ""))
}

func TestSlowClientsHoldUpNobodyAndAreDropped(t *testing.T) {
	t.Parallel()
	g := rig.Start(t, func(c *config.Config) { c.Limits.Handshake = config.Duration(10 * time.Minute) })
	listen, id := g.Config.Listen, heldJob(g, strings.Repeat("n", 50_000))
	start := func(user *pki.User, sent string) net.Conn {
		conn := tls.Client(dial(t, 2, listen.HTTPS[0]), g.Trust().HostClient(user.Proxy, "localhost"))
		testenv.Must(io.WriteString(conn, sent))
		return conn
	}
	const head = "POST /bes HTTP/1.1\r\nHost: x\r\nContent-Length: %d\r\n\r\n%s"
	for range 10 {
		start(g.Admin, fmt.Sprintf(head, g.Config.Limits.BodyBytes, "<"))
		start(g.Stranger, fmt.Sprintf(head, g.Config.Limits.BodyBytes, "<"))
		start(g.Stranger, "POST /bes")
		for _, address := range []string{listen.HTTPS[0], listen.GRAM[0], listen.LDAP[0], listen.Ops[0]} {
			dial(t, 2, address)
		}
	}
	// The reply is more than the sockets hold.
	query := statusQuery(id, 300)
	neverReads := func() {
		conn := start(g.Alice, fmt.Sprintf(head, len(query), query))
		testenv.Must(conn.Read(make([]byte, 1)))
	}
	neverReads()
	wantWords(t, post(g, g.Client(g.Bob), "/bes", statusQuery("a", 1000)), "200 ", "UnknownActivityIdentifierFault")
	testenv.WantError(t, ping(t, g, g.Bob), "job")
	testenv.Check(t, bind(dial(t, 2, listen.LDAP[0]), ""))

	// Alice's next large request needs the share that her unread reply has.
	g.Restart(func(c *config.Config) { c.Limits.Handshake = config.Duration(2 * time.Second) })
	neverReads()
	alice, reply := g.Client(g.Alice), ""
	for i := 0; i < 20 && !strings.HasPrefix(reply, "200 "); i++ {
		if reply = post(g, alice, "/bes", statusQuery("a", 1000)); i == 0 {
			wantWords(t, reply, "limits.concurrent_body_bytes")
		}
	}
	wantWords(t, reply, "200 ")
}

func TestASmallRequestCannotMakeAHugeReply(t *testing.T) {
	t.Parallel()
	g := rig.Start(t, func(c *config.Config) { c.Limits.BodyBytes = 200_000 })
	id, alice := heldJob(g, strings.Repeat("n", 50_000)), g.Client(g.Alice)
	for path, query := range map[string]string{"/bes": statusQuery(id, 200), arcJobs + "info": arcQuery(id, 200)} {
		reply := post(g, alice, path, query)
		if wantWords(t, reply, "nnnn", "limits.body_bytes"); len(reply) > 1<<20 {
			t.Errorf("%s replied with %d bytes", path, len(reply))
		}
	}
}

func TestOffersKeepToTheLimitOnNesting(t *testing.T) {
	t.Parallel()
	g := rig.Start(t, func(c *config.Config) { c.Limits.Nesting = 5 })
	for _, deep := range []string{strings.Repeat("<a>", 6), "&(a=" + strings.Repeat("(", 6)} {
		wantWords(t, post(g, g.Client(g.Alice), "/offers", deep), "limits.nesting")
	}
}
