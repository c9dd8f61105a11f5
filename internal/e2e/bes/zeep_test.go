package bes_test

import (
	"encoding/json"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"gridgate/internal/e2e/rig"
	"gridgate/internal/testenv"
)

func TestZeepRunsJobsThroughTheirLife(t *testing.T) {
	t.Parallel()
	python, script := testenv.Python(t, "zeep", "python3-zeep"), testenv.Must(filepath.Abs("testdata/life.py"))
	g := rig.Start(t)
	output := testenv.Must(json.Marshal(strings.Repeat(strings.Join(awkward, "\x00")+"\x00", 2)))
	want := `{"outcome": ["Finished", "3", "west"], "output": ` + string(output) + `, "cpus": 1,
		"terminated": [[true, false], [false, true]], "cancelled": "Cancelled",
		"backends": [["east", 10], ["west", 22]], "total": "32", "faults": ["UnsupportedFeatureFault", "NotAuthorizedFault"]}`
	run := func(t *testing.T, wsdl, port string, credential ...string) {
		args := append([]string{script, wsdl, port, g.URL, g.CA.CertFile, string(testenv.Must(json.Marshal(awkward)))}, credential...)
		result := g.Run(nil, python, args...)
		var seen, wanted map[string]any
		if err := json.Unmarshal([]byte(result.Stdout), &seen); err != nil {
			t.Fatalf("%v: %s", err, result.Stderr)
		}
		if err := json.Unmarshal([]byte(want), &wanted); err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(wanted, seen); diff != "" {
			t.Error(diff)
		}
	}
	t.Run("from the OGF's WSDL", func(t *testing.T) { run(t, testenv.Shared(t, "data/schemas/ogf/bes.wsdl"), "Factory", g.Bob.ProxyFile) })
	t.Run("from our WSDL", func(t *testing.T) { run(t, g.URL+"/bes?wsdl", "Factory", g.Bob.ProxyFile) })
	t.Run("over SOAP 1.2 with a password", func(t *testing.T) { run(t, g.URL+"/bes?wsdl", "Factory12", rig.Username, rig.Password) })
}
