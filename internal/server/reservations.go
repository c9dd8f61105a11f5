package server

import (
	"time"

	"gridgate/federation"
	"gridgate/federation/reservation"
	"gridgate/internal/brokerhttp"
)

func (g *generation) reserving() federation.Reserving {
	r := &g.config.Reservations
	reserving := federation.Reserving{
		CommitWithin: time.Duration(r.CommitWithin), CoordinatorWait: time.Duration(r.CoordinatorWait), Lead: time.Duration(r.Lead),
		MinDuration: time.Duration(r.MinDuration), Horizon: time.Duration(r.Horizon), BarrierWait: time.Duration(r.BarrierWait),
		MaxPerIdentity: r.MaxPerIdentity, Ask: brokerhttp.Asker{Outbound: g.outbound, Trust: g.trust}.Ask,
	}
	for _, l := range g.config.Links {
		reserving.Links = append(reserving.Links, federation.Link{
			Name: l.Name, Between: [2]string(l.Between), Capacity: reservation.Bandwidth(l.Capacity), Start: l.Start, End: l.End, Backend: l.Backend,
		})
	}
	return reserving
}
