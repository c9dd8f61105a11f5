package slurm

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"gridgate/federation"
	"gridgate/federation/adapters/internal/batch"
	"gridgate/federation/job"
)

var (
	// identity picks the settings that tell a cluster from all others. Names alone do not: many keep the default.
	identity = regexp.MustCompile(`(?m)^(ClusterName|SlurmctldHost\[0\]|SlurmctldPort|BOOT_TIME) += .*$`)
	gpuCount = regexp.MustCompile(`(?:^|,)gpu(?::[^:,(]+)*:(\d+)`)
	// Any other state, such as drained or down, takes no jobs.
	workingStates = []string{"idle", "mixed", "allocated", "completing", "planned"}
)

// row is one node in one partition.
type row struct {
	node, partition, state string
	isDefault              bool
	// partitionState is up, down, drain or inactive.
	partitionState   string
	used, cpus, gpus int
	// threads is the CPUs of one core.
	threads     int
	memoryBytes int64
	wallTime    job.Seconds
}

func (s *scheduler) Survey(ctx context.Context, run batch.Run) (batch.Cluster, error) {
	rows, err := listRows(ctx, run)
	if err == nil {
		err = openBooked(ctx, run, rows)
	}
	if err != nil {
		return batch.Cluster{}, err
	}
	cluster, err := s.clusterOf(rows)
	if err != nil {
		return cluster, err
	}
	settings, err := run(ctx, batch.Command{Name: "scontrol", Args: []string{"show", "config"}, Env: inSeconds})
	cluster.ID = "slurm " + strings.Join(strings.Fields(strings.Join(identity.FindAllString(settings, -1), " ")), " ")
	return cluster, err
}

func listRows(ctx context.Context, run batch.Run) ([]row, error) {
	printed, err := run(ctx, batch.Command{Name: "sinfo", Args: []string{"--noheader", "--all", "--Node", "--format=%N|%P|%a|%T|%C|%m|%l|%G|%Z"}})
	if _, failed := errors.AsType[*batch.Complaint](err); failed {
		err = fmt.Errorf("%w; check that slurmctld runs, and that the commands find slurm.conf (SLURM_CONF in tools_env)", err)
	}
	return parseRows(printed), err
}

func parseRows(printed string) (rows []row) {
	for line := range strings.Lines(printed) {
		f := strings.Split(strings.TrimSpace(line), "|")
		if len(f) != 9 || f[0] == "" {
			continue
		}
		r := row{node: f[0], partitionState: f[2], state: f[3], wallTime: parseLimit(f[6])}
		var idle, other int
		if _, err := fmt.Sscanf(f[4], "%d/%d/%d/%d", &r.used, &idle, &other, &r.cpus); err != nil {
			continue
		}
		r.threads, _ = strconv.Atoi(f[8])
		r.partition, r.isDefault = strings.CutSuffix(f[1], "*")
		// A cluster that does not schedule memory gives each node 1 MB.
		if megabytes, _ := strconv.ParseInt(f[5], 10, 64); megabytes > 1 {
			r.memoryBytes = megabytes * mebibyte
		}
		for _, found := range gpuCount.FindAllStringSubmatch(f[7], -1) {
			gpus, _ := strconv.Atoi(found[1])
			r.gpus += gpus
		}
		rows = append(rows, r)
	}
	return rows
}

// parseLimit reads [[DAYS-]HOURS:]MINUTES:SECONDS. Anything else, such as "infinite", gives zero.
func parseLimit(text string) (limit job.Seconds) {
	parts, units := strings.Split(strings.Replace(text, "-", ":", 1), ":"), []job.Seconds{24 * 3600, 3600, 60, 1}
	if len(parts) > len(units) {
		return 0
	}
	for i, part := range parts {
		n, _ := strconv.Atoi(part)
		limit += job.Seconds(n) * units[len(units)-len(parts)+i]
	}
	return limit
}

// out says why the node takes no jobs through this partition, if it takes none.
func (r *row) out() string {
	// Other marks, as for a node that is powered down to save energy, do not keep jobs away.
	switch state := strings.TrimRight(r.state, "*~#!%$@^-+"); {
	case r.partitionState != "up":
		return fmt.Sprintf("in the partition %s, whose state is %s", r.partition, r.partitionState)
	case !slices.Contains(workingStates, state):
		return state
	case strings.Contains(r.state, "*"):
		return "not responding"
	case strings.Contains(r.state, "$"):
		return "in maintenance"
	}
	return ""
}

// chosen lists the partitions that the backend's jobs go to.
func (s *scheduler) chosen(rows []row) ([]string, error) {
	all, chosen := map[string]bool{}, strings.FieldsFunc(s.partition, func(r rune) bool { return r == ',' })
	for _, r := range rows {
		if all[r.partition] = true; r.isDefault && len(chosen) == 0 {
			chosen = []string{r.partition}
		}
	}
	known := strings.Join(slices.Sorted(maps.Keys(all)), ", ")
	switch i := slices.IndexFunc(chosen, func(name string) bool { return !all[name] }); {
	case len(all) == 0:
		return nil, errors.New("sinfo lists no node: check that the gateway's account may see the cluster (PrivateData in slurm.conf)")
	case len(chosen) == 0:
		return nil, fmt.Errorf("the cluster has no default partition: set queue to one of %s", known)
	case i >= 0:
		return nil, fmt.Errorf("the cluster has no partition %q with nodes: set queue to one of %s", chosen[i], known)
	}
	return chosen, nil
}

func (s *scheduler) clusterOf(rows []row) (batch.Cluster, error) {
	chosen, err := s.chosen(rows)
	if err != nil {
		return batch.Cluster{}, err
	}
	byNode := map[string][]row{}
	for _, r := range rows {
		byNode[r.node] = append(byNode[r.node], r)
	}
	cluster := batch.Cluster{Site: federation.Site{OS: "LINUX", HasQueue: true, Suspends: true}}
	var limits []job.Seconds
	for _, name := range slices.Sorted(maps.Keys(byNode)) {
		first := byNode[name][0]
		node, reached := batch.Node{Name: name, Slots: max(first.cpus, 0), Used: first.used}, false
		for _, r := range byNode[name] {
			if node.Queues = append(node.Queues, r.partition); !slices.Contains(chosen, r.partition) {
				continue
			}
			if !reached || node.Out != "" {
				node.Out = r.out()
			}
			reached, limits = true, append(limits, r.wallTime)
		}
		if reached {
			cluster.Nodes = append(cluster.Nodes, node)
			cluster.Site.MemoryBytes, cluster.Site.GPUs = cluster.Site.MemoryBytes+first.memoryBytes, cluster.Site.GPUs+first.gpus
		}
	}
	if !slices.Contains(limits, 0) {
		cluster.Site.WallTime = slices.Max(limits)
	}
	return cluster, nil
}
