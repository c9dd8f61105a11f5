// Package planner is the default reservation.Planner: the earliest start, then the fewest sites, then the fewest links.
package planner

import (
	"cmp"
	"iter"
	"slices"
	"time"

	"gridgate/federation/reservation"
)

// These bound a search: the starts that it looks at, and the sets of sites for one start.
const (
	maxStarts = 100_000
	maxSets   = 1000
)

// Earliest is the planner.
type Earliest struct{}

// Plan implements reservation.Planner.
func (Earliest) Plan(p *reservation.Problem) iter.Seq[reservation.Booking] {
	return func(yield func(reservation.Booking) bool) {
		start, found := namedFit(p, p.First)
		for tries := 0; found && tries < maxStarts; tries++ {
			w, next := reservation.Window{Start: start, End: start.Add(p.Length)}, time.Time{}
			for sites := range siteSets(p, w) {
				if links, routed := route(p, w, sites); routed {
					if !yield(reservation.Booking{Window: w, Parts: slices.Concat(sites, links)}) {
						return
					}
					next = w.End // a manager knew better, so try clear of that
				}
			}
			if next = firstGain(p, w, next); next.IsZero() {
				return
			}
			start, found = namedFit(p, next)
		}
	}
}

// namedFit is the first start at which all the named sites have room.
func namedFit(p *reservation.Problem, from time.Time) (time.Time, bool) {
	for i, agreed := 0, 0; agreed < len(p.Named) && !from.After(p.Last); i, agreed = (i+1)%len(p.Named), agreed+1 {
		start, found := p.Named[i].Earliest(from, p.Length, int64(p.Named[i].Slots))
		if !found {
			return from, false
		}
		if start.After(from) {
			from, agreed = start, 0
		}
	}
	return from, !from.After(p.Last)
}

// firstGain is the first start before limit with more room anywhere than the window has. Until then, nothing new can fit.
func firstGain(p *reservation.Problem, w reservation.Window, limit time.Time) time.Time {
	look := func(room reservation.Room) {
		if at, found := room.Earliest(w.Start, p.Length, room.Least(w)+1); found && (limit.IsZero() || at.Before(limit)) {
			limit = at
		}
	}
	for _, site := range p.Pool {
		look(site)
	}
	for _, link := range p.Links {
		look(link)
	}
	return limit
}

// siteSets yields the named sites with each set from the pool that has the slots, the smallest sets first.
func siteSets(p *reservation.Problem, w reservation.Window) iter.Seq[[]reservation.Part] {
	var named, pool []reservation.Part
	for _, site := range p.Named {
		named = append(named, reservation.Part{Backend: site.Backend, Slots: site.Slots})
	}
	for _, site := range p.Pool {
		if free := min(site.Least(w), int64(p.Slots)); free > 0 {
			pool = append(pool, reservation.Part{Backend: site.Backend, Slots: int(free)})
		}
	}
	slices.SortStableFunc(pool, func(a, b reservation.Part) int { return b.Slots - a.Slots })
	return func(yield func([]reservation.Part) bool) {
		sets := 0
		for size := 0; size <= min(cmp.Or(p.MaxSites, len(pool)), len(pool)); size++ {
			counted := func(set []reservation.Part) bool {
				sets++
				return (set == nil && size > 0 || yield(set)) && sets < maxSets
			}
			if !choose(named, pool, size, p.Slots, counted) {
				return
			}
		}
	}
}

// choose adds size sites of a pool, which is sorted by room, to a set, so that they hold the slots. A set that has them
// with fewer sites is yielded as nil, so that the caller can count the effort.
func choose(set, pool []reservation.Part, size, slots int, yield func([]reservation.Part) bool) bool {
	if size == 0 {
		return slots > 0 || yield(set)
	}
	if slots == 0 {
		return yield(nil)
	}
	for i := 0; i+size <= len(pool); i++ {
		most := 0
		for _, site := range pool[i : i+size] {
			most += site.Slots
		}
		if most < slots {
			break
		}
		taken := reservation.Part{Backend: pool[i].Backend, Slots: min(pool[i].Slots, slots)}
		if !choose(append(slices.Clip(set), taken), pool[i+1:], size-1, slots-taken.Slots, yield) {
			return false
		}
	}
	return true
}
