// Package hosts_test drives whole gateways over hosts that they reach by SSH.
package hosts_test

import (
	"strings"
	"testing"

	"gridgate/federation"
	"gridgate/federation/job"
	"gridgate/internal/config"
	"gridgate/internal/e2e/rig"
	"gridgate/internal/fedtest"
	"gridgate/internal/testbed/sshd"
	"gridgate/internal/testenv"
)

func TestMain(m *testing.M) { rig.Main(m) }

func host(server *sshd.Server, name string, edit func(*config.Backend)) config.Backend {
	b := config.Backend{Name: name, Type: config.SSH}
	b.SSH = &config.Login{Host: server.Address, User: server.User, Key: server.KeyFile, HostKey: server.HostKey, Dir: server.Dir + "/jobs"}
	edit(&b)
	return b
}

func TestAJobOnAPlainHostOutlivesTheGateway(t *testing.T) {
	t.Parallel()
	g := rig.Start(t, rig.Backends(host(sshd.Start(t), "west", func(*config.Backend) {})))
	gate := testenv.NewGate(t, g.Shared(), "gate")
	id := g.Submit(fedtest.Shell("echo before >>result; " + gate.Wait() + "; echo after >>result; exit 3"))
	g.Await(id, job.Running)
	g.Kill()
	gate.Open()
	g.Restart()
	testenv.WantEqual(t, *g.Await(id, job.Finished).ExitCode, 3)
	testenv.WantEqual(t, g.Run(g.Alice, rig.Gridgate, "get", g.URL, string(id), "--file", "result").Stdout, "before\nafter\n")
}

func TestAWrongKeySaysWhatToDo(t *testing.T) {
	t.Parallel()
	server := sshd.Start(t)
	otherFile, otherKey := sshd.NewKey(t)
	g := rig.Start(t, rig.Backends(
		host(server, "west", func(b *config.Backend) { b.SSH.HostKey = otherKey }),
		host(server, "cluster", func(b *config.Backend) { b.Type, b.SSH.Key = config.HTCondor, otherFile }),
		host(server, "bare", func(b *config.Backend) { b.Type, b.ToolsDir = config.PBS, "/no/such/folder" }),
	))
	g.Until("the probes", func() bool {
		for _, b := range g.Site().Backends {
			if b.Health != federation.Down || !strings.Contains(b.Reason, server.Address) {
				return false
			}
		}
		return true
	})
	for _, verb := range [][]string{{"check"}, {"admin", "backends"}} {
		printed := g.Run(nil, rig.Gridgate, append(verb, "-c", g.ConfigFile)...).Stdout
		for _, advice := range []string{"is not the one in host_key", server.HostKey, "add the public key to its authorized_keys", "set tools_dir"} {
			if !strings.Contains(printed, advice) {
				t.Errorf("%s does not say %q:\n%s", verb, advice, printed)
			}
		}
	}
}
