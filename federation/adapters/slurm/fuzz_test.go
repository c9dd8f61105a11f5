package slurm

import (
	"testing"

	"gridgate/federation/adapters/internal/batch"
	"gridgate/federation/adapters/internal/batchtest"
)

func FuzzOutput(f *testing.F) {
	batchtest.FuzzOutput(f, func() batch.Scheduler { return &scheduler{} },
		"ClusterName = c\n"+batchtest.Next+"n1|main*|up|mixed|1/3/0/4|2000|1-00:00:00|gpu:2|1\n",
		"n1|main*|up|idle|0/4/0/4|2000|infinite|(null)|2\n",
		"ReservationName=r Nodes=n[1-99999999999]\n",
		"ClusterName = c\n"+batchtest.Next+"n1|main*|up|idle|0/4/0/-4|2000|infinite|(null)|1\n",
		"7|CANCELLED by 0|2|ggtoken\n",
		"ReservationName=r StartTime=1900000000 EndTime=1900000600 Nodes=n[01-03,7],r[1-2]g[1-2] NodeName=n01 CoreIDs=0-1 TRES=cpu=2 State=ACTIVE\n",
	)
}
