package config_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"gridgate/internal/config"
	"gridgate/internal/testenv"
)

// FuzzLoad covers sizes, lengths of time and networks too.
func FuzzLoad(f *testing.F) {
	f.Add(`version: 1
hostname: localhost
listen: {https: "127.0.0.1:8443", gram: ["127.0.0.1:2119"], gram_user_ports: 20000-20009, proxies: [10.0.0.0/8]}
tls: {cert: c.pem, key: k.pem, ca_dir: ca}
identity:
  pools: {vo: [vo001..vo005]}
  rules: [{dn: "/CN=a*", account: alice}, {fqan: "/vo/*", pool: vo}]
limits: {body_bytes: 1.5MiB, handshake: 1m30s, keep_finished: 7 days}
broker: {rank: "slots * 2"}
backends:
  - &first {name: here, type: fork, slots: 10, env: {A: b}}
  - {name: there, type: bes, url: "https://example.org/bes", credential: p}
`)
	file := filepath.Join(f.TempDir(), "gridgate.yaml")
	f.Fuzz(func(t *testing.T, text string) {
		testenv.Check(t, os.WriteFile(file, []byte(text), 0o600))
		loaded, err := config.Load(file)
		if err != nil {
			if !strings.HasPrefix(err.Error(), file) {
				t.Fatalf("the fault does not name the file: %v", err)
			}
			return
		}
		testenv.Check(t, loaded.Save(file))
		again, err := config.Load(file)
		testenv.Check(t, err)
		testenv.WantEqual(t, again.Limits, loaded.Limits)
	})
}
