package brokerhttp

import (
	"net/http"

	"gridgate/certs"
	"gridgate/federation/job"
	"gridgate/internal/httpjson"
	"gridgate/internal/usage"
)

// Usage answers a GET with a report of the caller's usage.
type Usage struct {
	usage.Reporter
	Auth *certs.Authenticator
}

func (u *Usage) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodGet {
		w.Header().Set("Allow", "GET")
		httpjson.Reply(w, http.StatusMethodNotAllowed, job.Errorf(job.Invalid, "GET a report of your usage here"))
		return
	}
	if who, admitted := httpjson.Admit(w, r, u.Auth.Request); admitted {
		if err := u.Serve(w, r, who); err != nil {
			httpjson.Refuse(w, r, u.Log.With("who", who.Name), err)
		}
	}
}
