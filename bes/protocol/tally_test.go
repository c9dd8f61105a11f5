package protocol_test

import (
	"testing"

	"gridgate/bes/protocol"
	"gridgate/federation/job"
	"gridgate/internal/testenv"
)

func TestAStatusCarriesTheVOTheCostAndTheTally(t *testing.T) {
	tally := &job.Tally{Total: 15, Waiting: 1, Running: 2, Succeeded: 3, Failed: 4, Cancelled: 5, Cost: 1_500_001}
	want, status := job.Summary{State: job.Running, VO: "testvo", Cost: tally.Cost, Sweep: tally}, protocol.Factory.New("ActivityStatus")
	protocol.WriteStatus(status, want)
	testenv.WantEqual(t, testenv.Must(protocol.ReadStatus(status)), want)
}
