package console

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"strings"
	"time"

	"gridgate/certs"
	"gridgate/federation/job"
	"gridgate/internal/audit"
	"gridgate/internal/httpjson"
)

// CookiePrefix makes a browser take the cookie only from this host, and only over HTTPS.
const CookiePrefix = "__Host-"

// cookie is named after the gateway, since a browser gives all ports of a host the same cookies.
func (c *Console) cookie(secret string, maxAge int) *http.Cookie {
	return &http.Cookie{
		Name: CookiePrefix + "gridgate-" + c.Federation.ID(), Value: secret, MaxAge: maxAge,
		Path: "/", Secure: true, HttpOnly: true, SameSite: http.SameSiteStrictMode,
	}
}

// secretOf is empty for a request that has no cookie, or that brings its own token or password.
func (c *Console) secretOf(r *http.Request) string {
	if r.Header.Get("Cookie") == "" || r.Header.Get("Authorization") != "" {
		return ""
	}
	if cookie, err := r.Cookie(c.cookie("", 0).Name); err == nil {
		return cookie.Value
	}
	return ""
}

type claimKey struct{}

// Identify is Auth.Remember, but believes a session before a certificate, which a browser may offer unasked.
func (c *Console) Identify(r *http.Request) context.Context {
	ctx, secret := r.Context(), c.secretOf(r)
	if secret == "" {
		return c.Auth.Remember(r)
	}
	claim, err := c.find(ctx, sessionKind, secret)
	switch {
	case err != nil:
		return c.Auth.Vouch(ctx, certs.Identity{}, job.AsError(err))
	case claim == nil:
		return c.Auth.Remember(r)
	}
	who, err := c.judge(ctx, claim)
	if err != nil {
		who = certs.Identity{}
	}
	return c.Auth.Vouch(context.WithValue(ctx, claimKey{}, claim), who, err)
}

// visitor is what the pages know of whoever is signed in.
type visitor struct {
	Site  string `json:"site"`
	Name  string `json:"name"`
	Admin bool   `json:"admin"`
	// Session says that signing out has an effect, which with a certificate it cannot.
	Session bool `json:"session"`
}

func (c *Console) serveVisitor(w http.ResponseWriter, r *http.Request) {
	switch who, err := c.Auth.Request(r); {
	case errors.Is(err, certs.ErrNoProof):
		httpjson.Reply(w, http.StatusOK, visitor{Site: c.Name}) // a first visit is no refusal
	case job.HasCode(err, job.Internal), errors.Is(err, certs.ErrBusy):
		httpjson.Reply(w, http.StatusServiceUnavailable, job.AsError(err))
	case err != nil:
		http.SetCookie(w, c.cookie("", -1)) // a session that no longer stands would keep a certificate out
		httpjson.Refuse(w, r, c.Log, job.Errorf(job.Denied, "%v", err))
	default:
		audit.From(r.Context()).Identify(who)
		httpjson.Reply(w, http.StatusOK, visitor{c.Name, who.Name, who.Admin, r.Context().Value(claimKey{}) != nil})
	}
}

func (c *Console) claimIn(r *http.Request) (*claim, error) {
	var given struct{ Token, Link string }
	if err := json.NewDecoder(r.Body).Decode(&given); err != nil || (given.Token == "") == (given.Link == "") {
		return nil, job.Errorf(job.Invalid, "give either a token or a link")
	}
	if given.Token != "" {
		// A token that was copied from a terminal or a header may be wrapped, or have its scheme.
		return &claim{Token: strings.TrimPrefix(strings.Join(strings.Fields(given.Token), ""), "Bearer")}, nil
	}
	claim, err := c.take(r.Context(), linkKind, given.Link)
	if claim == nil && err == nil {
		err = job.Errorf(job.Denied, "this link has been used or has expired: `gridgate admin console` makes another")
	}
	return claim, err
}

func (c *Console) signIn(w http.ResponseWriter, r *http.Request) {
	claim, err := c.claimIn(r)
	if err != nil {
		httpjson.Refuse(w, r, c.Log, err)
		return
	}
	secret, who, err := c.keep(r.Context(), sessionKind, claim, time.Now().Add(sessionLifetime))
	if err != nil {
		httpjson.Refuse(w, r, c.Log, err)
		return
	}
	trail := audit.From(r.Context())
	trail.Identify(who)
	trail.Did(audit.Event{Action: "sign-in", Target: claim.Admin})
	http.SetCookie(w, c.cookie(secret, int(sessionLifetime.Seconds())))
	httpjson.Reply(w, http.StatusOK, visitor{c.Name, who.Name, who.Admin, true})
}

func (c *Console) signOut(w http.ResponseWriter, r *http.Request) {
	if secret := c.secretOf(r); secret != "" {
		who, _ := c.Auth.Request(r) // one who is banned may sign out too
		audit.From(r.Context()).Identify(who)
		if _, err := c.take(r.Context(), sessionKind, secret); err != nil {
			httpjson.Refuse(w, r, c.Log, err)
			return
		}
		audit.From(r.Context()).Did(audit.Event{Action: "sign-out"})
	}
	http.SetCookie(w, c.cookie("", -1))
	httpjson.Reply(w, http.StatusOK, visitor{Site: c.Name})
}
