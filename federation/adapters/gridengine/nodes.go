package gridengine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"gridgate/federation"
	"gridgate/federation/adapters/internal/batch"
	"gridgate/federation/job"
)

// settings is what is asked of the cell only once.
type settings struct{ id, parallel, mpi string }

func (k *settings) environmentFor(spec *job.Spec, oneHost bool) string {
	if spec.Launch == job.LaunchMPI && !oneHost {
		return cmp.Or(k.mpi, k.parallel)
	}
	return k.parallel
}

var spoolDir = regexp.MustCompile(`(?m)^execd_spool_dir\s+(\S+)`)

func (s *scheduler) settings(ctx context.Context, run batch.Run) (*settings, error) {
	if known := s.learnt.Load(); known != nil {
		return known, nil
	}
	printed := map[string]string{}
	for _, flag := range []string{"-sss", "-sconf", "-spl"} {
		text, err := run(ctx, batch.Command{Name: "qconf", Args: []string{flag}})
		if complaint, failed := errors.AsType[*batch.Complaint](err); err != nil && (!failed || !complaint.Says("no parallel environment")) {
			return nil, advise(err)
		}
		printed[flag] = text
	}
	known := &settings{parallel: s.ParallelEnvironment, mpi: s.MPIEnvironment}
	known.id = strings.Join(strings.Fields("gridengine "+printed["-sss"]+" "+spoolDir.FindString(printed["-sconf"])), " ")
	environments := strings.Fields(printed["-spl"])
	for key, name := range map[string]string{"parallel_environment": known.parallel, "mpi_environment": known.mpi} {
		if name != "" && !strings.Contains(name, "*") && !slices.Contains(environments, name) {
			return nil, fmt.Errorf("the cell has no parallel environment %q: set %s to one of %q", name, key, environments)
		}
	}
	if known.parallel == "" && slices.Contains(environments, "smp") {
		known.parallel = "smp"
	}
	s.learnt.Store(known)
	return known, nil
}

func advise(err error) error {
	if _, failed := errors.AsType[*batch.Complaint](err); failed {
		return fmt.Errorf("%w; check that sge_qmaster runs, that this is a submit host, and SGE_ROOT, SGE_CELL and SGE_QMASTER_PORT in tools_env", err)
	}
	return err
}

type value struct {
	Name string `xml:"name,attr"`
	Text string `xml:",chardata"`
}

type values []value

func (v values) text(name string) string {
	if i := slices.IndexFunc(v, func(v value) bool { return v.Name == name }); i >= 0 {
		return strings.TrimSpace(v[i].Text)
	}
	return ""
}

func (v values) count(name string) int {
	n, _ := strconv.ParseFloat(v.text(name), 64)
	return int(n)
}

type host struct {
	Name      string `xml:"name,attr"`
	Resources values `xml:"resourcevalue"`
	Queues    []struct {
		Name   string `xml:"name,attr"`
		Values values `xml:"queuevalue"`
	} `xml:"queue"`
}

func (s *scheduler) Survey(ctx context.Context, run batch.Run) (batch.Cluster, error) {
	known, err := s.settings(ctx, run)
	if err != nil {
		return batch.Cluster{}, err
	}
	printed, err := run(ctx, batch.Command{Name: "qhost", Args: []string{"-xml", "-q", "-F", "slots"}})
	if err != nil {
		return batch.Cluster{}, advise(err)
	}
	return s.clusterOf(printed, known)
}

func (s *scheduler) clusterOf(printed string, known *settings) (batch.Cluster, error) {
	var listing struct {
		Hosts []host `xml:"host"`
	}
	if err := decode("qhost", printed, &listing); err != nil {
		return batch.Cluster{}, err
	}
	cluster := batch.Cluster{ID: known.id, Site: federation.Site{HasQueue: true, Suspends: true, JobSlots: 1}}
	chosen, all := strings.FieldsFunc(s.Queue, func(r rune) bool { return r == ',' }), map[string]bool{}
	for _, h := range listing.Hosts {
		node, reached := h.node(chosen)
		for _, queue := range node.Queues {
			all[queue] = true
		}
		if reached {
			cluster.Nodes = append(cluster.Nodes, node)
		}
		if reached && known.parallel != "" {
			cluster.Site.JobSlots = max(cluster.Site.JobSlots, node.Slots)
		}
	}
	if len(all) == 0 {
		return cluster, errors.New("the cell has no queue on any host: add one with qconf -aq")
	}
	if i := slices.IndexFunc(chosen, func(name string) bool { return !all[name] }); i >= 0 {
		return cluster, fmt.Errorf("the cell has no queue %q with hosts: set queue to one of %s", chosen[i], strings.Join(slices.Sorted(maps.Keys(all)), ", "))
	}
	if known.mpi != "" {
		cluster.Site.JobSlots = 0
	}
	if s.GPUResource != "" {
		cluster.Site.GPUs = math.MaxInt32 // qhost shows only those that are free, so qsub is the judge
	}
	return cluster, nil
}

// outOfUse gives the letters of a queue that takes no jobs. One in alarm is only busy.
var outOfUse = []struct{ letters, why string }{
	{"u", "not responding"}, {"E", "in the error state"}, {"dD", "disabled"}, {"sC", "suspended"}, {"co", "wrongly configured"},
}

// node counts a host once. Its queues share its own limit on slots, or else are taken to share the largest's.
func (h *host) node(chosen []string) (node batch.Node, reached bool) {
	node.Name = h.Name
	var capacity, used, configured, usable, free int
	for _, queue := range h.Queues {
		slots, taken := queue.Values.count("slots"), queue.Values.count("slots_used")
		node.Queues, capacity, used = append(node.Queues, queue.Name), max(capacity, slots), used+taken
		if len(chosen) > 0 && !slices.Contains(chosen, queue.Name) {
			continue
		}
		reached, configured = true, configured+slots
		state := queue.Values.text("state_string")
		if i := slices.IndexFunc(outOfUse, func(o struct{ letters, why string }) bool { return strings.ContainsAny(state, o.letters) }); i >= 0 {
			node.Out = outOfUse[i].why
			continue
		}
		if usable += slots; !strings.ContainsAny(state, "aAS") {
			free += slots - taken
		}
	}
	if h.Resources.text("slots") != "" {
		capacity = used + h.Resources.count("slots")
	}
	if node.Slots = max(min(configured, capacity), 0); usable > 0 {
		node.Out, node.Slots = "", max(min(usable, capacity), 0)
	}
	node.Used = node.Slots - max(min(free, capacity-used, node.Slots), 0)
	return node, reached
}
