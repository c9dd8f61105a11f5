package slurm_test

import (
	"testing"
	"time"

	"gridgate/federation"
	"gridgate/federation/adapters/adaptertest"
	"gridgate/federation/adapters/internal/batchtest"
	"gridgate/federation/adapters/slurm"
	"gridgate/federation/job"
	"gridgate/federation/reservation"
	testbed "gridgate/internal/testbed/slurm"
	"gridgate/internal/testenv"
)

func (c cluster) reservations() string { return c.Run("scontrol", "show", "reservation") }

func reservations(t *testing.T) {
	c := cluster{testbed.Start(t)}
	adaptertest.RunReserver(t, adaptertest.ReserverHarness{Open: c.open, List: c.reservations, OpenDeaf: func(t *testing.T) federation.Backend {
		return slurm.New("main", c.wrapping(t, map[string]string{"scontrol": `[ "$1" = show ] && { real "$@"; exit; }; ` + batchtest.Deaf}))
	}})

	start := time.Now().Add(48 * time.Hour).UTC().Truncate(time.Hour)
	hold := federation.Hold{Token: "part", Change: "try", Account: testenv.Account()}
	hold.To = reservation.Span{Window: reservation.Window{Start: start, End: start.Add(time.Hour)}, Amount: 4}
	rewritten := func(from, to string) string {
		return `for word; do shift; case $word in ` + from + `) word=` + to + `;; esac; set -- "$@" "$word"; done; real "$@"`
	}
	for words, fault := range map[string]struct {
		scontrol string
		code     job.Code
	}{
		"granted 3 slots from":          {rewritten("CoreCnt=*", "CoreCnt=3"), reservation.NoRoom},
		":59:00Z, which is less":        {rewritten("EndTime=*", "Duration=59"), reservation.NoRoom},
		"nodes that the backend's":      {rewritten("PartitionName=*", "Nodes=n1"), job.Refused},
		"must be a Slurm operator":      {`exec setpriv --reuid=` + testenv.Account() + ` scontrol "$@"`, job.Refused},
		"does not list the reservation": {`[ "$1" = create ] || real "$@"`, job.Refused},
	} {
		backend := slurm.New("short", c.wrapping(t, map[string]string{"scontrol": fault.scontrol}))
		_, err := backend.(federation.Reserver).Prepare(t.Context(), &hold)
		testenv.WantError(t, err, words)
		testenv.WantEqual(t, job.AsError(err).Code, fault.code)
		testenv.WantEqual(t, c.reservations(), "No reservations in the system\n")
		testenv.Check(t, backend.Close())
	}
}
