package batch

import (
	"context"
	"time"

	"gridgate/federation/reservation"
	"gridgate/internal/broker/calendar"
)

const maxSteps = 10_000

// Room implements federation.Reserver. It counts slots, and leaves it to the site to say whether they fit together.
func (r *Reserving) Room(ctx context.Context, window reservation.Window) ([]reservation.Timeline, error) {
	nodes, err := r.bookable(ctx)
	if err != nil {
		return nil, err
	}
	taken, err := r.booker.Taken(ctx, r.run)
	if err != nil {
		return nil, err
	}
	var free calendar.Calendar
	for _, slots := range nodes {
		free.Capacity += int64(slots)
	}
	now := time.Now()
	for _, o := range taken {
		if o.Start.IsZero() { // a job keeps its slots for as long as it is listed
			if o.Start = now; !o.End.IsZero() && o.End.Before(now.Add(time.Second)) {
				o.End = now.Add(time.Second)
			}
		}
		free = free.With(o.Window, o.shareOf(nodes))
	}
	_, moves := r.booker.(Mover)
	return []reservation.Timeline{{Capacity: free.Capacity, Steps: calendar.Least{free}.Steps(window, maxSteps), Fixed: !moves}}, nil
}

// bookable gives the slots of each node that the backend's jobs can use.
func (r *Reserving) bookable(ctx context.Context) (map[string]int, error) {
	cluster, err := r.booker.Survey(ctx, r.run)
	nodes := map[string]int{}
	for _, node := range cluster.Nodes {
		if node.Out == "" || node.Out == Reserved {
			nodes[node.Name] = node.Slots
		}
	}
	return nodes, err
}

func (o *Occupation) shareOf(nodes map[string]int) int64 {
	var among int64
	for _, name := range o.Nodes {
		if _, is := nodes[name]; is {
			among++
		}
	}
	return DivideUp(o.Amount*among, int64(max(len(o.Nodes), 1)))
}
