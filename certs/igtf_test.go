package certs_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"gridgate/certs"
	"gridgate/internal/testenv"
)

func TestTheIGTFBundleLoads(t *testing.T) {
	const bundle = "/usr/share/igtf-policy/classic"
	authorities, _ := filepath.Glob(bundle + "/*.0") // the pattern is sound
	if len(authorities) == 0 {
		testenv.Missing(t, "the IGTF bundle", "igtf-policy-classic")
	}
	for _, problem := range testenv.Must(certs.OpenTrust(bundle, nil)).Problems() {
		if !strings.Contains(problem.Error(), "expired") { // as some CAs of any release do in time
			t.Error(problem)
		}
	}
	for _, file := range authorities {
		if _, err := certs.ParseChain(testenv.Must(os.ReadFile(file))); err != nil {
			t.Error(file, err)
		}
	}
}
