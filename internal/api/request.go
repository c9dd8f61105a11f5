package api

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"math"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"gridgate/federation/job"
	"gridgate/internal/api/protocol"
	"gridgate/internal/overload"
	"gridgate/internal/usage"
)

// query is a request's parameters. One that is left out, or empty, takes its default.
type query struct {
	url.Values
	// err is the first fault in those that have been read.
	err error
}

// parseQuery refuses a parameter that it does not know, since a misspelt filter would otherwise let every job through.
func parseQuery(raw string, known []string) (*query, error) {
	values, err := url.ParseQuery(raw)
	if err != nil {
		return nil, job.Errorf(job.Invalid, "the query cannot be read: %v", err)
	}
	for name, given := range values {
		switch {
		case len(known) == 0:
			return nil, job.Errorf(job.Invalid, "there is no parameter %.40q: this route takes none", name)
		case !slices.Contains(known, name):
			return nil, job.Errorf(job.Invalid, "there is no parameter %.40q, but there are %s", name, strings.Join(known, ", "))
		case len(given) > 1 && name != "state":
			return nil, job.Errorf(job.Invalid, "%s is given more than once", name)
		}
	}
	return &query{Values: values}, nil
}

func (q *query) refuse(name, wanted, given string) {
	q.err = cmp.Or[error](q.err, job.Errorf(job.Invalid, "%s must be %s, and is %.40q", name, wanted, given))
}

func (q *query) integer(name string, otherwise, least, most int64) int64 {
	text := q.Get(name)
	n, err := strconv.ParseInt(text, 10, 64)
	switch {
	case text == "":
	case err != nil:
		q.refuse(name, "a whole number", text)
	case n < least:
		q.refuse(name, "at least "+strconv.FormatInt(least, 10), text)
	case n > most:
		q.refuse(name, "at most "+strconv.FormatInt(most, 10), text)
	default:
		return n
	}
	return otherwise
}

func (q *query) anyInteger(name string, otherwise int64) int64 {
	return q.integer(name, otherwise, math.MinInt64, math.MaxInt64)
}

// flag takes a name with no value for true.
func (q *query) flag(name string, otherwise bool) bool {
	if !q.Has(name) {
		return otherwise
	}
	set, err := strconv.ParseBool(cmp.Or(q.Get(name), "true"))
	if err != nil {
		q.refuse(name, "true or false", q.Get(name))
	}
	return set
}

func (q *query) states(name string) (states []job.State) {
	for _, word := range strings.FieldsFunc(strings.Join(q.Values[name], ","), func(r rune) bool { return r == ',' }) {
		if state := job.State(word); !slices.Contains(job.States(), state) {
			q.refuse(name, "among "+spell(job.States()), word)
		} else if !slices.Contains(states, state) {
			states = append(states, state)
		}
	}
	return states
}

func spell[Word ~string](words []Word) string {
	texts := make([]string, len(words))
	for i, word := range words {
		texts[i] = string(word)
	}
	return strings.Join(texts, ", ")
}

func (q *query) month(name string) time.Time {
	month, err := usage.ParseMonth(q.Get(name))
	if err != nil && q.Get(name) != "" {
		q.refuse(name, "a month such as 2026-03", q.Get(name))
	}
	return month
}

// timeout is in seconds.
func (q *query) timeout(otherwise time.Duration) float64 {
	text := q.Get("timeout_s")
	seconds, err := strconv.ParseFloat(text, 64)
	if text == "" {
		return otherwise.Seconds()
	} else if valid := err == nil && seconds >= 0; !valid {
		q.refuse("timeout_s", "a number of seconds that is not negative", text)
		return 0
	}
	return seconds
}

// patience ends a long poll when its time is up, or when it holds memory that another request needs.
func patience(ctx context.Context, seconds float64) (context.Context, context.CancelFunc) {
	ctx, timedOut := context.WithTimeout(ctx, time.Duration(min(seconds, protocol.LongestWait.Seconds())*float64(time.Second)))
	ctx, yielded := overload.From(ctx).Yielding(ctx)
	return ctx, func() { yielded(); timedOut() }
}

// ranOut reports whether an error says no more than that a wait has ended.
func ranOut(waiting context.Context, err error) bool {
	return waiting.Err() != nil && errors.Is(err, waiting.Err())
}

// bodyOf reads a request's one JSON value. The listener has bounded its size.
func bodyOf[T any](c *call) (body T, err error) {
	decoder := json.NewDecoder(c.request.Body)
	decoder.DisallowUnknownFields()
	err = decoder.Decode(&body)
	switch mismatch, mistyped := errors.AsType[*json.UnmarshalTypeError](err); {
	case errors.Is(err, io.EOF):
		return body, job.Errorf(job.Invalid, "the request needs a JSON object as its body")
	case mistyped:
		return body, job.Errorf(job.Invalid, "%s cannot be a JSON %.40s", cmp.Or(mismatch.Field, "the body"), mismatch.Value)
	case err != nil:
		return body, job.Errorf(job.Invalid, "the body cannot be read as JSON: %.200s", strings.TrimPrefix(err.Error(), "json: "))
	}
	if _, err := decoder.Token(); !errors.Is(err, io.EOF) {
		return body, job.Errorf(job.Invalid, "the body goes on after its JSON object")
	}
	return body, nil
}

// distinct gives the place at which each id is first named, once there is room for a reply about them all.
func (h *handler) distinct(ctx context.Context, ids []job.ID) (places []int, err error) {
	if len(ids) > h.IDsPerQuery {
		return nil, job.Errorf(job.Invalid, "the request names %d jobs, and the limit is %d (limits.ids_per_query)", len(ids), h.IDsPerQuery)
	}
	seen := map[job.ID]bool{}
	for i, id := range ids {
		if !seen[id] {
			places, seen[id] = append(places, i), true
		}
	}
	return places, makeRoom(ctx, len(places))
}

func makeRoom(ctx context.Context, jobs int) error {
	if jobs <= overload.ManyItems {
		return nil
	}
	return overload.From(ctx).Enlarge(ctx)
}
