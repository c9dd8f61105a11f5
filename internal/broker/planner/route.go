package planner

import (
	"slices"

	"gridgate/federation/reservation"
)

// route lays each path, and one between each two sites, over the fewest links that still have its bandwidth.
func route(p *reservation.Problem, w reservation.Window, sites []reservation.Part) (parts []reservation.Part, routed bool) {
	paths := slices.Clone(p.Paths)
	for i := 0; i < len(sites) && p.Bandwidth > 0; i++ {
		for _, other := range sites[:i] {
			paths = append(paths, reservation.Path{From: other.Backend, To: sites[i].Backend, Bandwidth: p.Bandwidth})
		}
	}
	taken, free := make([]reservation.Bandwidth, len(p.Links)), make([]reservation.Bandwidth, len(p.Links))
	for i, link := range p.Links {
		free[i] = reservation.Bandwidth(link.Least(w))
	}
	for _, path := range paths {
		way := shortest(p.Links, path, func(link int) bool { return free[link]-taken[link] >= path.Bandwidth })
		if way == nil {
			return nil, false
		}
		for _, link := range way {
			taken[link] += path.Bandwidth
		}
	}
	for i, link := range p.Links {
		if taken[i] > 0 {
			parts = append(parts, reservation.Part{Link: link.Name, Bandwidth: taken[i]})
		}
	}
	return parts, true
}

// Joins reports whether any way leads along a path, whatever is booked.
func Joins(links []reservation.Link, path reservation.Path) bool {
	return shortest(links, path, func(int) bool { return true }) != nil
}

// shortest gives the indexes of the links along a path, or nil.
func shortest(links []reservation.Link, path reservation.Path, usable func(link int) bool) []int {
	if path.Link != "" {
		if i := slices.IndexFunc(links, func(l reservation.Link) bool { return l.Name == path.Link }); i >= 0 && usable(i) {
			return []int{i}
		}
		return nil
	}
	ways := map[string][]int{path.From: nil}
	for frontier := []string{path.From}; len(frontier) > 0 && ways[path.To] == nil; frontier = frontier[1:] {
		for i, link := range links {
			end := slices.Index(link.Between[:], frontier[0])
			if end < 0 || !usable(i) {
				continue
			}
			far := link.Between[1-end]
			if _, reached := ways[far]; !reached {
				ways[far], frontier = append(slices.Clip(ways[frontier[0]]), i), append(frontier, far)
			}
		}
	}
	return ways[path.To]
}
