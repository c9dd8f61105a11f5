package server

import (
	"maps"
	"net/http"
	"path"
	"strings"

	"github.com/gorilla/mux"

	"gridgate/bes"
	"gridgate/gram/ws"
	"gridgate/internal/info"
	"gridgate/internal/reservationws"
	"gridgate/internal/wsrfhost"
)

func (s *Server) wsrfHost(g *generation) *wsrfhost.Host {
	return &wsrfhost.Host{
		Federation: s.federation, Auth: g.auth, Outbound: g.outbound, BaseURL: s.url(g.config),
		BodyBytes: int64(g.config.Limits.BodyBytes), Nesting: g.config.Limits.Nesting, Log: s.log,
	}
}

func (s *Server) routeWSRF(router *mux.Router, g *generation) {
	host, limits := s.wsrfHost(g), g.config.Limits
	services := ws.Services(ws.Options{
		Host: host, Info: g.info, Keys: s.keys, Hostname: g.config.Hostname,
		DescriptionBytes: int64(limits.DescriptionBytes), JobsPerRequest: limits.JobsPerRequest,
	})
	maps.Copy(services, reservationws.Services(host))
	services[wsrfhost.ManagerService] = host.Handle(host.ServeManager, false)
	services[info.IndexService] = host.Handle(g.info.ServeIndex, true)
	serviceOf := func(r *http.Request) http.Handler {
		if name, found := strings.CutPrefix(path.Clean(r.URL.Path), wsrfhost.Path); found {
			return services[name]
		}
		return nil
	}
	router.MatcherFunc(func(r *http.Request, _ *mux.RouteMatch) bool { return serviceOf(r) != nil }).
		HandlerFunc(func(w http.ResponseWriter, r *http.Request) { serviceOf(r).ServeHTTP(w, r) })
}

func (s *Server) wsrfNotifier(g *generation) *wsrfhost.Notifier {
	return &wsrfhost.Notifier{
		Trust: g.trust, Host: g.host.Current, Outbound: g.outbound,
		Tellers: map[string]wsrfhost.Teller{
			bes.Front: bes.Teller(s.url(g.config)), ws.Front: ws.Teller(s.url(g.config)), reservationws.Front: reservationws.Teller(s.url(g.config)),
		},
	}
}
