package data_test

import (
	"os"
	"strings"
	"testing"

	"gridgate/federation/job"
	"gridgate/internal/config"
	"gridgate/internal/e2e/rig"
	"gridgate/internal/fedtest"
	"gridgate/internal/testbed/redis"
	"gridgate/internal/testenv"
)

const password = "sesame"

func TestAGatewayReachesRedisWithFilesThatOnlyRootCanRead(t *testing.T) {
	t.Parallel()
	server := redis.Start(t, redis.Options{TLS: true, Password: password})
	g := rig.Start(t, rig.OnRedis(server), func(c *config.Config) {
		c.Store.PasswordFile, c.Store.TLS = server.PasswordFile, config.StoreTLS{CA: server.CAFile, Cert: server.CertFile, Key: server.KeyFile}
		if os.Geteuid() == 0 {
			c.User = "daemon"
		}
	})
	server.Restart()
	g.Until("the new connection", func() bool { return strings.Contains(g.Log(), "connected to the store again") })
	g.Await(g.Submit(fedtest.Shell("true")), job.Finished)

	want(t, g.Run(nil, rig.Gridgate, "check", "-c", g.ConfigFile), 0, " at "+server.Address)
	want(t, g.Run(nil, rig.Gridgate, "serve", "-c", g.ConfigFile), 1, "another gridgate is using it")
	testenv.Check(t, server.Do("config", "set", "appendfsync", "everysec").Err())
	testenv.Check(t, os.Chmod(server.PasswordFile, 0o644))
	want(t, g.Run(nil, rig.Gridgate, "check", "-c", g.ConfigFile), 1, "appendfsync everysec", "chmod o-r "+server.PasswordFile)
	testenv.WantEqual(t, strings.Contains(g.Log(), password), false)
}

func TestAWrongPasswordIsNamedAndNotShown(t *testing.T) {
	t.Parallel()
	server := redis.Start(t, redis.Options{Password: password})
	g := rig.New(t, rig.OnRedis(server), func(c *config.Config) { c.Store.URL = "redis://:not-" + password + "@" + server.Address })
	for _, args := range [][]string{{"check"}, {"serve"}, {"admin", "backup", "file"}} {
		got := g.Run(nil, rig.Gridgate, append(args, "-c", g.ConfigFile)...)
		want(t, got, 1, "Redis at "+server.Address+": WRONGPASS")
		testenv.WantEqual(t, strings.Contains(got.Stdout+got.Stderr, password), false)
	}
}
