package audit

import (
	"context"
	"sync"
	"time"

	"gridgate/certs"
	"gridgate/federation/job"
)

// Trail is one request's way into the log. It travels in the request's context, so what the gateway does by itself
// leaves no line. A nil Trail notes nothing. It is safe for concurrent use.
type Trail struct {
	log   *Log
	begun time.Time

	mu     sync.Mutex
	caller Line
	// wrote and refused say which lines it has left.
	wrote, refused bool
	waited         bool
}

type trailKey struct{}

// Begin starts the trail of a request from a client's address.
func (l *Log) Begin(ctx context.Context, front, client string) (context.Context, *Trail) {
	if !l.on.Load() && l.Tally == nil {
		return ctx, nil
	}
	t := &Trail{log: l, begun: time.Now(), caller: Line{Front: front, Client: client}}
	return context.WithValue(ctx, trailKey{}, t), t
}

// From is the trail of the request that ctx belongs to.
func From(ctx context.Context) *Trail {
	t, _ := ctx.Value(trailKey{}).(*Trail)
	return t
}

func (t *Trail) locked(change func()) {
	if t != nil {
		t.mu.Lock()
		defer t.mu.Unlock()
		change()
	}
}

// Asks names the request in its front's own words.
func (t *Trail) Asks(request string) { t.locked(func() { t.caller.Request = request }) }

// Waits says that the request waits for a change, so that its length tells nothing of the gateway's speed.
func (t *Trail) Waits() { t.locked(func() { t.waited = true }) }

// Identify names the caller.
func (t *Trail) Identify(who certs.Identity) {
	t.locked(func() {
		t.caller.Who, t.caller.VO, t.caller.Account, t.caller.Admin = who.Name, who.VO, who.Account, who.Admin
	})
}

// Did logs what has been done.
func (t *Trail) Did(event Event) { t.locked(func() { t.add(event, Done, &job.Error{}) }) }

// Refuse logs a refusal, in the words that the client is told.
func (t *Trail) Refuse(event Event, refusal *job.Error) {
	t.locked(func() { t.refuse(event, refusal) })
}

// End logs a request that has not spoken for itself: one that was refused if there is a refusal, and otherwise any
// by an admin.
func (t *Trail) End(refusal *job.Error) {
	t.locked(func() {
		if refusal != nil && !t.refused {
			t.refuse(Event{}, refusal)
		} else if !t.wrote && t.caller.Admin {
			t.add(Event{Action: "request"}, Done, &job.Error{})
		}
		if t.log.Tally != nil && !t.waited {
			t.log.Tally.Answered(t.caller.Front, time.Since(t.begun))
		}
	})
}

func (t *Trail) refuse(event Event, refusal *job.Error) {
	if t.log.Tally != nil {
		t.log.Tally.Refused(t.caller.Front, refusal.Code)
	}
	if t.refused = true; refusal.Code == job.Internal {
		t.add(event, Failed, refusal)
	} else {
		t.add(event, Refused, refusal)
	}
}

func (t *Trail) add(event Event, outcome string, why *job.Error) {
	if !t.log.on.Load() {
		return
	}
	line := t.caller
	if event.Owner == line.Who {
		event.Owner = ""
	}
	if event.JobAccount == line.Account {
		event.JobAccount = ""
	}
	line.Event, line.Outcome, line.Code, line.Reason, t.wrote = event, outcome, why.Code, why.Message, true
	t.log.write(&line)
}
