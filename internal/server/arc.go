package server

import (
	"net/http"
	"time"

	"github.com/gorilla/mux"

	"gridgate/arc"
	"gridgate/internal/files"
)

func (s *Server) routeARC(router *mux.Router, g *generation, sessions *files.Handler) {
	limits := g.config.Limits
	router.MatcherFunc(func(r *http.Request, _ *mux.RouteMatch) bool { return arc.Serves(r.URL.Path) }).Handler(arc.NewHandler(arc.Options{
		Federation: s.federation, Auth: g.auth, Trust: g.trust, Keys: s.keys, Files: sessions, Log: s.log,
		Info: g.info, Hostname: g.config.Hostname, BaseURL: s.url(g.config),
		Limits: arc.Limits{
			BodyBytes: int64(limits.BodyBytes), DescriptionBytes: int64(limits.DescriptionBytes), Nesting: limits.Nesting,
			JobsPerRequest: limits.JobsPerRequest, IDsPerQuery: limits.IDsPerQuery, KeepFinished: time.Duration(limits.KeepFinished),
		},
	}))
}
