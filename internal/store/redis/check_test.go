package redis

import (
	"crypto/tls"
	"errors"
	"fmt"
	"strings"
	"testing"

	testbed "gridgate/internal/testbed/redis"
	"gridgate/internal/testenv"
)

func TestCheckNamesSettingsThatLoseJobs(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ settings, fault, warning string }{
		{settings: "maxmemory 1gb\nmaxmemory-policy volatile-lru"},
		{settings: "appendonly no", fault: "appendonly no"},
		{settings: "appendfsync everysec", fault: "appendfsync everysec"},
		{settings: "no-appendfsync-on-rewrite yes", fault: "no-appendfsync-on-rewrite yes"},
		{settings: "maxmemory 1gb\nmaxmemory-policy allkeys-lru", fault: "maxmemory-policy allkeys-lru"},
		{settings: "maxmemory-policy allkeys-random", warning: "once it has a maxmemory"},
		{settings: `rename-command CONFIG ""`, warning: "does not show its settings"},
	} {
		server := testbed.Start(t, testbed.Options{Password: "open sesame", Settings: []string{c.settings}})
		report := Check(t.Context(), optionsOf(server))
		testenv.WantError(t, errors.Join(report.Faults...), c.fault)
		testenv.WantError(t, errors.Join(report.Warnings...), c.warning)
		testenv.WantEqual(t, testenv.Must(server.Do("dbsize").Int()), 0)
	}
}

func TestCheckCountsReplicas(t *testing.T) {
	t.Parallel()
	options := optionsOfSet(testbed.StartSet(t, testbed.Options{Password: "open sesame", DownAfter: DefaultTimeout}))
	for minReplicas, want := range []struct{ fault, warning string }{
		{fault: "a failover loses the latest jobs"}, {}, {warning: "while any one of its servers is down"}, {fault: "has 2 in step"},
	} {
		options.MinReplicas = minReplicas
		report := Check(t.Context(), options)
		testenv.WantError(t, errors.Join(report.Faults...), want.fault)
		testenv.WantError(t, errors.Join(report.Warnings...), want.warning)
	}
	options.Master = "another"
	testenv.WantError(t, errors.Join(Check(t.Context(), options).Faults...), "No such master")
	options.SentinelPassword = "wrong"
	testenv.WantError(t, errors.Join(Check(t.Context(), options).Faults...), "WRONGPASS")
	options.Address, options.Sentinels = options.Sentinels[0], nil
	testenv.WantError(t, errors.Join(Check(t.Context(), options).Faults...), "it is a Sentinel")
}

func TestRefusedConnectionsNameTheirCauseAndNoPassword(t *testing.T) {
	t.Parallel()
	server := testbed.Start(t, testbed.Options{TLS: true, Password: "open sesame"})
	for words, spoil := range map[string]func(*Options){
		"WRONGPASS":         func(o *Options) { o.Password = "shut sesame" },
		"NOAUTH":            func(o *Options) { o.Password = "" },
		"unknown authority": func(o *Options) { o.TLS = &tls.Config{Certificates: o.TLS.Certificates} },
		"out of range":      func(o *Options) { o.Database = 99 },
		"refused":           func(o *Options) { o.Address = fmt.Sprint("127.0.0.1:", testenv.FreePort(t)) },
		"Redis at":          func(o *Options) { o.TLS = &tls.Config{RootCAs: o.TLS.RootCAs} },
	} {
		options := optionsOf(server)
		spoil(&options)
		_, err := Open(t.Context(), options)
		if testenv.WantError(t, err, words); strings.Contains(fmt.Sprint(err), "sesame") {
			t.Errorf("the error shows the password: %v", err)
		}
	}
}

// The rules are those that docs/store.md gives.
func TestAnAccountWithTheLeastRightsWorks(t *testing.T) {
	t.Parallel()
	server := testbed.Start(t, testbed.Options{Settings: []string{"user gridgate on >sesame ~gridgate:* +@all -@dangerous +info +config|get"}})
	options := Options{Address: server.Address, Username: "gridgate", Password: "sesame", Database: 3}
	report := Check(t.Context(), options)
	testenv.Check(t, errors.Join(append(report.Faults, report.Warnings...)...))
	s := mustOpen(t, options)
	testenv.Check(t, s.Commit(t.Context(), create("a")))
	testenv.WantEqual(t, count(t, s), 1)
	for _, err := range s.Snapshot(t.Context()) {
		testenv.Check(t, err)
	}
}
