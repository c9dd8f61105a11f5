package gram_test

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"gridgate/federation/job"
	"gridgate/internal/broker/policy"
	"gridgate/internal/config"
	"gridgate/internal/e2e/rig"
	"gridgate/internal/testenv"
)

func TestTheRayTracerGivesOnePictureUnderEachPolicy(t *testing.T) {
	t.Parallel()
	testenv.Program(t, "globus-job-run", "globus-gram-client-tools")
	python, tracer := testenv.Python(t, "math", "python3"), filepath.Join(testenv.Root(t), "docs/examples/raytrace.py")
	g := rig.Start(t, func(c *config.Config) {
		east, west := &c.Backends[0], &c.Backends[1]
		east.Price, east.Priority, west.Price, west.Speed = job.Unit/20, 1, job.Unit, new(100.0)
	})
	want := g.Run(nil, python, tracer, "--here").Stdout
	if shades := slices.Compact(slices.Sorted(strings.FieldsSeq(want))); len(shades) < 100 {
		t.Fatalf("the picture has %d shades", len(shades))
	}
	// The others' choices depend on the run times that are measured.
	placings := map[string]string{policy.MostFree: "west", policy.RoundRobin: "east west", policy.Rank: "east"}
	for i, name := range policy.Names() {
		g.Reload(func(c *config.Config) { c.Broker.Policy = name })
		if got := g.Run(g.Alice, python, tracer, g.Gatekeeper); got.Stdout != want {
			t.Errorf("under %s the picture differs: %s", name, got.Stderr)
		}
		var used []string
		for _, worker := range g.Jobs()[5*i : 5*i+5] {
			used = append(used, worker.Backend)
		}
		if placing, fixed := placings[name]; fixed {
			testenv.WantEqual(t, strings.Join(slices.Compact(slices.Sorted(slices.Values(used))), " "), placing)
		}
	}
}
