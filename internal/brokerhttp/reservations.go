package brokerhttp

import (
	"cmp"
	"context"
	"encoding/json"
	"io"
	"log/slog"
	"net/http"
	"strings"
	"time"

	"github.com/gorilla/mux"

	"gridgate/certs"
	"gridgate/federation"
	"gridgate/federation/job"
	"gridgate/federation/reservation"
	"gridgate/internal/api/protocol"
	"gridgate/internal/codec"
	"gridgate/internal/httpjson"
)

const maxOrderBytes = 1 << 20

// Reservations serves /reservations, /availability and /barriers.
type Reservations struct {
	Federation *federation.Federation
	Auth       *certs.Authenticator
	Log        *slog.Logger
}

// Route adds the paths to a router.
func (s *Reservations) Route(router *mux.Router) {
	const one, command = "/reservations/{id}", "/reservations/{id}/commands/{command}"
	router.Handle("/availability", signedIn(s, s.Availability)).Methods(http.MethodGet)
	router.Handle("/reservations", signedIn(s, s.List)).Methods(http.MethodGet)
	router.Handle(one, signedIn(s, s.get)).Methods(http.MethodGet)
	router.Handle(command, signedIn(s, s.get)).Methods(http.MethodGet)
	router.Handle(command, signedIn(s, s.order)).Methods(http.MethodPut)
	router.Handle(command+"/{verb:commit|abort}", signedIn(s, s.decide)).Methods(http.MethodPost)
	router.HandleFunc(one+"/decisions/{try}", s.decision).Methods(http.MethodGet)
	router.HandleFunc("/barriers/{id}", s.arrive).Methods(http.MethodPost)
}

func signedIn[T any](s *Reservations, answer func(*http.Request, certs.Identity) (T, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		who, admitted := httpjson.Admit(w, r, s.Auth.Request)
		if !admitted {
			return
		}
		if body, err := answer(r, who); err != nil {
			httpjson.Refuse(w, r, s.Log, err)
		} else {
			httpjson.Reply(w, http.StatusOK, body)
		}
	}
}

func idsOf(r *http.Request) (id, command job.ID) {
	return job.ID(mux.Vars(r)["id"]), job.ID(mux.Vars(r)["command"])
}

// Availability answers /availability.
func (s *Reservations) Availability(r *http.Request, who certs.Identity) ([]reservation.Timeline, error) {
	var window reservation.Window
	for name, into := range map[string]*time.Time{"start": &window.Start, "end": &window.End} {
		if text := r.URL.Query().Get(name); text != "" && (into.UnmarshalText([]byte(text)) != nil || !codec.Holds(*into)) {
			return nil, job.Errorf(job.Invalid, "%s must be a time such as 2030-01-31T18:00:00Z, and is %.40q", name, text)
		}
	}
	return s.Federation.Availability(r.Context(), who, r.URL.Query().Get("queue"), window)
}

// List answers /reservations.
func (s *Reservations) List(r *http.Request, who certs.Identity) ([]*reservation.Reservation, error) {
	all := []*reservation.Reservation{}
	for one, err := range s.Federation.Reservations(r.Context(), who) {
		if err != nil {
			return nil, err
		}
		if !one.State.Final() || r.URL.Query().Has("all") {
			all = append(all, one)
		}
	}
	return all, nil
}

// get waits, for a command, while that is in a state that the query names as after.
func (s *Reservations) get(r *http.Request, who certs.Identity) (*reservation.Reservation, error) {
	return s.await(r, who, func(c *reservation.Command) bool { return string(c.State) != r.URL.Query().Get("after") })
}

func (s *Reservations) await(r *http.Request, who certs.Identity, until func(*reservation.Command) bool) (*reservation.Reservation, error) {
	ctx, cancel := context.WithTimeout(r.Context(), protocol.LongestWait)
	defer cancel()
	id, command := idsOf(r)
	latest, err := s.Federation.AwaitReservation(ctx, who, id, func(now *reservation.Reservation) bool {
		return now.Command(command) == nil || until(now.Command(command))
	})
	switch {
	case latest == nil || (err != nil && ctx.Err() == nil):
		return nil, err
	case command != "" && latest.Command(command) == nil:
		return nil, job.Errorf(job.NotFound, "reservation %s has no command %.64q", id, command)
	}
	return latest, nil
}

func (s *Reservations) order(r *http.Request, who certs.Identity) (*reservation.Reservation, error) {
	var order reservation.Order
	decoder := json.NewDecoder(io.LimitReader(r.Body, maxOrderBytes))
	decoder.DisallowUnknownFields() // a requirement is never dropped
	if err := decoder.Decode(&order); err != nil {
		return nil, job.Errorf(job.Invalid, "the order is not JSON of at most 1 MiB in the form that is documented: %.200s", strings.TrimPrefix(err.Error(), "json: "))
	}
	order.Reservation, order.Command = idsOf(r)
	if _, _, err := s.Federation.Order(r.Context(), who, order); err != nil {
		return nil, err
	}
	return s.await(r, who, func(c *reservation.Command) bool {
		return c.State.Final() || (c.State == reservation.Prepared && !order.Commit)
	})
}

func (s *Reservations) decide(r *http.Request, who certs.Identity) (*reservation.Reservation, error) {
	id, command := idsOf(r)
	verdict := cmp.Or(map[string]reservation.CommandState{"commit": reservation.Committed}[mux.Vars(r)["verb"]], reservation.Aborted)
	if _, err := s.Federation.Decide(r.Context(), who, id, command, verdict); err != nil {
		return nil, err
	}
	return s.await(r, who, func(c *reservation.Command) bool { return c.State.Final() })
}

func (s *Reservations) decision(w http.ResponseWriter, r *http.Request) {
	id, _ := idsOf(r)
	if verdict, err := s.Federation.Decision(r.Context(), id, mux.Vars(r)["try"], r.URL.Query().Get("pass")); err != nil {
		httpjson.Refuse(w, r, s.Log, err)
	} else {
		httpjson.Reply(w, http.StatusOK, verdict)
	}
}

// arrive answers a shell script, so in plain text.
func (s *Reservations) arrive(w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithTimeout(r.Context(), protocol.LongestWait)
	defer cancel()
	id, _ := idsOf(r)
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	switch hosts, err := s.Federation.Arrive(ctx, id, r.URL.Query().Get("pass"), r.URL.Query().Get("host")); {
	case err != nil:
		http.Error(w, job.AsError(err).Message, httpjson.StatusOf(err))
	case hosts == nil:
		w.WriteHeader(http.StatusAccepted)
	default:
		_, _ = io.WriteString(w, strings.Join(hosts, " ")) // a part that did not hear asks again
	}
}
