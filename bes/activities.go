package bes

import (
	"context"
	"regexp"
	"strconv"
	"time"

	"github.com/beevik/etree"
	"golang.org/x/sync/errgroup"

	"gridgate/bes/protocol"
	"gridgate/federation/job"
	"gridgate/internal/overload"
)

const (
	// longestWait bounds gg:Wait, below the idle time that proxies commonly allow.
	longestWait = 50 * time.Second
	// cancelWait is how long TerminateActivities gives jobs to stop, so that the client's next query finds
	// them Cancelled. They stop regardless.
	cancelWait = 5 * time.Second
	// concurrentWrites lets the changes of one request share the store's syncs.
	concurrentWrites = 64
	// longestID is beyond any job's, and keeps a fault that quotes one short.
	longestID = 256
)

// activity is one item of a vector operation.
type activity struct {
	id         job.ID
	identifier *etree.Element
	err        error
}

// activities reads the identifiers in the request.
func (h *handler) activities(c *call) ([]activity, error) {
	identifiers := factory.Children(c.Body, "ActivityIdentifier")
	if len(identifiers) > h.Limits.IDsPerQuery {
		return nil, blame("ActivityIdentifier", job.Invalid, "the request names %d activities, and the limit is %d (limits.ids_per_query)",
			len(identifiers), h.Limits.IDsPerQuery)
	}
	if len(c.Body.SelectElements("ActivityIdentifier")) > len(identifiers) {
		return nil, blame("ActivityIdentifier", job.Invalid, "an ActivityIdentifier is not in the namespace %s", factory.URI)
	}
	activities := make([]activity, len(identifiers))
	for i, identifier := range identifiers {
		a := activity{id: protocol.ReadReference(identifier), identifier: identifier}
		if a.id = a.id[:min(len(a.id), longestID)]; a.id == "" {
			a.err = job.Errorf(job.NotFound, "the ActivityIdentifier names no job: it needs an ID parameter, or ?res=ID in its Address")
		}
		activities[i] = a
	}
	return activities, nil
}

func (h *handler) statuses(ctx context.Context, c *call, reply *etree.Element) error {
	activities, err := h.activities(c)
	if err != nil {
		return err
	}
	if wait := gg.Child(c.Body, "Wait"); wait != nil {
		seconds, err := strconv.ParseFloat(wait.SelectAttrValue("seconds", ""), 64)
		if valid := err == nil && seconds >= 0; !valid {
			return blame("Wait", job.Invalid, "gg:Wait needs the attribute seconds, with a number that is not negative")
		}
		h.awaitFinal(ctx, c, activities, time.Duration(min(seconds, longestWait.Seconds())*float64(time.Second)))
	}
	h.respondToEach(ctx, c, reply, activities, func(a activity, response *etree.Element) error {
		j, err := h.job(ctx, c, a)
		if err == nil {
			protocol.AddStatus(response, j.Summary())
		}
		return err
	})
	return nil
}

func (h *handler) job(ctx context.Context, c *call, a activity) (*job.Job, error) {
	if a.err != nil {
		return nil, a.err
	}
	return h.Federation.Job(ctx, c.who, a.id)
}

// awaitFinal returns when every job is final, or the time is up.
func (h *handler) awaitFinal(ctx context.Context, c *call, activities []activity, atMost time.Duration) {
	ctx, cancel := context.WithTimeout(ctx, atMost)
	defer cancel()
	ctx, yielded := overload.From(ctx).Yielding(ctx)
	defer yielded()
	for _, a := range activities {
		if a.err == nil && ctx.Err() == nil {
			// The reply is read afresh, and meets any error again.
			_, _ = h.Federation.Wait(ctx, c.who, a.id, func(j *job.Job) bool { return j.State.Final() })
		}
	}
}

// changeEach applies a change to every activity, and keeps each one's error.
func (h *handler) changeEach(ctx context.Context, c *call, activities []activity, change func(job.ID) error) {
	var group errgroup.Group
	group.SetLimit(concurrentWrites)
	for i := range activities {
		a := &activities[i]
		group.Go(func() error {
			if a.err == nil {
				a.err = h.withStatus(ctx, c, a.id, change(a.id))
			}
			return nil
		})
	}
	_ = group.Wait() // each error is in its activity
}

// draftClients were built from a draft of the schema, which has Cancelled for Terminated. Newer clients share
// their User-Agent, so these get both elements.
var draftClients = regexp.MustCompile(`^(gSOAP/2\.7|Axis/1\.4)(\D|$)`)

func (h *handler) terminate(ctx context.Context, c *call, reply *etree.Element) error {
	activities, err := h.activities(c)
	if err != nil {
		return err
	}
	h.changeEach(ctx, c, activities, func(id job.ID) error {
		_, err := h.Federation.Cancel(ctx, c.who, id)
		return err
	})
	h.awaitFinal(ctx, c, activities, cancelWait)
	draft := draftClients.MatchString(c.request.UserAgent())
	h.respondToEach(ctx, c, reply, activities, func(a activity, response *etree.Element) error {
		done := strconv.FormatBool(a.err == nil)
		if draft {
			factory.AddText(response, "Cancelled", done)
		}
		factory.AddText(response, "Terminated", done)
		return a.err
	})
	return nil
}

func (h *handler) clean(ctx context.Context, c *call, reply *etree.Element) error {
	return h.confirmEach(ctx, c, reply, "Cleaned", func(id job.ID) error { return h.Federation.Clean(ctx, c.who, id) })
}

// confirmEach applies a change to every activity, and answers with a gg flag for each.
func (h *handler) confirmEach(ctx context.Context, c *call, reply *etree.Element, flag string, change func(job.ID) error) error {
	activities, err := h.activities(c)
	if err != nil {
		return err
	}
	h.changeEach(ctx, c, activities, change)
	h.respondToEach(ctx, c, reply, activities, func(a activity, response *etree.Element) error {
		gg.AddText(response, flag, strconv.FormatBool(a.err == nil))
		return a.err
	})
	return nil
}
