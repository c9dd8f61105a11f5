package server

import (
	"time"

	"gridgate/federation"
	"gridgate/internal/config"
)

func brokeringOf(b *config.Broker) federation.Brokering {
	return federation.Brokering{
		Policy: b.Policy, Requirements: b.Requirements, Rank: b.Rank, Weights: new(federation.Weights(b.Weights)),
		MaxRunning: b.MaxRunning, DispatchRate: b.DispatchRate, HalfLife: time.Duration(b.HalfLife), Ageing: time.Duration(b.Ageing),
		TicketTTL: time.Duration(b.TicketTTL), OfferTimeout: time.Duration(b.OfferTimeout), MaxHolds: b.MaxHolds,
		CounterOffers: b.CounterOffers, OpaqueNames: b.OpaqueNames,
	}
}

func attributesOf(a *config.Attributes) federation.Attributes {
	attributes := federation.Attributes{
		OS: a.OS, Architecture: a.Architecture, MemoryBytes: int64(a.Memory), Labels: a.Labels, Price: a.Price, Priority: a.Priority,
		Bandwidth: int64(a.Bandwidth),
	}
	if a.Speed != nil {
		attributes.Speed = *a.Speed
	}
	return attributes
}

func admissionOf(a *config.Admission) federation.Admission {
	return federation.Admission{
		MaxUsers: a.MaxUsers, MaxJobs: a.MaxJobs, MaxGridUsers: a.MaxGridUsers, MaxGridJobs: a.MaxGridJobs, RefuseWhenFull: a.WhenFull == config.Refuse,
	}
}

func guardOf(g *config.Guard) *federation.Guard {
	if g == nil {
		return nil
	}
	return &federation.Guard{Probe: g.Probe, Every: time.Duration(g.Every), Cancel: g.Cancel, Suspend: g.Suspend, Resume: g.Resume}
}
