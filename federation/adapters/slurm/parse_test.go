package slurm

import (
	"testing"

	"gridgate/federation"
	"gridgate/federation/adapters/internal/batch"
	"gridgate/federation/job"
	"gridgate/federation/reservation"
	"gridgate/internal/testenv"
)

func TestNodesThatOneHostCannotShow(t *testing.T) {
	cluster := testenv.Must((&scheduler{partition: "a,b"}).clusterOf(parseRows(`Welcome to the cluster
asleep|a*|up|idle~|0/8/0/8|1000|2-00:00:00|gpu:a100:2(S:0),gpu:1|1
silent|a*|up|mixed*|1/7/0/8|1|2-00:00:00|(null)|1
booked|a*|up|reserved|0/8/0/8|1|2-00:00:00|(null)|1
both|b|drain|mixed|3/5/0/8|1|1:00:00|(null)|1
both|a*|up|mixed|3/5/0/8|1|2-00:00:00|(null)|1
other|c|up|idle|0/8/0/8|1|infinite|(null)|1
`)))
	testenv.WantEqual(t, cluster.Nodes, []batch.Node{
		{Name: "asleep", Queues: []string{"a"}, Slots: 8},
		{Name: "booked", Queues: []string{"a"}, Slots: 8, Out: "reserved"},
		{Name: "both", Queues: []string{"b", "a"}, Slots: 8, Used: 3},
		{Name: "silent", Queues: []string{"a"}, Slots: 8, Used: 1, Out: "not responding"},
	})
	site := cluster.Site
	testenv.WantEqual(t, [3]int64{int64(site.GPUs), site.MemoryBytes, int64(site.WallTime)}, [3]int64{3, 1000 << 20, 48 * 3600})
}

func TestHostListsAreSpeltOut(t *testing.T) {
	testenv.WantEqual(t, expand("n[08-10,7],head,r[1-2]g[1,3]"), []string{"n08", "n09", "n10", "n7", "head", "r1g1", "r1g3", "r2g1", "r2g3"})
}

func TestSlotsBecomeWholeCoresWithEnoughMemory(t *testing.T) {
	rows := parseRows("n1|a|up|idle|0/8/0/8|8192|infinite|(null)|2\nn2|b|up|idle|0/8/0/8|512|infinite|(null)|1\n")
	order := &batch.Order{Hold: &federation.Hold{To: reservation.Span{Amount: 5}, MemoryBytes: 1 << 30}}
	testenv.WantEqual(t, testenv.Must(coresFor(order, "a", rows)), 3)
	_, err := coresFor(order, "b", rows)
	testenv.WantError(t, err, "only 64 MiB of memory for each slot")
}

func TestEndsThatTheTestClusterCannotShow(t *testing.T) {
	for state, want := range map[string]job.Code{
		"OUT_OF_MEMORY": job.MemoryLimit, "PREEMPTED": job.SiteFailed, "CANCELLED by 0": job.SystemCancelled,
	} {
		entry := parseJobs("7|" + state + "|2|a|name\n")[0]
		testenv.WantEqual(t, entry.Failure.Code, want)
		entry.Failure = nil
		testenv.WantEqual(t, entry, batch.Entry{ID: "7", Name: "a|name", State: batch.Ended, Slots: 2})
	}
}

func TestQOSAndFlagsReachSbatch(t *testing.T) {
	submission := &batch.Submission{Task: &federation.Task{Workspace: &federation.Workspace{}}, Name: "gg-t", Log: "/100%/log"}
	submission.Batch = job.Batch{QOS: "high", Flags: []string{"--requeue"}}
	testenv.WantEqual(t, (&scheduler{}).arguments(submission)[3:], []string{
		"--output=/100%%/log", "--qos=high", "--nodes=1", "--ntasks=1", "--cpus-per-task=1", "--requeue", "--no-requeue", "--job-name=gg-t",
	})
}
