package reservation

import (
	"iter"
	"time"
)

// Timeline is how much of a backend or a link can be booked, over time.
type Timeline struct {
	Backend string `json:"backend,omitempty"`
	Link    string `json:"link,omitempty"`
	// Between names a link's two ends.
	Between []string `json:"between,omitempty"`
	// Capacity and each step's Free are slots, or bits a second.
	Capacity int64 `json:"capacity"`
	// Steps are in order, and each holds until the next. Before the first, all is free.
	Steps []Step `json:"steps"`
	// Fixed says that a booking there cannot be changed, so its replacement needs room beside it.
	Fixed bool `json:"fixed,omitempty"`
	// Trouble says why nothing is free at a manager that does not answer.
	Trouble string `json:"trouble,omitempty"`
}

// Step is what is free from one moment on.
type Step struct {
	At   time.Time `json:"at"`
	Free int64     `json:"free"`
}

// Planner turns a request into bookings that seem to fit, the best first. They are tried in turn, until all the managers
// of one agree.
type Planner interface {
	Plan(problem *Problem) iter.Seq[Booking]
}

// Problem is a Request with all that it may use.
type Problem struct {
	// First and Last bound the start.
	First, Last time.Time
	Length      time.Duration
	// Named are the sites that must be booked. Slots come from at most MaxSites of Pool, which is in the site's order.
	Named, Pool     []Option
	Slots, MaxSites int
	Links           []Link
	Paths           []Path
	Bandwidth       Bandwidth
}

// Option is a backend in a Problem. Only a named one has Slots.
type Option struct {
	Backend string
	Slots   int
	Room
}

// Link is a link in a Problem. It carries both directions.
type Link struct {
	Name    string
	Between [2]string
	Room
}

// Room answers questions about what is free.
type Room interface {
	// Least is what is free throughout a window.
	Least(window Window) int64
	// Earliest is the first start, not before from, after which an amount stays free for a length of time.
	Earliest(from time.Time, length time.Duration, amount int64) (start time.Time, found bool)
}
