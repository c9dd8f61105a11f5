package server

import (
	"net/http"

	"github.com/gorilla/mux"

	"gridgate/bes"
	"gridgate/internal/myproxy"
)

func (s *Server) routeBES(router *mux.Router, g *generation) {
	limits := g.config.Limits
	router.MatcherFunc(func(r *http.Request, _ *mux.RouteMatch) bool { return bes.Serves(r.URL.Path) }).Handler(bes.NewHandler(bes.Options{
		Federation: s.federation, Auth: g.auth, Keys: s.keys, WSRF: s.wsrfHost(g), Name: g.config.Name, BaseURL: s.url(g.config), Log: s.log,
		MyProxy: &myproxy.Client{Outbound: g.outbound, Trust: g.trust, Keys: s.keys}, Published: g.info.Published,
		Limits: bes.Limits{
			BodyBytes: int64(limits.BodyBytes), DescriptionBytes: int64(limits.DescriptionBytes),
			Nesting: limits.Nesting, IDsPerQuery: limits.IDsPerQuery,
		},
	}))
}
