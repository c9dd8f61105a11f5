package client

import (
	"context"

	"github.com/beevik/etree"

	"gridgate/bes/protocol"
	"gridgate/federation/job"
)

// Restart has a gridgate run failed activities again, or the failed members of sweeps.
func (c *Client) Restart(ctx context.Context, activities ...Activity) ([]Result, error) {
	if !allAtGateway(activities) {
		return nil, errNotGateway("run a job again")
	}
	return c.each(ctx, protocol.RestartActivities, activities, nil, confirmed("Restarted", "would not run the job again"))
}

// Why asks a gridgate why an activity is or is not on each of its backends.
func (c *Client) Why(ctx context.Context, activity Activity) (verdicts []job.Verdict, err error) {
	if !activity.AtGateway() {
		return nil, errNotGateway("explain where a job runs")
	}
	results, err := c.each(ctx, protocol.ExplainActivities, []Activity{activity}, nil, func(response *etree.Element) (job.Summary, error) {
		if verdicts = protocol.ReadVerdicts(response); bes.Child(response, "Fault") != nil {
			return job.Summary{}, faultIn(response, "would not explain")
		}
		return job.Summary{}, nil
	})
	if err != nil {
		return nil, err
	}
	return verdicts, results[0].Err
}
