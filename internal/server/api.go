package server

import (
	"net/http"

	"github.com/gorilla/mux"

	"gridgate/internal/admin"
	"gridgate/internal/api"
	"gridgate/internal/brokerhttp"
	"gridgate/internal/config"
	"gridgate/internal/files"
)

// routeAPI also makes the handler for the admin socket, which differs only in who its callers are.
func (s *Server) routeAPI(router *mux.Router, g *generation, sessions *files.Handler) {
	options := api.Options{
		Federation: s.federation, Identify: g.auth.Request, Whois: g.auth.Whois, Files: sessions, Reporter: s.reporter(g), Name: g.config.Name,
		Descriptions: descriptionLimits(&g.config.Limits), IDsPerQuery: g.config.Limits.IDsPerQuery, History: s.history, Log: s.log,
	}
	router.PathPrefix("/api/").Handler(api.NewHandler(options))
	options.Identify, options.Candid = admin.Identify, true
	g.localAPI = api.NewHandler(options)
}

func (s *Server) serveLocalAPI(w http.ResponseWriter, r *http.Request) {
	s.current.Load().localAPI.ServeHTTP(w, r)
}

func descriptionLimits(l *config.Limits) brokerhttp.DescriptionLimits {
	return brokerhttp.DescriptionLimits{Bytes: int64(min(l.BodyBytes, l.DescriptionBytes)), Nesting: l.Nesting, Jobs: l.JobsPerRequest}
}
