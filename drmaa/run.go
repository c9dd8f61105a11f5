package drmaa

import (
	"context"
	"net/http"
	"net/url"
	"strconv"

	"gridgate/federation/job"
	"gridgate/internal/api/protocol"
	"gridgate/translators"
)

// Index stands for each job's number in the name, the arguments, the variables, the paths and the URLs of a bulk's Template.
const Index = "$drmaa_incr_ph$"

// largestBulk is a gateway's default for limits.jobs_per_request.
const largestBulk = 100_000

// Template is a job to run. Its output is discarded unless Stdout and Stderr name files. A transfer's login goes in its URL.
type Template struct {
	job.Spec
	// Hold keeps the job from starting until Release.
	Hold bool
	// Key makes a repeat return the first call's jobs, and start none.
	Key string
}

// Run submits a job, and returns once the gateway has stored it.
func (s *Session) Run(ctx context.Context, template Template) (job.ID, error) {
	ids, err := s.submit(ctx, &template, []job.Spec{template.Spec})
	if len(ids) == 0 {
		return "", err
	}
	return ids[0], err
}

// RunBulk submits a job for each Index from first to last, by step. If some are refused, the ids of the others come with the error.
func (s *Session) RunBulk(ctx context.Context, template Template, first, last, step int) ([]job.ID, error) {
	switch {
	case first < 0 || last < first || step < 1:
		return nil, job.Errorf(job.Invalid, "a bulk needs 0 <= first <= last and a step of at least 1, and has %d, %d and %d", first, last, step)
	case (last-first)/step >= largestBulk:
		return nil, job.Errorf(job.OverLimit, "a bulk has at most %d jobs", largestBulk)
	case template.Sweep != nil:
		return nil, job.Errorf(job.Invalid, "the template is a sweep already, so it cannot be run in bulk too")
	}
	// Each is a job of its own, since a sweep's members cannot be released or disposed of one by one.
	specs, all := make([]job.Spec, (last-first)/step+1), template.Spec
	all.Sweep = &job.Sweep{Loops: []job.Loop{{Series: []job.Series{{Words: []string{Index}, Start: int64(first), Step: int64(step), Count: int64(len(specs))}}}}}
	for i := range specs {
		specs[i] = all.Member(int64(i))
	}
	return s.submit(ctx, &template, specs)
}

func (s *Session) submit(ctx context.Context, template *Template, specs []job.Spec) (ids []job.ID, err error) {
	plain := template.Spec
	plain.Sweep = nil
	if _, lost, _ := translators.Write(translators.JSON, []job.Spec{plain}); len(lost) > 0 { // the request meets any error again
		return nil, job.Errorf(job.Unsupported, "the job would not arrive as it is: %s", lost[0])
	}
	outcome, err := protocol.Call[protocol.Outcome](ctx, s.api, protocol.Request{
		Method: http.MethodPost, Path: "/jobs", Query: url.Values{"hold": {strconv.FormatBool(template.Hold)}}, Key: template.Key, Body: specs,
	})
	if err != nil {
		return nil, err
	}
	for _, j := range outcome.Jobs {
		ids = append(ids, j.ID)
	}
	return ids, outcome.Err()
}
