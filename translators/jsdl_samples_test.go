package translators_test

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"gridgate/internal/testenv"
	"gridgate/translators"
)

// refusedSamples gives the element that each refusal must name.
var refusedSamples = map[string]string{
	"gridsam-invalid.jsdl":                  "JobDefinition",
	"gridway-HPCProfileExample.jsdl":        "jsdl-hpcpa:HPCProfileApplication",
	"gridway-POSIXProfileExample.jsdl":      "IndividualCPUSpeed",
	"unicore-date_with_inlinedata.jsdl":     "InlineData",
	"unicore-empty.jsdl":                    "JobDescription",
	"unicore-jsdl_sample_with_hpc_ext.jsdl": "StagingSchedule",
}

func TestOtherProjectsJSDL(t *testing.T) {
	folder := testenv.Shared(t, "data/jsdl")
	table := strings.TrimSpace(string(testenv.Must(os.ReadFile(filepath.Join(folder, "expected.tsv")))))
	for _, row := range strings.Split(table, "\n")[1:] {
		columns := strings.Split(row, "\t")
		t.Run(columns[0], func(t *testing.T) {
			read, err := translators.Read(testenv.Must(os.ReadFile(filepath.Join(folder, columns[0]))), translators.RSLOptions{})
			if element, refused := refusedSamples[columns[0]]; refused {
				if err == nil || !strings.Contains(err.Error(), element) {
					t.Errorf("got %v, want a refusal of %s", err, element)
				}
				return
			}
			if err != nil {
				t.Fatal(err)
			}
			spec := read.Specs[0]
			got := []string{spec.Executable, strconv.Itoa(len(spec.Arguments)), strconv.Itoa(len(spec.StageIn) + len(spec.StageOut))}
			if spec.Executable == "" {
				got[0] = "-"
			}
			if diff := cmp.Diff(columns[3:6], got); diff != "" {
				t.Error(diff)
			}
			root, _ := translators.ToJSDL(&spec)
			again, err := translators.FromJSDL(root)
			if diff := cmp.Diff(spec, again); err != nil || diff != "" {
				t.Errorf("the round trip gave %v\n%s", err, diff)
			}
		})
	}
}
