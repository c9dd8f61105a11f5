package server

import (
	"net/http"
	"slices"
	"strings"

	"github.com/gorilla/mux"

	"gridgate/bes/protocol"
	"gridgate/internal/brokerhttp"
)

// withBroker adds /offers, /usage and /brokers, and returns the router as the listeners serve it.
func (s *Server) withBroker(router *mux.Router, g *generation) http.Handler {
	cfg := g.config
	registry := &brokerhttp.Registry{ID: s.federation.ID(), Trust: g.trust, Log: s.log}
	for i := range s.listeners.https {
		if own := "https://" + publicAddress(cfg.Advertise.HTTPS, cfg.Hostname, s.listeners.https[i:]); !slices.Contains(registry.Own, own) {
			registry.Own = append(registry.Own, own)
		}
	}
	for _, address := range cfg.Broker.Addresses {
		registry.Others = append(registry.Others, strings.TrimRight(address, "/"))
	}
	router.Handle(protocol.RegistryPath, registry)
	router.Handle("/offers", &brokerhttp.Offers{Federation: s.federation, Auth: g.auth, Limits: descriptionLimits(&cfg.Limits), Log: s.log})
	router.Handle("/usage", &brokerhttp.Usage{Reporter: s.reporter(g), Auth: g.auth})
	(&brokerhttp.Reservations{Federation: s.federation, Auth: g.auth, Log: s.log}).Route(router)
	return registry.Announce(router)
}
