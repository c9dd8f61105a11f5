package federation

import (
	"context"
	"crypto/subtle"
	"net/url"
	"strings"

	"gridgate/certs"
	"gridgate/federation/job"
)

// Area is a part of a job's Workspace that a pass opens.
type Area string

// The areas, each by the word for it in a URL.
const (
	SessionArea Area = "files"
	ControlArea Area = "control"
)

// Endpoint is where other hosts reach the gateway over HTTPS.
type Endpoint struct {
	// URL is https://host:port, or empty if the gateway has no such listener.
	URL string
	// CA returns the PEM certificates that verify it, or nil if only the system's own do. It may be nil.
	CA func() []byte
}

// URL is where a site GETs or PUTs one of the task's files with no other credential, for as long as this
// attempt holds its slots. The path starts at the area's folder. The URL is a secret: never log it.
func (t *Task) URL(area Area, path string) string {
	escaped := (&url.URL{Path: strings.TrimPrefix(path, "./")}).EscapedPath()
	return t.Endpoint.URL + "/jobs/" + string(t.Job.ID) + "/" + string(area) + "/" + escaped + "?pass=" + t.passes[area]
}

func (f *Federation) pass(j *job.Job, area Area) string {
	return idAlphabet.EncodeToString(f.secret.Sign("pass " + string(j.ID) + " " + j.Attempt().Token + " " + string(area)))
}

// Redeem returns the identity as which the bearer of a URL from Task.URL reaches one job's area.
func (f *Federation) Redeem(ctx context.Context, id job.ID, area Area, pass string) (certs.Identity, error) {
	j, _, err := f.load(ctx, id)
	if err != nil && !job.HasCode(err, job.NotFound) {
		return certs.Identity{}, err
	}
	if err != nil || j.Spec.Sweep != nil || !holdsSlots(j.State) || subtle.ConstantTimeCompare([]byte(pass), []byte(f.pass(j, area))) != 1 {
		return certs.Identity{}, job.Errorf(job.Denied, "the URL's pass is wrong, or has expired with its job")
	}
	return certs.Identity{Name: j.Owner}, nil
}
