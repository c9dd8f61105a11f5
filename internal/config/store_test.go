package config_test

import (
	"fmt"
	"strings"
	"testing"

	"gridgate/internal/config"
	"gridgate/internal/testenv"
)

func TestRedisSettings(t *testing.T) {
	for text, want := range map[string]config.RedisURL{
		`url: "redis://db"`:                                                 {Address: "db:6379"},
		`url: "rediss://me:a%2Fb@[::1]:7000/2"`:                             {TLS: true, Address: "[::1]:7000", Username: "me", Password: "a/b", Database: 2},
		`url: "redis://me@/1", sentinel: {master: m, addresses: "s:26379"}`: {Username: "me", Database: 1},
	} {
		c, _, err := load(t, least+"store: {type: redis, "+text+"}\n")
		testenv.Check(t, err)
		testenv.WantEqual(t, testenv.Must(c.Store.ParseURL()), want)
	}
	c, dir, err := load(t, least+"store: {type: redis, url: 'rediss://db', password_file: p, tls: {ca: ca.pem}}\n")
	testenv.Check(t, err)
	testenv.WantEqual(t, []string{c.Store.PasswordFile, c.Store.TLS.CA}, []string{dir + "/p", dir + "/ca.pem"})
}

func TestStoreFaultsShowNoPassword(t *testing.T) {
	for text, words := range map[string]string{
		`{url: "redis://:sesame@db"}`:                                "store.type: must be redis",
		`{type: redis}`:                                              "store.url: must be redis://",
		`{type: redis, url: "redis://:sesame/x@db"}`:                 "store.url: must be redis://",
		`{type: redis, url: "redis://db?password=sesame"}`:           "store.url: must be redis://",
		`{type: redis, url: "redis://db/sesame"}`:                    "number of a database",
		`{type: redis, url: "redis://:sesame@db:70000"}`:             "at most 65535",
		`{type: redis, url: "redis://:sesame@"}`:                     "must name a host",
		`{type: redis, url: "redis://:sesame@db", password_file: p}`: "keep one",
		`{type: redis, url: "redis://db", tls: {ca: c}}`:             "starts with rediss://",
		`{type: redis, url: "rediss://db", tls: {cert: c}}`:          "both cert and key",
		`{type: redis, url: "redis://db", sentinel: {master: m}}`:    "must name no host",
		`{type: redis, url: "redis://", sentinel: {addresses: [s]}}`: "a host with a port",
		`{type: redis, url: "redis://db", min_replicas: -1}`:         "at least 0",
		`{type: redis, url: "redis://db", timeout: 1ms}`:             "at least 100ms",
	} {
		_, _, err := load(t, least+"store: "+text+"\n")
		if testenv.WantError(t, err, words); strings.Contains(fmt.Sprint(err), "sesame") {
			t.Errorf("the error shows the password: %v", err)
		}
	}
}
