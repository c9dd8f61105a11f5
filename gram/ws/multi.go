package ws

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/beevik/etree"

	"gridgate/certs"
	"gridgate/federation"
	"gridgate/federation/job"
	"gridgate/gram/jdd"
	"gridgate/internal/wsrfhost"
	"gridgate/soap/wsrf"
)

const (
	multiKind = "multi-job"
	// assemblyTime is how long the parts of a multi-job wait for the rest to be stored.
	assemblyTime = time.Hour
)

// createMulti starts all the parts or none. Each step can be repeated, so a repeat of the JobID completes a
// multi-job that a crash has left half made.
func (cr *creation) createMulti(ctx context.Context) (id job.ID, subscribed *wsrfhost.Subscribed, err error) {
	if id = cr.Federation.NewID(); cr.key != "" {
		sum := sha256.Sum256([]byte(cr.who.Name + "\x00" + cr.key))
		id = job.ID("multi-" + hex.EncodeToString(sum[:16]))
	}
	specs := make([]*job.Spec, len(cr.submissions))
	for i := range specs {
		specs[i] = &cr.submissions[i].Spec
	}
	job.StartTogether(string(id), specs)
	parts, err := cr.storeParts(ctx, id)
	if err == nil {
		var list []byte
		for _, part := range parts {
			list = fmt.Appendln(list, part)
		}
		cr.end = wsrfhost.Bounded(cr.end)
		err = cr.Federation.Keep(ctx, cr.who, federation.Resource{ID: id, Kind: multiKind, Expires: cr.end, Data: list})
	}
	if err == nil && cr.subscription != nil {
		subscribed, err = cr.Subscribe(ctx, cr.who, *cr.subscription, wsrfhost.Subject{Front: Front, ID: id}, parts...)
	}
	if err != nil {
		cr.discard(ctx, parts)
		return "", nil, err
	}
	for _, part := range parts {
		if _, err := cr.Federation.Commit(ctx, cr.who, part); err != nil {
			return "", nil, err
		}
	}
	return id, subscribed, nil
}

func (cr *creation) storeParts(ctx context.Context, multi job.ID) (parts []job.ID, err error) {
	for _, dryRun := range []bool{true, false} {
		for i, submission := range cr.submissions {
			submission.Key, submission.CommitWithin, submission.DryRun = fmt.Sprint(Front, " ", multi, " ", i), assemblyTime, dryRun
			j, err := cr.Federation.Submit(ctx, cr.who, submission)
			if err != nil {
				return parts, err
			}
			if !dryRun {
				parts = append(parts, j.ID)
			}
		}
	}
	return parts, nil
}

// discard removes the parts that have not been committed. Any that it misses fail when their time is up.
func (cr *creation) discard(ctx context.Context, parts []job.ID) {
	for _, part := range parts {
		if j, err := cr.Federation.Job(ctx, cr.who, part); err == nil && j.AwaitsCommit {
			_, _ = cr.Federation.DestroyAt(ctx, cr.who, part, time.Now())
		}
	}
}

// loadMulti leaves out the parts that have been destroyed by themselves.
func loadMulti(ctx context.Context, site *federation.Federation, who certs.Identity, id job.ID) (r *federation.Resource, parts []*job.Job, err error) {
	if r, err = site.Resource(ctx, who, multiKind, id); err != nil {
		return nil, nil, err
	}
	for part := range strings.FieldsSeq(string(r.Data)) {
		if j, err := site.Job(ctx, who, job.ID(part)); err == nil {
			parts = append(parts, j)
		} else if !job.HasCode(err, job.NotFound) {
			return nil, nil, err
		}
	}
	if len(parts) == 0 {
		return nil, nil, job.Errorf(job.NotFound, "the jobs of %s have all been destroyed", id)
	}
	return r, parts, nil
}

// sumUp is the status of the part that is least far on. Once all have ended, it is that of the first that
// failed, or else of the first that did not exit 0.
func sumUp(ed *jdd.Edition, parts []*job.Job) status {
	rank := func(j *job.Job) int {
		switch order := job.States(); {
		case !j.State.Final():
			return slices.Index(order, j.State)
		case j.Failure != nil:
			return len(order)
		case j.ExitCode != nil && *j.ExitCode != 0:
			return len(order) + 1
		default:
			return len(order) + 2
		}
	}
	part := slices.MinFunc(parts, func(a, b *job.Job) int { return rank(a) - rank(b) })
	return statusOf(ed, part, part.State)
}

func (s *server) serveMulti(ctx context.Context, c *wsrfhost.Call) (*etree.Element, error) {
	ed := editionOf(c)
	r, parts, err := loadMulti(ctx, s.Federation, c.Who, job.ID(wsrf.Key(c.Headers, resourceKey)))
	if err != nil {
		return nil, err
	}
	m := &managed{
		status: sumUp(ed, parts), parts: parts, subject: wsrfhost.Subject{Front: Front, ID: r.ID},
		document: ed.Multi.Name("managedMultiJobResourceProperties"),
	}
	m.lifetime = &wsrf.Lifetime{End: r.Expires, Set: func(end time.Time) (time.Time, error) {
		if _, err := s.JobLifetime(ctx, c.Who, r.Expires, m.ids()...).Set(end); err != nil {
			return end, err
		}
		return s.ResourceLifetime(ctx, c.Who, r).Set(end)
	}}
	m.own = []wsrf.Property{{Name: ed.Multi.Name("subJobEndpoint"), Values: func() (values []*etree.Element) {
		for _, id := range m.ids() {
			values = append(values, ed.WSRF.Write(ed.Multi.New("subJobEndpoint"), reference(ed, s.BaseURL, executableService, id)))
		}
		return values
	}}}
	return s.serveManaged(ctx, c, ed, m)
}
