package slurm_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"gridgate/federation"
	"gridgate/federation/adapters/internal/batchtest"
	"gridgate/federation/adapters/slurm"
	"gridgate/federation/job"
	"gridgate/internal/fedtest"
	"gridgate/internal/testenv"
)

func offersFor(t *testing.T, s *fedtest.Site, spec job.Spec) ([]job.Offer, error) {
	spec.Executable = "true"
	return s.Offers(t.Context(), s.Alice, federation.Inquiry{Spec: spec})
}

// offers has another user keep the GPUs, of which the gateway's own estimate knows nothing. The cluster must be its own.
func (c cluster) offers(t *testing.T) {
	s := batchtest.Start(t, c.open(t))
	gate := testenv.NewGate(t, s.Shared, "gpus")
	other := strings.TrimSpace(c.Run("sbatch", "--parsable", "--gpus=2", "--time=90", "--output=/dev/null", "--wrap="+gate.Wait()))
	gate.Reached()
	minutesToStart := func(s *fedtest.Site, spec job.Spec) int {
		offer := testenv.Must(offersFor(t, s, spec))[0]
		minutes := int(time.Until(offer.Start).Round(10 * time.Minute).Minutes())
		testenv.WantEqual(t, offer.Now, minutes == 0)
		return minutes
	}
	testenv.WantEqual(t, minutesToStart(s, job.Spec{}), 0)
	testenv.WantEqual(t, minutesToStart(s, job.Spec{GPUs: 1}), 90)
	_, err := offersFor(t, s, job.Spec{Slots: 6})
	testenv.WantError(t, err, "node configuration is not available")
	testenv.WantEqual(t, c.Run("squeue", "-h", "-o", "%i"), other+"\n")

	options := c.options()
	options.ToolsDir = testenv.OpenDir(t, s.Dir, "tools")
	for _, name := range []string{"squeue", "sinfo", "scontrol"} {
		testenv.Check(t, os.Symlink(testenv.Program(t, name, "slurm-client"), filepath.Join(options.ToolsDir, name)))
	}
	sbatch := "#!/bin/sh\necho 'allocation failure: Socket timed out on send/recv operation' >&2; exit 1\n"
	testenv.Check(t, os.WriteFile(filepath.Join(options.ToolsDir, "sbatch"), []byte(sbatch), 0o755))
	testenv.WantEqual(t, minutesToStart(batchtest.Start(t, slurm.New("main", options)), job.Spec{GPUs: 1}), 0)

	gate.Open()
	eventually(t, "the other job's end", func() bool { return c.Run("squeue", "-h") == "" })
}
