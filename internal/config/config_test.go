package config_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"gridgate/internal/config"
	"gridgate/internal/testenv"
)

const least = `version: 1
listen: {https: "127.0.0.1:8443"}
tls: {cert: c.pem, key: /etc/k.pem, ca_dir: certificates}
identity: {gridmap: grid-mapfile}
backends:
  - {name: here, type: fork}
`

func load(t *testing.T, text string) (c *config.Config, dir string, err error) {
	t.Helper()
	dir = t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "g.yaml"), []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	c, err = config.Load(filepath.Join(dir, "g.yaml"))
	return c, dir, err
}

func TestDefaultsAndRelativePaths(t *testing.T) {
	c, dir, err := load(t, least)
	if err != nil {
		t.Fatal(err)
	}
	got := []string{c.SessionDir, c.SecretFile, c.TLS.Cert, c.TLS.Key, c.Staging.LocalRoots[0], c.Name}
	want := []string{dir + "/data/sessions", dir + "/data/secret", dir + "/c.pem", "/etc/k.pem", "/tmp", testenv.Must(os.Hostname())}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
	if c.Limits.BodyBytes != 16<<20 || time.Duration(c.Limits.KeepFinished) != 7*24*time.Hour {
		t.Errorf("limits = %+v", c.Limits)
	}
}

func TestValuesAsPeopleWriteThem(t *testing.T) {
	c, _, err := load(t, "\ufeff---\r\n"+least+`  - &big {name: big, type: fork, slots: "010", env: {N: 1.50, B: yes, E: }, mpi_launcher: mpirun -np 2}
  - {<<: *big, name: copy}
allow_same_account: Yes
staging: {local_roots: []}
outbound: {allow: 10.1.0.0/16, deny: [10.1.2.3]}
limits: {body_bytes: 1.5 MB, staged_bytes: 2GiB, min_free_disk: 0, jobs: 1_000, keep_finished: 1 day 12h, upload_wait: 90 minutes}
log:
`)
	if err != nil {
		t.Fatal(err)
	}
	last, l := c.Backends[2], c.Limits
	got := fmt.Sprintln(last.Name, *last.Slots, last.Env, len(last.MPILauncher), c.AllowSameAccount, c.Staging.LocalRoots, c.Outbound,
		l.BodyBytes, l.StagedBytes, l.MinFreeDisk, l.Jobs, time.Duration(l.KeepFinished), time.Duration(l.UploadWait), c.Log.Level)
	if want := "copy 10 map[B:yes E: N:1.50] 3 true [] {[10.1.0.0/16] [10.1.2.3/32]} 1500000 2147483648 0 1000 36h0m0s 1h30m0s info\n"; got != want {
		t.Errorf("got  %swant %s", got, want)
	}
}

func TestBrokerKeysSurviveSaving(t *testing.T) {
	c, dir, err := load(t, least+"  - {name: b, type: fork, price: 0.05, speed: 1.5, labels: {ssd: true}}\nbroker: {weights: {vo: 0}}\n")
	testenv.Check(t, err)
	testenv.Check(t, c.Save(filepath.Join(dir, "saved.yaml")))
	c = testenv.Must(config.Load(filepath.Join(dir, "saved.yaml")))
	b := c.Backends[1]
	testenv.WantEqual(t, fmt.Sprint(int64(b.Price), *b.Speed, b.Labels, c.Broker.Weights), "50000 1.5 map[ssd:true] {1 1 0 1}")
}

func TestFaultsNameTheLineAndTheKey(t *testing.T) {
	for added, want := range map[string]string{
		"  - {name: b, type: fork, slot: 2}":       `line 7: backends[1].slot: unknown key; the nearest known one is "slots"`,
		"hostnmae: x":                              `line 7: hostnmae: unknown key; the nearest known one is "hostname"`,
		"version: 1":                               "line 7: version: this key is already set on line 1",
		"  - {name: here, type: fork}":             `line 7: backends[1].name: another backend is already named "here"`,
		"  - {name: default, type: fork}":          "the queue that means any backend",
		"  - {name: 'a,b', type: fork}":            "must start with a letter or digit",
		"  - {name: b, type: spoon}":               `backends[1].type: "spoon" is not one of: `,
		"  - {name: b, type: fork, slots: 0}":      "backends[1].slots: must be at least 1",
		"  - {name: b, type: fork, slots: 2.5}":    `"2.5" is not a whole number`,
		"  - {name: b, type: fork, env: [A]}":      "expected keys with values, and found a list",
		"limits: {handshake: 30}":                  `limits.handshake: "30" is not a time with its unit`,
		"limits: {body_bytes: '1,5MB'}":            `"1,5MB" is not a size`,
		"broker: {policy: luck}":                   `broker.policy: "luck" is not one of`,
		"broker: {rank: 'sped * 2'}":               "line 7: broker.rank: is wrong at column 1: unknown name sped",
		"broker: {dispatch_rate: '1,5'}":           `"1,5" is not a number`,
		"broker: {weights: {vo: NaN}}":             "broker.weights.vo: must be from 0",
		"  - {name: b, type: fork, speed: 0}":      "backends[1].speed: must be from 0.001",
		"  - {name: b, type: fork, price: 5 EUR}":  `"5 EUR" is not an amount`,
		"limits: {jobs: 0}":                        "limits.jobs: must be above zero",
		"outbound: {allow: [10.1.0.0/33]}":         `outbound.allow[0]: "10.1.0.0/33" is not an address`,
		"advertise: {https: 'https://x.org:443/'}": "advertise.https: ",
		"hostname: example.org:8443":               "is not a host's name alone",
		"name: [a]":                                "name: expected one value, and found a list",
		"---\nname: x":                             "a second YAML document",
		"log:\n\tlevel: info":                      "line 8 is indented with a tab",
		"name:\u00a0x\nuser: y":                    "line 7 holds a no-break space",
		"```":                                      "line 7 is a Markdown fence",
	} {
		if _, _, err := load(t, least+added+"\n"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v, want %q", added, err, want)
		}
	}
}

func TestEveryFaultIsReported(t *testing.T) {
	_, dir, err := load(t, `version: 2
listen: {gram: 2119}
identity:
  rules:
    - {dn: "CN=alice", account: alice}
    - {dn: /CN=bob, account: bob, backends: [hree]}
    - {dn: /CN=eve, account: eve, backends: []}
backends: [{name: here, type: fork}]
`)
	want := `: tls.ca_dir: must be set
: tls.cert: must be set
: tls.key: must be set
 line 1: version: this gridgate reads version 1, and the file is for a later one
 line 2: listen.gram[0]: "2119" is not an address with a port, such as 0.0.0.0:8443
 line 5: identity.rules[0]: the dn "CN=alice" is not in slash form, such as /DC=org/DC=example/CN=alice
 line 6: identity.rules[1].backends: there is no backend "hree"; the nearest is "here"
 line 7: identity.rules[2].backends: name at least one, or leave the key out to allow all`
	if diff := cmp.Diff(want, strings.ReplaceAll(fmt.Sprint(err), dir+"/g.yaml", "")); diff != "" {
		t.Error(diff)
	}
}

func TestAliasesCannotLoopOrMultiply(t *testing.T) {
	if _, _, err := load(t, least+"log: &l {<<: *l}\n"); err == nil {
		t.Error("a mapping that merges itself was taken")
	}
}
