package batch

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"gridgate/federation"
	"gridgate/federation/job"
)

// Probe implements federation.Backend.
func (b *Backend) Probe(ctx context.Context) (federation.Site, error) {
	site, err := b.survey(ctx)
	if err != nil || site.Foreign == 0 {
		return site, err
	}
	listed, err := b.queue.since(ctx, time.Now())
	if err != nil {
		return site, fmt.Errorf("listing the queue: %w", err)
	}
	own, hasJobs := b.ownSlots(listed)
	if hasJobs && site.Foreign > own {
		// A job of ours that ended between the two commands must not pass for local load.
		again, err := b.survey(ctx)
		if err != nil {
			return site, err
		}
		if again.Foreign < site.Foreign {
			site = again
		}
	}
	site.Foreign = max(site.Foreign-own, 0)
	return site, nil
}

func (b *Backend) ownSlots(listed map[string][]Entry) (slots int, hasJobs bool) {
	for _, entries := range listed {
		for _, entry := range entries {
			ours := strings.HasPrefix(entry.Name, b.prefix)
			if hasJobs = hasJobs || ours; ours && !entry.Booked && (entry.State == Running || entry.State == Suspended) {
				slots += entry.Slots
			}
		}
	}
	return slots, hasJobs
}

// survey counts every slot that a job uses as Foreign, unless it lies in a booking of ours.
func (b *Backend) survey(ctx context.Context) (federation.Site, error) {
	cluster, err := b.scheduler.Survey(ctx, b.runFor(nil))
	if err != nil {
		return federation.Site{}, err
	}
	cluster.ID = cmp.Or(b.options.ClusterID, cluster.ID)
	site := cluster.tally()
	b.longest.Store(int64(site.WallTime))
	for _, booking := range cluster.Begun {
		if strings.HasPrefix(booking.Name, b.prefix) {
			site.Foreign = max(site.Foreign-int(booking.Amount), 0)
		}
	}
	site.Refresh, site.Remote, site.MPI = 2*b.options.Poll, b.remote(), len(b.options.MPILauncher) > 0
	if b.options.Unshared {
		site.Hosts, site.JobSlots = 1, min(site.JobSlots, cluster.widestNode())
	}
	if err := b.board.Trouble(); err != nil {
		site.Trouble = strings.TrimPrefix(site.Trouble+"; its jobs cannot be listed: "+err.Error(), "; ")
	}
	return site, nil
}

func (c *Cluster) widestNode() (slots int) {
	for _, node := range c.Nodes {
		slots = max(slots, node.Slots)
	}
	return slots
}

// tally makes one leaf of the nodes that are in the same queues, so that backends on other queues of the
// cluster name the same leaves.
func (c *Cluster) tally() federation.Site {
	site, all := c.Site, 0
	leaves, out := map[string]job.Leaf{}, map[string][]string{}
	for _, node := range c.Nodes {
		if all += node.Slots; node.Out != "" {
			out[node.Out] = append(out[node.Out], node.Name)
			continue
		}
		id, used := fmt.Sprintf("%s %q", c.ID, slices.Sorted(slices.Values(node.Queues))), min(node.Used, node.Slots)
		leaves[id] = job.Leaf{ID: id, Total: leaves[id].Total + node.Slots, Free: leaves[id].Free + node.Slots - used}
		site.Slots, site.Foreign = site.Slots+node.Slots, site.Foreign+used
	}
	for _, id := range slices.Sorted(maps.Keys(leaves)) {
		site.Leaves = append(site.Leaves, leaves[id])
	}
	var troubles []string
	if site.Trouble != "" {
		troubles = []string{site.Trouble}
	}
	for _, why := range slices.Sorted(maps.Keys(out)) {
		troubles = append(troubles, fmt.Sprintf("%s %s", someNodes(out[why]), why))
	}
	site.Trouble, site.JobSlots, site.Hosts = strings.Join(troubles, "; "), cmp.Or(site.JobSlots, all), cmp.Or(site.Hosts, len(c.Nodes))
	return site
}

func someNodes(names []string) string {
	const named = 3
	switch slices.Sort(names); {
	case len(names) == 1:
		return "the node " + names[0] + " is"
	case len(names) <= named:
		return "the nodes " + strings.Join(names, ", ") + " are"
	}
	return fmt.Sprintf("the nodes %s and %d more are", strings.Join(names[:named], ", "), len(names)-named)
}
