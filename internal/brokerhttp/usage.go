package brokerhttp

import (
	"net/http"

	"gridgate/certs"
	"gridgate/federation/job"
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
		reply(w, http.StatusMethodNotAllowed, job.Errorf(job.Invalid, "GET a report of your usage here"))
		return
	}
	if who, admitted := admit(w, r, u.Auth); admitted {
		if err := u.Serve(w, r, who); err != nil {
			refuse(w, r, u.Log.With("who", who.Name), err)
		}
	}
}
