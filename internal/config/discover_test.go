package config_test

import (
	"strings"
	"testing"

	"gridgate/internal/config"
	"gridgate/internal/testenv"
)

func TestDiscoveredSitesBecomeBackends(t *testing.T) {
	c, dir, err := load(t, least+`  - {name: own, type: gram, url: known.example.org, credential: p, slots: 1}
discover: {name: egi, url: "ldap://bdii.example.org", template: {credential: p, publish: true}}`)
	testenv.Check(t, err)
	long := strings.Repeat("x", 60)
	whole := c.With(map[string][]config.Site{"egi": {
		{Address: "ce.example.org:2119", Service: "jobmanager-pbs", Queue: "long"}, {Address: "known.example.org:2119", Service: "jobmanager-pbs"},
		{Address: long + ".a:2119", Service: "jobmanager"}, {Address: long + ".b:2119", Service: "jobmanager"},
	}})
	testenv.WantEqual(t, []int{len(c.Backends), len(whole.Backends), len(whole.Backends[5].Name)}, []int{2, 6, 63})
	b := whole.Backends[2]
	testenv.WantEqual(t, []string{b.Name, b.URL, b.Queue, b.InfoURL, b.Credential, b.GASSListen},
		[]string{"egi-ce.example.org-pbs", "ce.example.org:2119/jobmanager-pbs", "long", "ldap://bdii.example.org", dir + "/p", "127.0.0.1:2121"})
	testenv.WantEqual(t, []bool{b.Publish, b.Gone, whole.Backends[3].Gone}, []bool{true, false, true})
}

func TestFaultsInDiscoveryAndInfoURLs(t *testing.T) {
	const entry = `discover: {name: egi, url: "ldap://b", `
	for text, words := range map[string]string{
		entry + `template: {}}`:                                                   "discover[0].template: set credential",
		entry + `template: {credential: p, queue: q}}`:                            "template.queue: this comes from the BDII",
		entry + `template: {credential: p, username: u}}`:                         "does not take this key",
		entry + `template: {credential: p}, filter: "a=b("}`:                      "not an LDAP filter",
		`discover: {name: here, url: "ldap://b", template: {credential: p}}`:      "already named",
		`discover: {name: egi, url: "b:2170", template: {credential: p}}`:         "discover[0].url: must be ldap://",
		`  - {name: g, type: gram, url: g, credential: p}`:                        "set slots, or info_url",
		`  - {name: g, type: gram, url: g, credential: p, info_url: "ftp://g"}`:   "info_url: must be ldap://",
		`  - {name: g, type: gram, url: g, credential: p, info_url: "https://g"}`: "",
	} {
		_, _, err := load(t, least+text)
		testenv.WantError(t, err, words)
	}
}
