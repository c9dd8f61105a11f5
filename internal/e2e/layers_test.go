// Package e2e_test holds the rules of the repository. The folders below it test whole gateways.
package e2e_test

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"gridgate/internal/testenv"
)

// layers lists folders from the bottom up, as docs/architecture.md does. A folder covers those below it
// that are not listed themselves.
var layers = [][]string{
	{"federation/job", "federation/reservation", "soap", "certs", "jsdl", "gram/rsl", "gram/jdd", "arc/adl", "internal/checksum", "internal/duration", "internal/xmlpath", "internal/wsdl", "internal/codec", "internal/crashpoint", "internal/secret", "internal/spool", "internal/outbound", "internal/overload", "internal/pki", "internal/testenv", "internal/sshconn", "internal/gridftp", "internal/myproxy", "internal/testbed"},
	{"translators", "internal/api/protocol", "drmaa", "internal/load", "internal/broker", "internal/guard", "internal/usage", "internal/history", "internal/audit", "arc/client", "bes/client", "bes/internal", "bes/protocol", "gram/client", "gram/protocol", "internal/store", "internal/runas"},
	{"federation"},
	{"internal/staging", "internal/files", "internal/wsrfhost", "internal/brokerhttp", "internal/httpjson", "internal/reservationws", "internal/info", "internal/metrics"},
	{"federation/adapters", "bes", "gram", "gram/ws", "arc", "internal/api", "internal/fedtest"},
	{"internal/config", "internal/server", "internal/admin", "internal/console", "internal/setup", "internal/cli", "internal/e2e", "cmd"},
}

// apart lists what a folder may not import, although the layers would allow it.
var apart = map[string][]string{
	"federation": {"soap", "jsdl", "gram/rsl", "translators", "bes/client", "bes/protocol", "gram/client", "gram/protocol"},
	"jsdl":       {"federation/job", "federation/reservation"},
	"gram/rsl":   {"federation/job", "federation/reservation"},
	"bes":        {"gram", "federation/adapters"},
	"arc/adl":    {"federation/job", "federation/reservation"},
	"arc":        {"bes", "gram", "gram/ws", "federation/adapters"},
	"gram/jdd":   {"federation/job", "federation/reservation"},
	"gram/ws":    {"bes", "gram", "federation/adapters"},
	"gram":       {"bes", "federation/adapters"},
}

func placeOf(t *testing.T, pkg string) (folder string, layer int) {
	t.Helper()
	for folder = pkg; ; folder = folder[:strings.LastIndex(folder, "/")] {
		if layer := slices.IndexFunc(layers, func(folders []string) bool { return slices.Contains(folders, folder) }); layer >= 0 {
			return folder, layer
		}
		if !strings.Contains(folder, "/") {
			t.Fatalf("%s is in no layer", pkg)
		}
	}
}

func TestAPackageImportsOnlyFromItsLayerAndBelow(t *testing.T) {
	list := exec.Command("go", "list", "-f", `{{.ImportPath}} {{join .Imports " "}}`, "./...")
	list.Dir = testenv.Root(t)
	for line := range strings.Lines(string(testenv.Must(list.Output()))) {
		paths := strings.Fields(line)
		pkg := strings.TrimPrefix(paths[0], "gridgate/")
		folder, layer := placeOf(t, pkg)
		for _, path := range paths[1:] {
			imported, ours := strings.CutPrefix(path, "gridgate/")
			if !ours {
				continue
			}
			if other, otherLayer := placeOf(t, imported); otherLayer > layer || slices.Contains(apart[folder], other) {
				t.Errorf("%s may not import %s", pkg, imported)
			}
		}
	}
}
