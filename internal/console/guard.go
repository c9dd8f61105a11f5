package console

import (
	"net/http"

	"gridgate/federation/job"
	"gridgate/internal/httpjson"
)

// Guard keeps a page of another origin from acting. It goes round every front, since a browser sends its cookie, its
// certificate and a remembered password to them all. Other clients send none of the headers by which it judges.
func Guard(next http.Handler) http.Handler {
	origins := http.NewCrossOriginProtection()
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if origins.Check(r) != nil {
			httpjson.Reply(w, http.StatusForbidden, job.Errorf(job.Denied, "a page of another origin may not act here"))
			return
		}
		if r.Header.Get("Sec-Fetch-Dest") == "empty" {
			w = noChallenge{w}
		}
		next.ServeHTTP(w, r)
	})
}

// noChallenge keeps a browser from answering a script's request with its own box for a password, once a session has ended.
type noChallenge struct{ http.ResponseWriter }

// Unwrap is for http.ResponseController.
func (w noChallenge) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (w noChallenge) WriteHeader(status int) {
	if status == http.StatusUnauthorized {
		w.Header().Set("Www-Authenticate", `Bearer realm="gridgate"`)
	}
	w.ResponseWriter.WriteHeader(status)
}
