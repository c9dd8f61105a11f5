// Package haproxy runs Debian's haproxy on loopback for a test, as a TCP balancer.
package haproxy

import (
	"cmp"
	"encoding/csv"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"gridgate/internal/testenv"
)

// The words that make haproxy send each version of the PROXY protocol.
const (
	V1 = "send-proxy"
	V2 = "send-proxy-v2"
	// Plain sends none.
	Plain = "no-send-proxy"
)

// A dead server is passed over at once, and known to be dead within a quarter of a second.
const preamble = `global
  nbthread 1
  maxconn 4000
  stats socket %s
defaults
  mode tcp
  balance roundrobin
  retries 3
  option redispatch 1
  timeout connect 1s
  timeout check 2s
  timeout client 5m
  timeout server 5m
  default-server inter 100ms fall 2 rise 1 on-marked-down shutdown-sessions
`

// Frontend is a port of 127.0.0.1 whose connections go to each server in turn.
type Frontend struct {
	Port    int
	Servers []Server
	// Protocol is V1, Plain, or by default V2.
	Protocol string
}

// Server is one replica's listener.
type Server struct {
	// Address is host:port.
	Address string
	// Ops is the host:port whose /readyz is asked. Without one, the check only connects to Address.
	Ops string
}

// Balancer is a running haproxy.
type Balancer struct {
	t      testing.TB
	socket string
}

// Start runs a balancer until the test ends. It returns once that listens, whether or not a server is up.
func Start(t testing.TB, frontends ...Frontend) *Balancer {
	t.Helper()
	program, dir := testenv.Program(t, "haproxy", "haproxy"), testenv.Dir(t)
	b, file := &Balancer{t, filepath.Join(dir, "stats")}, filepath.Join(dir, "haproxy.cfg")
	config := fmt.Sprintf(preamble, b.socket)
	for _, frontend := range frontends {
		config += frontend.section()
	}
	testenv.Check(t, os.WriteFile(file, []byte(config), 0o600))
	var said strings.Builder
	daemon := exec.Command(program, "-db", "-f", file)
	daemon.Stderr, daemon.SysProcAttr = &said, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	testenv.Check(t, daemon.Start())
	t.Cleanup(func() {
		_ = daemon.Process.Kill() // it may have ended
		_ = daemon.Wait()
		if text := said.String(); t.Failed() {
			t.Logf("the end of haproxy's log:\n%s", text[max(len(text)-4<<10, 0):])
		}
	})
	b.await("its start", func([]map[string]string) bool { return true })
	return b
}

func (f Frontend) section() string {
	text := fmt.Sprintf("listen port%d\n  bind 127.0.0.1:%[1]d\n", f.Port)
	if slices.ContainsFunc(f.Servers, func(s Server) bool { return s.Ops != "" }) {
		text += "  option httpchk GET /readyz\n"
	}
	for i, server := range f.Servers {
		text += fmt.Sprintf("  server s%d %s %s check", i, server.Address, cmp.Or(f.Protocol, V2))
		if host, port, err := net.SplitHostPort(server.Ops); err == nil {
			text += fmt.Sprintf(" addr %s port %s", host, port)
		}
		text += "\n"
	}
	return text
}

// AwaitUp waits until, over all frontends, exactly that many servers are in use and have passed their last check.
func (b *Balancer) AwaitUp(servers int) {
	b.t.Helper()
	b.await(fmt.Sprint(servers, " servers to be up"), func(rows []map[string]string) bool {
		passed, inUse := 0, 0
		for _, row := range rows {
			if strings.HasPrefix(row["status"], "UP") {
				inUse++
			}
			if strings.HasSuffix(row["check_status"], "OK") {
				passed++
			}
		}
		return passed == servers && inUse == servers
	})
}

// await polls, since haproxy announces nothing.
func (b *Balancer) await(what string, met func(servers []map[string]string) bool) {
	b.t.Helper()
	ticks := time.Tick(10 * time.Millisecond)
	for deadline := time.Now().Add(testenv.Patience); ; <-ticks {
		rows, err := b.servers()
		if err == nil && met(rows) {
			return
		}
		if time.Now().After(deadline) {
			b.t.Fatalf("haproxy: waited in vain for %s (%v)", what, err)
		}
	}
}

// servers has each server's statistics, by column.
func (b *Balancer) servers() (rows []map[string]string, err error) {
	conn, err := net.Dial("unix", b.socket)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	if _, err := io.WriteString(conn, "show stat -1 4 -1\n"); err != nil {
		return nil, err
	}
	table, err := csv.NewReader(conn).ReadAll()
	for _, line := range table[min(1, len(table)):] {
		row := map[string]string{}
		for i, column := range table[0] {
			row[column] = line[i]
		}
		rows = append(rows, row)
	}
	return rows, err
}
