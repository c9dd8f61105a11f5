// Package api serves the JSON API under /api/v1, which openapi.yaml describes. The HTTPS listener, the console and the
// admin socket each give it their own way to tell who is calling.
package api

import (
	"net/http"

	"gridgate/certs"
)

// Identify tells who sent a request, as certs.Authenticator.Request does. It is Options.Identify, which
// internal/server/api.go sets for the HTTPS listener.
type Identify func(*http.Request) (certs.Identity, error)
