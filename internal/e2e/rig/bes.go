package rig

import (
	"strings"

	"gridgate/bes/client"
	"gridgate/federation/job"
	"gridgate/internal/pki"
	"gridgate/internal/testenv"
	"gridgate/translators"
)

// BES is a user's BES client.
func (g *Gateway) BES(user *pki.User) *client.Client {
	site := testenv.Must(client.New(g.URL, client.Options{TLS: g.Trust().HostClient(user.Proxy, "localhost")}))
	g.t.Cleanup(site.Close)
	return site
}

// Submit has Alice submit a job over BES.
func (g *Gateway) Submit(spec job.Spec) job.ID {
	g.t.Helper()
	site := g.BES(g.Alice)
	defer site.Close()
	definition, _ := translators.ToJSDL(&spec) // a gridgate reads all of it
	activity, err := site.Create(g.t.Context(), definition, "")
	g.must(err)
	return job.ID(activity)
}

// Read returns a file of a job's session directory.
func (g *Gateway) Read(id job.ID, path string) string {
	g.t.Helper()
	site := g.BES(g.Admin)
	defer site.Close()
	var text strings.Builder
	_, err := site.Download(g.t.Context(), client.Activity(id), path, 0, &text)
	g.must(err)
	return text.String()
}
