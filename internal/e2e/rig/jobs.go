package rig

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"gridgate/federation"
	"gridgate/federation/job"
	"gridgate/internal/admin"
	"gridgate/internal/api/protocol"
	"gridgate/internal/usage"
)

func (g *Gateway) admin() admin.Client {
	if i := slices.IndexFunc(g.replicas, (*Gateway).Running); i >= 0 {
		return g.replicas[i].admin()
	}
	return admin.Client{Socket: g.Config.AdminSocket()}
}

// Job is a job as an admin sees it.
func (g *Gateway) Job(id job.ID) protocol.Detail {
	g.t.Helper()
	detail, err := g.admin().Job(context.Background(), id)
	g.must(err)
	return detail
}

// Jobs lists all jobs, oldest first.
func (g *Gateway) Jobs() []job.Summary {
	g.t.Helper()
	return g.Select(federation.Filter{})
}

// Select lists some jobs, oldest first.
func (g *Gateway) Select(filter federation.Filter) []job.Summary {
	g.t.Helper()
	jobs, err := g.admin().Jobs(context.Background(), filter)
	g.must(err)
	return jobs
}

// Records lists all usage records, oldest first.
func (g *Gateway) Records() (records []usage.Record) {
	g.t.Helper()
	report, err := g.admin().Usage(context.Background(), nil)
	g.must(err)
	defer report.Close()
	g.must(json.NewDecoder(report).Decode(&records))
	return records
}

// Site is the slots and the backends.
func (g *Gateway) Site() federation.Snapshot {
	g.t.Helper()
	site, err := g.admin().Site(context.Background())
	g.must(err)
	return site
}

// Await waits until a job is in one of the states, or with none until it is final. Another final state
// fails the test.
func (g *Gateway) Await(id job.ID, states ...job.State) (detail protocol.Detail) {
	g.t.Helper()
	g.Until(fmt.Sprintf("job %s to be %s", id, states), func() bool {
		detail = g.Job(id)
		return detail.State.Final() || slices.Contains(states, detail.State)
	})
	if len(states) > 0 && !slices.Contains(states, detail.State) {
		g.t.Fatalf("job %s is %s (%s), want %s", id, detail.State, detail.Reason, states)
	}
	return detail
}

func (g *Gateway) must(err error) {
	g.t.Helper()
	if err != nil {
		g.t.Fatal(err)
	}
}

// Verify runs the store's integrity check, which must pass, and returns what it says.
func (g *Gateway) Verify() string {
	g.t.Helper()
	result := g.Run(nil, Gridgate, "admin", "verify", "-c", g.ConfigFile)
	if result.Code != 0 {
		g.t.Errorf("the store's integrity check failed:\n%s%s", result.Stdout, result.Stderr)
	}
	return strings.TrimSpace(result.Stdout)
}
