package api

import (
	"context"
	"crypto/sha256"
	"fmt"
	"math"
	"net/http"
	"slices"
	"strconv"

	"gridgate/certs"
	"gridgate/federation"
	"gridgate/federation/job"
	"gridgate/internal/api/protocol"
	"gridgate/jsdl"
	"gridgate/soap"
	"gridgate/translators"
)

// WithoutGASS reads RSL's https URLs as web servers. Only a GRAM client runs a GASS server.
func WithoutGASS(description translators.Description) {
	if description.Language != translators.RSL {
		return
	}
	for _, spec := range description.Specs {
		for _, transfers := range [][]job.Transfer{spec.StageIn, spec.StageOut} {
			for i := range transfers {
				transfers[i].GASS = false
			}
		}
	}
}

// StartTogether names a multi-job after the request's key, if there is one, so that a repeat completes it.
func StartTogether(key string, specs []*job.Spec) {
	var name string
	if i := slices.IndexFunc(specs, func(spec *job.Spec) bool { return spec.Wishes.Reservation != "" }); i >= 0 && key != "" {
		name = fmt.Sprintf("%.16x", sha256.Sum256([]byte(string(specs[i].Wishes.Reservation)+" "+key)))
	}
	job.StartTogether(name, specs)
}

func (q *query) array() *translators.Array {
	array := translators.Array{Tasks: q.integer("array", 0, 1, math.MaxInt64), Start: q.anyInteger("array_start", 0), Step: q.anyInteger("array_step", 1)}
	switch {
	case array.Step == 0:
		q.refuse("array_step", "other than 0", q.Get("array_step"))
	case array.Tasks > 0:
		return &array
	case q.Has("array_start") || q.Has("array_step"):
		q.refuse("array", "given with array_start and array_step", q.Get("array"))
	}
	return nil
}

func (h *handler) submit(ctx context.Context, c *call) error {
	hold, array, key := c.query.flag("hold", false), c.query.array(), c.request.Header.Get(protocol.KeyHeader)
	if c.query.err != nil {
		return c.query.err
	}
	description, err := h.Descriptions.Read(c.request, array)
	if err == nil {
		err = makeRoom(ctx, len(description.Specs))
	}
	if err != nil {
		return err
	}
	submissions := h.submissionsOf(description, key, hold)
	results := make([]result, len(submissions))
	var alone, parts []int
	for i := range submissions {
		if results[i].place = i; submissions[i].Spec.Wishes.Together.Name == "" {
			alone = append(alone, i)
		} else {
			parts = append(parts, i)
		}
	}
	h.submitParts(ctx, c.who, submissions, results, parts)
	forEach(alone, func(i int) { results[i].summary, results[i].err = h.submitOne(ctx, c.who, submissions[i]) })
	if !slices.ContainsFunc(results, func(r result) bool { return r.err == nil }) {
		return results[0].err
	}
	h.replyForEach(ctx, c, http.StatusCreated, results)
	return nil
}

// submissionsOf gives the jobs their ids in the description's order, whichever is stored first.
func (h *handler) submissionsOf(description translators.Description, key string, hold bool) []federation.Submission {
	WithoutGASS(description)
	submissions, specs := make([]federation.Submission, len(description.Specs)), make([]*job.Spec, len(description.Specs))
	for i, spec := range description.Specs {
		s := &submissions[i]
		s.ID, s.Spec, s.Front, s.Key, specs[i] = h.Federation.NewID(), spec, front, key, &s.Spec
		translators.TakeUploads(&s.Spec)
		translators.TakeDownloads(&s.Spec)
		if key != "" && i > 0 {
			s.Key += "\x00" + strconv.Itoa(i) // which no other request's key can be
		}
		if hold {
			s.PauseAt = job.BeforeStageIn
		}
		if description.Document != nil {
			s.Source = federation.Source{Language: string(description.Language), Text: soap.Marshal(jsdl.Redact(description.Document))}
		}
	}
	StartTogether(key, specs)
	return submissions
}

func (h *handler) submitOne(ctx context.Context, who certs.Identity, submission federation.Submission) (job.Summary, error) {
	j, err := h.Federation.Submit(ctx, who, submission)
	if err != nil {
		return job.Summary{}, err
	}
	return h.summaryFor(ctx, who, j)
}

// submitParts stops at the first part of a multi-job that is refused. The federation then ends those before it.
func (h *handler) submitParts(ctx context.Context, who certs.Identity, submissions []federation.Submission, results []result, parts []int) {
	refused := map[string]int{}
	for _, i := range parts {
		r, name := &results[i], submissions[i].Spec.Wishes.Together.Name
		if first, broken := refused[name]; broken {
			r.err = job.Errorf(job.Invalid, "its multi-job cannot start: the job with the index %d was refused", first)
		} else if r.summary, r.err = h.submitOne(ctx, who, submissions[i]); r.err != nil {
			refused[name] = i
		}
	}
}
