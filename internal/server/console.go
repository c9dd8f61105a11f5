package server

import (
	"context"

	"gridgate/certs"
	"gridgate/federation/job"
	"gridgate/internal/console"
	"gridgate/internal/history"
	"gridgate/internal/store"
)

func (s *Server) newConsole(g *generation) *console.Console {
	return &console.Console{Federation: s.federation, Auth: g.auth, Name: g.config.Name, URL: s.url(g.config), Log: s.log}
}

func (s *Server) consoleLink(ctx context.Context, admin certs.Identity, user string) (console.Link, error) {
	return s.current.Load().console.NewLink(ctx, admin, user)
}

// recordHistory keeps the history behind the console's charts, until the gateway stops.
func (s *Server) recordHistory(ctx context.Context, jobs store.Store, shared bool) {
	slots := func(ctx context.Context) (job.Slots, error) {
		site, err := s.federation.Site(ctx)
		return site.Slots, err
	}
	s.history = history.NewRecorder(ctx, history.Source{Slots: slots, Tally: &s.tally, Store: jobs, Shared: shared}, s.log)
	s.closers = append(s.closers, s.federation.Watch(s.history.Changed))
	s.history.Changed() // recovery may have changed something since the first sample
	s.workers.Go(func() { s.history.Run(s.life) })
}

func (s *Server) jobChanged(j *job.Job) {
	s.metrics.JobChanged(j)
	s.tally.JobChanged(j)
}
