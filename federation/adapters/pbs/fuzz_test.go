package pbs

import (
	"testing"

	"gridgate/federation/adapters/internal/batch"
	"gridgate/federation/adapters/internal/batchtest"
)

func FuzzOutput(f *testing.F) {
	batchtest.FuzzOutput(f, func() batch.Scheduler { return scheduler{} },
		"Server: s\n    default_queue = q\n"+batchtest.Next+"Queue: q\n    enabled = True\n    resources_max.walltime = 01:00:00\n    resources_max.mem = 2gb\n"+
			batchtest.Next+"n1\n    state = free\n    resources_available.ncpus = 4\n    resources_assigned.ncpus = 1\n",
		"Job Id: 7.s\n    Job_Name = gg\n    job_state = F\n    Exit_status = 271\n    Resource_List.ncpus = 2\n",
		"Resv ID: R1.s\n    Reserve_Name = r\n    reserve_start = 1900000000\n    reserve_end = 1900000600\n",
	)
}
