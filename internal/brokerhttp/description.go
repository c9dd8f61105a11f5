package brokerhttp

import (
	"cmp"
	"crypto/rand"
	"errors"
	"io"
	"net/http"

	"gridgate/federation/job"
	"gridgate/internal/overload"
	"gridgate/translators"
)

// DescriptionLimits bound the description that a request carries.
type DescriptionLimits struct {
	Bytes         int64
	Nesting, Jobs int
}

// Read translates a request's body, in whichever language it is. With an array, each of its jobs becomes a sweep.
func (l DescriptionLimits) Read(r *http.Request, array *translators.Array) (description translators.Description, err error) {
	text, err := io.ReadAll(io.LimitReader(r.Body, l.Bytes+1))
	if err != nil {
		return description, job.Errorf(job.Invalid, "the description did not arrive whole")
	}
	if int64(len(text)) > l.Bytes {
		return description, errors.Join(overload.ErrTooLarge,
			job.Errorf(job.OverLimit, "the description is larger than the limit of %d bytes (limits.description_bytes, limits.body_bytes)", l.Bytes))
	}
	crowded := overload.From(r.Context()).Expand(r.Context(), l.Bytes, func(limit int64) bool {
		options := translators.RSLOptions{MaxBytes: limit, MaxDepth: l.Nesting, MaxJobs: l.Jobs, Unique: "_" + rand.Text()}
		if array == nil {
			description, err = translators.Read(text, options)
		} else {
			description, err = translators.ReadArray(text, options, *array)
		}
		return overload.Outgrew(err)
	})
	if jobs := len(description.Specs); err == nil && jobs > l.Jobs {
		err = errors.Join(overload.ErrTooLarge, job.Errorf(job.OverLimit, "the description has %d jobs, and the limit is %d (limits.jobs_per_request)", jobs, l.Jobs))
	}
	return description, cmp.Or(crowded, err)
}
