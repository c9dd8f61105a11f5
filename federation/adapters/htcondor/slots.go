package htcondor

import (
	"context"
	"errors"
	"math"
	"strings"

	"gridgate/federation"
	"gridgate/federation/adapters/internal/batch"
)

const slotAttributes = "Name,SlotType,State,Draining,Cpus,TotalSlotCpus,TotalSlotMemory,TotalSlotGPUs,Arch,OpSys"

type slotAd struct {
	Name, SlotType, State, Arch, OpSys                  string
	Draining                                            bool
	Cpus, TotalSlotCpus, TotalSlotMemory, TotalSlotGPUs float64
}

func (scheduler) Survey(ctx context.Context, run batch.Run) (batch.Cluster, error) {
	pool, err := run(ctx, batch.Command{Name: "condor_config_val", Args: []string{"COLLECTOR_HOST", "UID_DOMAIN"}})
	if err != nil {
		return batch.Cluster{}, batch.Advise(err, "HTCondor's commands name no pool: set CONDOR_CONFIG in tools_env")
	}
	// A partitionable slot's own ad says what its dynamic slots have taken, and theirs come at other times.
	slots, err := query[slotAd](ctx, run, "condor_status", slotAttributes, "-constraint", `SlotType =!= "Dynamic"`)
	if err != nil {
		return batch.Cluster{}, batch.Advise(err, "the pool's collector does not answer: check that it runs, and COLLECTOR_HOST")
	}
	if _, err := query[jobAd](ctx, run, "condor_q", "ClusterId", "-limit", "1"); err != nil {
		return batch.Cluster{}, batch.Advise(err, "the host's condor_schedd does not answer: check that it runs")
	}
	if len(slots) == 0 {
		return batch.Cluster{}, errors.New("the pool has no slots: check that its workers run condor_startd")
	}
	cluster := tally(slots)
	cluster.ID = "htcondor " + strings.Join(strings.Fields(pool), " ")
	return cluster, nil
}

// tally makes a node of each slot, since a job runs in one.
func tally(slots []slotAd) batch.Cluster {
	site := federation.Site{HasQueue: true, Suspends: true, Hosts: 1, Architecture: batch.Architecture(slots[0].Arch), OS: "LINUX"}
	nodes := make([]batch.Node, len(slots))
	for i, slot := range slots {
		node := batch.Node{Name: slot.Name, Slots: int(min(max(slot.Cpus, slot.TotalSlotCpus, 0), math.MaxInt32))}
		if node.Used = node.Slots; slot.State == "Unclaimed" || slot.State == "Backfill" {
			node.Used -= int(slot.Cpus)
		}
		if slot.Draining || slot.State == "Drained" {
			node.Out = "drained"
		}
		nodes[i] = node
		site.JobSlots, site.GPUs = max(site.JobSlots, node.Slots), max(site.GPUs, int(slot.TotalSlotGPUs))
		site.MemoryBytes = max(site.MemoryBytes, int64(slot.TotalSlotMemory)<<20)
		if slot.Arch != slots[0].Arch {
			site.Architecture = ""
		}
		if slot.OpSys != "LINUX" {
			site.OS = ""
		}
	}
	return batch.Cluster{Nodes: nodes, Site: site}
}
