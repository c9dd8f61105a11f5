package server

import "github.com/gorilla/mux"

// routeBES adds the BES front's paths. s.url(g.config) is the base URL.
func (s *Server) routeBES(*mux.Router, *generation) {}
