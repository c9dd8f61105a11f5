package gridengine_test

import (
	"testing"
	"time"

	"gridgate/federation"
	"gridgate/federation/adapters/adaptertest"
	"gridgate/federation/adapters/gridengine"
	"gridgate/federation/adapters/internal/batchtest"
	"gridgate/federation/reservation"
	testbed "gridgate/internal/testbed/gridengine"
	"gridgate/internal/testenv"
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

	// The gateway's account needs no more than the refusal says.
	options, account := c.options(), testenv.Account()
	asAccount := "exec setpriv --reuid=" + account + " " + c.BinDir + `/${0##*/} "$@"`
	options.ToolsDir = batchtest.Wrap(t, c.BinDir, nil, map[string]string{"qconf": asAccount, "qhost": asAccount, "qrstat": asAccount, "qrsub": asAccount, "qrdel": asAccount})
	backend := gridengine.New(gridengine.Cell{Queue: "all.q"}, options)
	defer backend.Close()
	site, start := backend.(federation.Reserver), time.Now().Truncate(time.Hour).Add(48*time.Hour)
	hold := &federation.Hold{Token: "part", Change: "try", Account: "daemon"}
	hold.To = reservation.Span{Window: reservation.Window{Start: start, End: start.Add(time.Hour)}, Amount: 2}
	_, err := site.Prepare(t.Context(), hold)
	testenv.WantError(t, err, "qconf -au ACCOUNT arusers")
	c.Run("qconf", "-au", account, "arusers")
	testenv.Must(site.Prepare(t.Context(), hold))
	testenv.Check(t, site.Unbook(t.Context(), hold))
	testenv.WantEqual(t, c.Run("qrstat", "-u", "*"), "")
}
