package federation

import (
	"crypto/sha256"
	"slices"

	"gridgate/federation/job"
)

func opaque(name string) string {
	sum := sha256.Sum256([]byte(name))
	return idAlphabet.EncodeToString(sum[:10])
}

// ownLeaves readies a probe's leaves for publishing. Those that came round a cycle are this gateway's own
// already, so their slots are taken off the site's.
func (f *Federation) ownLeaves(backend string, site *Site) (circular bool) {
	reported := site.Leaves
	if len(reported) == 0 {
		reported = []job.Leaf{{ID: f.id + "/" + backend, Total: site.Slots, Free: site.share()}}
	}
	site.Leaves, site.Below = nil, f.othersBranches(site.Below)
	for _, leaf := range reported {
		if slices.Contains(leaf.Via, f.id) {
			site.Slots, site.Foreign = max(site.Slots-leaf.Total, 0), max(site.Foreign-(leaf.Total-leaf.Free), 0)
			continue
		}
		if len(leaf.Via) == 0 {
			leaf.ID = opaque(leaf.ID)
		}
		leaf.Via = append(slices.Clone(leaf.Via), f.id)
		site.Leaves = append(site.Leaves, leaf)
	}
	return len(site.Leaves) == 0
}

// othersBranches cuts a tree where it comes round to this gateway, or a cycle would make it deeper with every probe.
func (f *Federation) othersBranches(branches []job.Branch) (others []job.Branch) {
	for _, branch := range branches {
		if branch.Gateway != f.id {
			branch.Below = f.othersBranches(branch.Below)
			others = append(others, branch)
		}
	}
	return others
}

func (f *Federation) gatewaysOf(leaves []*job.Leaf) []string {
	ids := []string{f.id}
	for _, leaf := range leaves {
		for _, id := range leaf.Via {
			if !slices.Contains(ids, id) {
				ids = append(ids, id)
			}
		}
	}
	return ids
}

// forest is the leaves of all usable backends, each once.
type forest struct {
	all       []*job.Leaf
	byID      map[string]*job.Leaf
	byBackend map[string][]*job.Leaf
}

// add takes in a backend's leaves. They are as old as its last probe, so they are first brought in line with
// free, which knows what has been placed and has ended since. Of two paths to a leaf, the lower figure counts.
func (f *forest) add(backend string, leaves []job.Leaf, free int) {
	for _, leaf := range leaves {
		free -= leaf.Free
	}
	for _, leaf := range leaves {
		change := min(max(free, -leaf.Free), leaf.Total-leaf.Free)
		leaf.Free, free = leaf.Free+change, free-change
		known := f.byID[leaf.ID]
		if known == nil {
			known = &leaf
			f.all, f.byID[leaf.ID] = append(f.all, known), known
		}
		known.Free = min(known.Free, leaf.Free)
		f.byBackend[backend] = append(f.byBackend[backend], known)
	}
}

// shrink takes away the free slots of a backend that its limits would not let anybody have.
func (f *forest) shrink(backend string, allowed int) {
	for _, leaf := range f.byBackend[backend] {
		kept := min(leaf.Free, allowed)
		leaf.Total, leaf.Free, allowed = leaf.Total-(leaf.Free-kept), kept, allowed-kept
	}
}

// of lists the leaves of some backends, each once.
func (f *forest) of(backends []string) (leaves []*job.Leaf) {
	seen := map[*job.Leaf]bool{}
	for _, backend := range backends {
		for _, leaf := range f.byBackend[backend] {
			if !seen[leaf] {
				leaves, seen[leaf] = append(leaves, leaf), true
			}
		}
	}
	return leaves
}

// reserve takes what waiting jobs ask for out of the leaves that they can use.
func (f *forest) reserve(demands []demand) {
	for _, d := range demands {
		for _, backend := range d.backends {
			for _, leaf := range f.byBackend[backend] {
				taken := min(leaf.Free, d.slots)
				leaf.Free, d.slots = leaf.Free-taken, d.slots-taken
			}
		}
	}
}

func sumOf(leaves []*job.Leaf) (total, free int) {
	for _, leaf := range leaves {
		total, free = total+leaf.Total, free+leaf.Free
	}
	return total, free
}
