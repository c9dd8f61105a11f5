package core_test

import (
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"gridgate/certs"
	"gridgate/federation/job"
	"gridgate/internal/config"
	"gridgate/internal/e2e/rig"
	"gridgate/internal/fedtest"
	"gridgate/internal/testenv"
)

func get(t *testing.T, client *http.Client, url string) string {
	t.Helper()
	response, err := client.Get(url)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	return fmt.Sprint(response.StatusCode, " ", string(testenv.Must(io.ReadAll(response.Body))))
}

func TestReload(t *testing.T) {
	g := start(t)
	running := g.Await(g.Submit(sleeper), job.Running).ID
	if !g.Reload(func(c *config.Config) {
		c.Backends = append(c.Backends, rig.Fork("north", 5))
		c.Identity.Rules = append(c.Identity.Rules, certs.Rule{DN: g.Stranger.DN, Account: testenv.Account(), Backends: []string{"north"}})
	}) {
		t.Fatal("a sound file was refused")
	}
	hello := func() {
		t.Helper()
		expect(t, g.Run(g.Stranger, rig.Gridgate, "run", g.URL, "--", "/bin/sh", "-c", "echo on $SITE"), 0, "on north")
	}
	hello()

	good := *g.Config
	for words, edit := range map[string]func(*config.Config){
		"there is no backend":         func(c *config.Config) { c.Backends = c.Backends[:2] },
		"absent.pem":                  func(c *config.Config) { c.TLS.Cert = "absent.pem" },
		"secret_file needs a restart": func(c *config.Config) { c.SecretFile = "other" },
	} {
		if g.Reload(func(c *config.Config) { *c = good }, edit) || !strings.Contains(g.Log(), words) {
			t.Errorf("the reload was not refused with %q", words)
		}
		hello()
	}
	if slots := g.Site().Slots; slots.Total != 37 || g.Job(running).State != job.Running {
		t.Errorf("slots = %+v", slots)
	}
}

func TestHealthAndReadiness(t *testing.T) {
	g := start(t)
	if got := get(t, http.DefaultClient, g.Ops+"/readyz"); got != "200 ok\n" {
		t.Errorf("/readyz = %q", got)
	}
	broken := rig.Fork("west", 1)
	broken.MPILauncher = config.Words{"/absent/mpirun"}
	g.Reload(backends(broken))
	if ready, alive := get(t, http.DefaultClient, g.Ops+"/readyz"), get(t, http.DefaultClient, g.Ops+"/healthz"); ready != "503 every backend is down\n" || alive != "200 ok\n" {
		t.Errorf("/readyz = %q, /healthz = %q", ready, alive)
	}
}

func TestTooManyConnectionsAreToldSo(t *testing.T) {
	g := start(t, func(c *config.Config) { c.Limits.ConnectionsPerAddress = 2 })
	first, second := g.Client(g.Alice), g.Client(g.Alice)
	get(t, first, g.URL)
	get(t, second, g.URL)
	if got := get(t, g.Client(g.Alice), g.URL); !strings.HasPrefix(got, "429 ") || !strings.Contains(got, "limits.connections_per_address") {
		t.Errorf("the third connection got %q", got)
	}
	if got := get(t, first, g.URL); !strings.HasPrefix(got, "404 ") {
		t.Errorf("the first connection got %q", got)
	}
}

func TestAClientThatStallsIsDropped(t *testing.T) {
	g := start(t, func(c *config.Config) { c.Limits.Handshake = config.Duration(2 * time.Second) })
	address := strings.TrimPrefix(g.URL, "https://")
	stalled := []net.Conn{testenv.Must(net.Dial("tcp", address)), testenv.Must(net.Dial("tcp", g.Gatekeeper))}
	for _, sent := range []string{"POST /bes HTTP/1.1\r\n", "POST /bes HTTP/1.1\r\nHost: x\r\nContent-Length: 99\r\n\r\n<"} {
		conn := testenv.Must(tls.Dial("tcp", address, g.Trust().HostClient(g.Alice.Proxy, "localhost")))
		testenv.Must(io.WriteString(conn, sent))
		stalled = append(stalled, conn)
	}
	for i, conn := range stalled {
		if err := conn.SetDeadline(time.Now().Add(rig.Patience)); err != nil {
			t.Fatal(err)
		}
		if _, err := io.ReadAll(conn); os.IsTimeout(err) {
			t.Errorf("connection %d was kept", i)
		}
		conn.Close()
	}
}

func TestASecondGatewayLeavesTheFirstAlone(t *testing.T) {
	g := start(t)
	expect(t, g.Run(nil, rig.Gridgate, "serve", "-c", g.ConfigFile), 1, "another gridgate is using it")
	if total := g.Site().Slots.Total; total != 32 {
		t.Errorf("the first gateway has %d slots", total)
	}
}

func TestWithUserOnlyTheHelperKeepsRoot(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("this needs root")
	}
	g := start(t, func(c *config.Config) { c.User = "daemon" })
	if status := string(testenv.Must(os.ReadFile(fmt.Sprintf("/proc/%d/status", g.PID())))); !strings.Contains(status, "Uid:\t1\t1\t1\t1\n") {
		t.Errorf("the gateway has not become daemon:\n%s", status)
	}
	g.Restart()
	if !g.Reload() {
		t.Error("a reload without root failed")
	}
	id := g.Submit(fedtest.Shell(`id -un; for f; do cat "$f" || echo refused; done`, g.Dir+"/hostkey.pem", g.Dir+"/data/secret", g.Config.StoreFile()))
	if g.Await(id, job.Finished); g.Read(id, "out") != "nobody\nrefused\nrefused\nrefused\n" {
		t.Errorf("the job printed %q", g.Read(id, "out"))
	}
}
