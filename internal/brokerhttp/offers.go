// Package brokerhttp serves the broker's JSON endpoints: /offers, /usage, /reservations, and the registry /brokers.
package brokerhttp

import (
	"log/slog"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"gridgate/certs"
	"gridgate/federation"
	"gridgate/federation/job"
	"gridgate/internal/httpjson"
	"gridgate/translators"
)

// Offers answers the POST of a description, in any language, with an array of job.Offer.
type Offers struct {
	Federation *federation.Federation
	Auth       *certs.Authenticator
	Limits     DescriptionLimits
	Log        *slog.Logger
}

func (o *Offers) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodPost {
		w.Header().Set("Allow", "POST")
		httpjson.Reply(w, http.StatusMethodNotAllowed, job.Errorf(job.Invalid, "POST a job's description here, for offers"))
		return
	}
	who, admitted := httpjson.Admit(w, r, o.Auth.Request)
	if !admitted {
		return
	}
	var offers []job.Offer
	inquiry, err := o.inquiryOf(r)
	if err == nil {
		offers, err = o.Federation.Offers(r.Context(), who, inquiry)
	}
	if err != nil {
		httpjson.Refuse(w, r, o.Log.With("who", who.Name), err)
		return
	}
	httpjson.Reply(w, http.StatusOK, offers)
}

func (o *Offers) inquiryOf(r *http.Request) (inquiry federation.Inquiry, err error) {
	query, err := url.ParseQuery(r.URL.RawQuery)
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
	description, err := o.Limits.Read(r, nil)
	if err != nil {
		return inquiry, err
	}
	if len(description.Specs) != 1 {
		return inquiry, job.Errorf(job.Unsupported, "offers are for one job, and the description has %d", len(description.Specs))
	}
	inquiry.Spec = description.Specs[0]
	translators.TakeUploads(&inquiry.Spec)
	return inquiry, nil
}
