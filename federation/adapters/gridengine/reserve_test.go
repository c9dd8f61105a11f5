package gridengine_test

import (
	"testing"

	"gridgate/federation"
	"gridgate/federation/adapters/adaptertest"
	"gridgate/federation/adapters/gridengine"
	"gridgate/federation/adapters/internal/batchtest"
	testbed "gridgate/internal/testbed/gridengine"
)

func reservations(t *testing.T) {
	c := cell{testbed.Start(t)}
	adaptertest.RunReserver(t, adaptertest.ReserverHarness{
		Open: c.open, List: func() string { return c.Run("qrstat", "-u", "*", "-xml") },
		OpenDeaf: func(t *testing.T) federation.Backend {
			options := c.options()
			options.ToolsDir = batchtest.Wrap(t, c.BinDir, []string{"qconf", "qhost", "qstat", "qrstat"}, map[string]string{"qrsub": batchtest.Deaf, "qrdel": batchtest.Deaf})
			return gridengine.New(gridengine.Cell{Queue: "all.q"}, options)
		},
	})
}
