package admin

import (
	"context"
	"encoding/json"
	"net/http"

	"gridgate/certs"
	"gridgate/federation/job"
	"gridgate/internal/api/protocol"
	"gridgate/internal/audit"
	"gridgate/internal/httpjson"
)

// NewHandler serves a listener from Listen, on a server whose ConnContext is NotePeer. The API must tell its callers
// by Identify. Verbs that only make sense on the gateway's own host are added to the result.
func NewHandler(api http.HandlerFunc) *http.ServeMux {
	routes := http.NewServeMux()
	routes.Handle(protocol.Root+"/", api)
	return routes
}

// handle serves one verb. Its errors go to an admin, so they are given in full.
func handle(routes *http.ServeMux, verb string, serve func(http.ResponseWriter, *http.Request, certs.Identity) error) {
	routes.HandleFunc("POST /"+verb, func(w http.ResponseWriter, r *http.Request) {
		audit.From(r.Context()).Asks(verb)
		if who, admitted := httpjson.Admit(w, r, Identify); !admitted {
			return
		} else if err := serve(w, r, who); err != nil {
			httpjson.Reply(w, httpjson.StatusOf(err), &job.Error{Code: job.AsError(err).Code, Message: err.Error()})
		}
	})
}

// route is handle for a verb that takes and gives one JSON value.
func route[In, Out any](routes *http.ServeMux, verb string, serve func(context.Context, certs.Identity, In) (Out, error)) {
	handle(routes, verb, func(w http.ResponseWriter, r *http.Request, who certs.Identity) error {
		var in In
		if err := json.NewDecoder(r.Body).Decode(&in); err != nil {
			return err
		}
		out, err := serve(r.Context(), who, in)
		if err == nil {
			httpjson.Reply(w, http.StatusOK, out)
		}
		return err
	})
}
