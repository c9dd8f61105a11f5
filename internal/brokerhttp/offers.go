// Package brokerhttp serves the broker's JSON endpoints: /offers, /usage, /reservations, and the registry /brokers.
package brokerhttp

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"gridgate/certs"
	"gridgate/federation"
	"gridgate/federation/job"
	"gridgate/federation/reservation"
	"gridgate/internal/audit"
	"gridgate/internal/overload"
	"gridgate/translators"
)

// Offers answers the POST of a description, in any language, with an array of job.Offer.
type Offers struct {
	Federation *federation.Federation
	Auth       *certs.Authenticator
	// MaxBytes and Nesting bound the description.
	MaxBytes int64
	Nesting  int
	Log      *slog.Logger
}

var statuses = map[job.Code]int{
	job.Invalid: http.StatusBadRequest, job.Unsupported: http.StatusUnprocessableEntity, job.UnknownQueue: http.StatusUnprocessableEntity,
	job.Denied: http.StatusForbidden, job.OverLimit: http.StatusTooManyRequests, job.Closed: http.StatusServiceUnavailable,
	job.NotFound: http.StatusNotFound, job.WrongState: http.StatusConflict, reservation.NoRoom: http.StatusConflict,
}

func (o *Offers) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodPost {
		w.Header().Set("Allow", "POST")
		reply(w, http.StatusMethodNotAllowed, job.Errorf(job.Invalid, "POST a job's description here, for offers"))
		return
	}
	who, admitted := admit(w, r, o.Auth)
	if !admitted {
		return
	}
	text, err := io.ReadAll(http.MaxBytesReader(w, r.Body, o.MaxBytes))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		reply(w, http.StatusRequestEntityTooLarge,
			job.Errorf(job.OverLimit, "the description is larger than the limit of %d bytes (limits.description_bytes, limits.body_bytes)", o.MaxBytes))
		return
	} else if err != nil {
		reply(w, http.StatusBadRequest, job.Errorf(job.Invalid, "the description did not arrive whole"))
		return
	}
	var offers []job.Offer
	inquiry, err := o.inquiryOf(r.Context(), r.URL.RawQuery, text)
	if err == nil {
		offers, err = o.Federation.Offers(r.Context(), who, inquiry)
	}
	if err != nil {
		refuse(w, r, o.Log.With("who", who.Name), err)
		return
	}
	reply(w, http.StatusOK, offers)
}

func refuse(w http.ResponseWriter, r *http.Request, log *slog.Logger, err error) {
	if refusal := job.AsError(err); statuses[refusal.Code] != 0 {
		reply(w, statuses[refusal.Code], refusal)
	} else if reply(w, http.StatusInternalServerError, refusal); r.Context().Err() == nil {
		log.Error("a request failed", "path", r.URL.Path, "error", err)
	}
}

// admit answers a stranger itself.
func admit(w http.ResponseWriter, r *http.Request, auth *certs.Authenticator) (who certs.Identity, admitted bool) {
	who, cause := auth.Request(r)
	switch {
	case cause == nil:
		audit.From(r.Context()).Identify(who)
	case errors.Is(cause, certs.ErrBusy):
		reply(w, http.StatusServiceUnavailable, job.Errorf(job.Internal, "%v", cause))
	case errors.Is(cause, certs.ErrNoProof) || r.Header.Get("Authorization") != "":
		w.Header()["Www-Authenticate"] = []string{`Basic realm="gridgate", charset="UTF-8"`, `Bearer realm="gridgate"`}
		reply(w, http.StatusUnauthorized, job.Errorf(job.Denied, "%v", cause))
	default:
		reply(w, http.StatusForbidden, job.Errorf(job.Denied, "%v", cause))
	}
	return who, cause == nil
}

func (o *Offers) inquiryOf(ctx context.Context, rawQuery string, text []byte) (inquiry federation.Inquiry, err error) {
	query, err := url.ParseQuery(rawQuery)
	if err != nil {
		return inquiry, job.Errorf(job.Invalid, "the query cannot be read: %v", err)
	}
	for name := range query {
		switch value := query.Get(name); {
		case name == "firm" && value == "":
			inquiry.Firm = true
		case name == "firm":
			if inquiry.Firm, err = strconv.ParseBool(value); err != nil {
				return inquiry, job.Errorf(job.Invalid, "firm must be true or false, and is %.40q", value)
			}
		case name == "within":
			if inquiry.Within, err = time.ParseDuration(value); err != nil || inquiry.Within <= 0 {
				return inquiry, job.Errorf(job.Invalid, "within must be a length of time such as 2s, and is %.40q", value)
			}
		default:
			return inquiry, job.Errorf(job.Invalid, "there is no parameter %.40q, but there are firm and within", name)
		}
	}
	var description translators.Description
	crowded := overload.From(ctx).Expand(ctx, o.MaxBytes, func(limit int64) bool {
		description, err = translators.Read(text, translators.RSLOptions{MaxBytes: limit, MaxDepth: o.Nesting})
		return overload.Outgrew(err)
	})
	if err = cmp.Or(crowded, err); err != nil {
		return inquiry, err
	}
	if len(description.Specs) != 1 {
		return inquiry, job.Errorf(job.Unsupported, "offers are for one job, and the description has %d", len(description.Specs))
	}
	inquiry.Spec = description.Specs[0]
	translators.TakeUploads(&inquiry.Spec)
	return inquiry, nil
}

func reply[T any](w http.ResponseWriter, status int, body T) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // a client that has gone cannot be told
}
