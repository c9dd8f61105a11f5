package htcondor

import (
	"testing"

	"gridgate/federation/adapters/internal/batch"
	"gridgate/federation/adapters/internal/batchtest"
)

func FuzzOutput(f *testing.F) {
	batchtest.FuzzOutput(f, func() batch.Scheduler { return scheduler{} },
		"pool\n"+batchtest.Next+`[{"Name": "slot1@a", "SlotType": "Partitionable", "State": "Unclaimed", "Cpus": 1, "TotalSlotCpus": 4, "TotalSlotMemory": 2048}]`,
		`[{"ClusterId": 7, "ProcId": 0, "JobStatus": 5, "HoldReasonCode": 34, "HoldReason": "memory", "JobBatchName": "gg", "RequestCpus": 2}]`,
	)
}
