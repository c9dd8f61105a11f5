package cli

import (
	"context"
	"fmt"
	"path/filepath"
	"strconv"

	"gridgate/bes/client"
	"gridgate/federation/job"
)

// mostMembers keeps a site's word for the size of a sweep from exhausting memory.
const mostMembers = 10_000_000

// members asks after each of a sweep's.
func (c *siteCall) members(ctx context.Context, sweep job.Summary) ([]client.Result, error) {
	if sweep.Sweep.Total > mostMembers {
		return nil, fmt.Errorf("job %s has %d members, and this command handles %d", sweep.ID, sweep.Sweep.Total, mostMembers)
	}
	activities := make([]client.Activity, sweep.Sweep.Total)
	for i := range activities {
		activities[i] = client.Activity(sweep.ID.Member(int64(i)))
	}
	return c.Statuses(ctx, activities...)
}

// withMembers puts each sweep's members after it.
func (c *siteCall) withMembers(ctx context.Context, results []client.Result) (all []client.Result, err error) {
	for _, result := range results {
		if all = append(all, result); result.Sweep != nil {
			members, err := c.members(ctx, result.Summary)
			if err != nil {
				return nil, err
			}
			all = append(all, members...)
		}
	}
	return all, nil
}

// hasBegun reports whether a member can have any files.
func hasBegun(member job.Summary) bool {
	return member.Backend != "" || member.State == job.Finished || member.State == job.Failed
}

// memberFolder is ID/N for the member ID-N.
func memberFolder(member job.ID) string {
	sweep, index, _ := member.InSweep()
	return filepath.Join(string(sweep), strconv.FormatInt(index, 10))
}
