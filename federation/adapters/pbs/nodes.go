package pbs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"gridgate/federation/adapters/internal/batch"
	"gridgate/federation/job"
)

// usable lists the states of a node that takes jobs, or will once it has room.
var usable = []string{"free", "job-busy", "job-exclusive", "busy", "resv-exclusive", "provisioning", "wait-provisioning", "sleep"}

func (s scheduler) Survey(ctx context.Context, run batch.Run) (batch.Cluster, error) {
	servers, err := describe(ctx, run, "Server:", "qstat", "-B", "-f", "-w")
	if err != nil || len(servers) == 0 {
		return batch.Cluster{}, batch.Advise(cmp.Or(err, errors.New("qstat -B lists no server: check that tools_dir holds PBS's own qstat")),
			"the PBS server does not answer: check that it runs, and PBS_SERVER in pbs.conf")
	}
	server := servers[0]
	queue, err := findQueue(ctx, run, cmp.Or(s.queue, server.attributes["default_queue"]))
	if err != nil {
		return batch.Cluster{}, err
	}
	nodes, err := describe(ctx, run, "", "pbsnodes", "-a", "-v")
	if err != nil {
		return batch.Cluster{}, fmt.Errorf("listing the nodes: %w", err)
	}
	cluster := tally(reachedFrom(queue, nodes))
	cluster.ID = "pbs " + cmp.Or(server.attributes["server_host"], server.name)
	site := &cluster.Site
	site.HasQueue, site.Trouble = true, troubleOf(server, queue)
	// A queue's limit replaces the server's.
	limit := func(resource string) string {
		return cmp.Or(queue.attributes["resources_max."+resource], server.attributes["resources_max."+resource])
	}
	site.WallTime, site.MemoryBytes = seconds(limit("walltime")), cmp.Or(size(limit("mem")), site.MemoryBytes)
	site.JobSlots = cmp.Or(queue.number("resources_max.ncpus"), server.number("resources_max.ncpus"))
	if site.Suspends, err = isOperator(ctx, run, server); err != nil {
		return cluster, err
	}
	if slices.ContainsFunc(nodes, func(node object) bool { return node.attributes["resv"] != "" }) {
		cluster.Begun, err = s.Bookings(ctx, run, "")
		cluster.Begun = slices.DeleteFunc(cluster.Begun, func(b batch.Booking) bool { return time.Until(b.Start) > 0 })
	}
	return cluster, err
}

// isOperator goes by the account's name alone. If PBS minds its host too, it says so when a job is suspended.
func isOperator(ctx context.Context, run batch.Run, server object) (bool, error) {
	printed, err := run(ctx, batch.Command{Name: "/usr/bin/id", Args: []string{"-un"}})
	account, listed := strings.TrimSpace(printed), ",root@,"+server.attributes["operators"]+","+server.attributes["managers"]
	return strings.Contains(listed, ","+account+"@"), err
}

func findQueue(ctx context.Context, run batch.Run, name string) (object, error) {
	queues, err := describe(ctx, run, "Queue:", "qstat", "-Q", "-f", "-w")
	if err != nil {
		return object{}, fmt.Errorf("listing the queues: %w", err)
	}
	var names []string
	for _, queue := range queues {
		switch {
		case queue.name != name:
			names = append(names, queue.name)
		case queue.attributes["enabled"] != "True":
			return queue, fmt.Errorf("the queue %s takes no jobs: have it enabled with qenable, or set queue to another", name)
		default:
			return queue, nil
		}
	}
	if name == "" {
		return object{}, fmt.Errorf("PBS has no default queue: set queue to one of: %s", strings.Join(names, ", "))
	}
	return object{}, fmt.Errorf("PBS has no queue %q: set queue to one of: %s", name, strings.Join(names, ", "))
}

func troubleOf(server, queue object) string {
	var troubles []string
	for _, need := range []struct{ value, otherwise string }{
		{queue.attributes["started"], "the queue " + queue.name + " starts no jobs until qstart is run"},
		{server.attributes["scheduling"], "the server starts no jobs until scheduling is set"},
		{server.attributes["job_history_enable"], "a time limit cannot be told from a lost job until job_history_enable is set"},
		{server.attributes["query_other_jobs"], "other accounts' jobs are asked for one by one until query_other_jobs is set"},
	} {
		if need.value != "True" {
			troubles = append(troubles, need.otherwise)
		}
	}
	return strings.Join(troubles, "; ")
}

// reachedFrom keeps the nodes that are tied to the queue or, if it has none, those that are tied to no queue.
func reachedFrom(queue object, nodes []object) []object {
	if queue.attributes["queue_type"] == "Route" {
		return nodes
	}
	tie := ""
	if slices.ContainsFunc(nodes, func(node object) bool { return node.attributes["queue"] == queue.name }) {
		tie = queue.name
	}
	return slices.DeleteFunc(nodes, func(node object) bool { return node.attributes["queue"] != tie })
}

func tally(nodes []object) (cluster batch.Cluster) {
	hosts := map[string]bool{}
	for _, n := range nodes {
		node := batch.Node{
			Name: n.name, Queues: strings.Fields(n.attributes["queue"]),
			Slots: max(n.number("resources_available.ncpus"), 0), Used: n.number("resources_assigned.ncpus"),
		}
		for state := range strings.SplitSeq(n.attributes["state"], ",") {
			switch {
			case !slices.Contains(usable, state):
				node.Out = cmp.Or(node.Out, state)
			case state == "busy" || strings.HasSuffix(state, "-exclusive"):
				node.Used = node.Slots
			}
		}
		cluster.Nodes, hosts[n.attributes["resources_available.host"]] = append(cluster.Nodes, node), true
		cluster.Site.GPUs += n.number("resources_available.ngpus")
		cluster.Site.MemoryBytes += size(n.attributes["resources_available.mem"])
	}
	cluster.Site.Hosts = len(hosts)
	return cluster
}

// size reads one such as 16gb, whose units are powers of 1024. Anything else gives zero, for "not known".
func size(text string) int64 {
	binary := strings.NewReplacer("kb", "kib", "mb", "mib", "gb", "gib", "tb", "tib", "pb", "pib").Replace(strings.ToLower(text))
	bytes, _ := humanize.ParseBytes(binary)
	return int64(bytes)
}

// seconds reads HH:MM:SS. Anything else gives zero, for no limit.
func seconds(text string) job.Seconds {
	var h, m, s job.Seconds
	if _, err := fmt.Sscanf(text, "%d:%d:%d", &h, &m, &s); err != nil {
		return 0
	}
	return h*3600 + m*60 + s
}
