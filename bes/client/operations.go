package client

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/beevik/etree"

	"gridgate/bes/protocol"
	"gridgate/federation/job"
	"gridgate/soap"
)

var (
	bes = protocol.Factory
	gg  = soap.Gridgate
)

const (
	// gatewayBatch keeps a request far below a gateway's default limits. Other sites are known to take 50.
	gatewayBatch, foreignBatch = 1000, 50
	longestWait                = 30 * time.Second
	// pollInterval paces the questions to a site that cannot hold its answer back.
	pollInterval = 2 * time.Second
)

// Result is a site's answer about one activity.
type Result struct {
	// Summary has only its ID, unless the status was asked for.
	job.Summary
	Err error
}

// Create submits a JobDefinition. With a key, a gridgate answers a repeat with the first job.
func (c *Client) Create(ctx context.Context, definition *etree.Element, key string) (Activity, error) {
	return c.create(ctx, definition, key)
}

func (c *Client) create(ctx context.Context, definition *etree.Element, key string, headers ...*etree.Element) (Activity, error) {
	request := bes.New(protocol.CreateActivity.Name)
	bes.Add(request, "ActivityDocument").AddChild(soap.Detach(definition))
	if key != "" { // in a header, so that other sites pass over it
		headers = append(headers, gg.New(protocol.KeyElement))
		headers[len(headers)-1].SetText(key)
	}
	reply, err := c.call(ctx, protocol.CreateActivity, request, headers...)
	if err != nil {
		return "", err
	}
	reference := bes.Child(reply, "ActivityIdentifier")
	if reference == nil {
		return "", errors.New("the site's reply names no activity")
	}
	return activityOf(reference), nil
}

// Statuses asks after activities. The results are in their order.
func (c *Client) Statuses(ctx context.Context, activities ...Activity) ([]Result, error) {
	return c.each(ctx, protocol.GetActivityStatuses, activities, nil, readStatus)
}

func readStatus(response *etree.Element) (job.Summary, error) {
	status := bes.Child(response, "ActivityStatus")
	if status == nil {
		return job.Summary{}, faultIn(response, "gave no status")
	}
	summary, err := protocol.ReadStatus(status)
	// Some sites explain a failed job with a fault beside its status.
	if fault := bes.Child(response, "Fault"); fault != nil && summary.Reason == "" {
		summary.Reason = soap.ReadFault(fault).Reason
	}
	return summary, err
}

// Await returns an activity's status once it is final, or after about the given time.
func (c *Client) Await(ctx context.Context, activity Activity, atMost time.Duration) (job.Summary, error) {
	pace := time.NewTimer(min(atMost, pollInterval))
	defer pace.Stop()
	var wait *etree.Element
	if atMost > 0 && activity.AtGateway() {
		wait = gg.New("Wait")
		wait.CreateAttr("seconds", strconv.FormatFloat(min(atMost, longestWait).Seconds(), 'f', -1, 64))
	}
	results, err := c.each(ctx, protocol.GetActivityStatuses, []Activity{activity}, wait, readStatus)
	if err != nil {
		return job.Summary{}, err
	}
	if result := results[0]; result.Err == nil && !result.State.Final() {
		select {
		case <-pace.C:
		case <-ctx.Done():
			return result.Summary, ctx.Err()
		}
	}
	return results[0].Summary, results[0].Err
}

// Wait returns an activity's status once it is final.
func (c *Client) Wait(ctx context.Context, activity Activity) (job.Summary, error) {
	for {
		if summary, err := c.Await(ctx, activity, longestWait); err != nil || summary.State.Final() {
			return summary, err
		}
	}
}

// Terminate cancels activities.
func (c *Client) Terminate(ctx context.Context, activities ...Activity) ([]Result, error) {
	return c.each(ctx, protocol.TerminateActivities, activities, nil, func(response *etree.Element) (job.Summary, error) {
		if soap.True(bes.Text(response, "Terminated")) || soap.True(bes.Text(response, "Cancelled")) {
			return job.Summary{}, nil
		}
		return job.Summary{}, faultIn(response, "would not cancel the job")
	})
}

// Clean has a gridgate forget final activities and remove their files.
func (c *Client) Clean(ctx context.Context, activities ...Activity) ([]Result, error) {
	if !allAtGateway(activities) {
		return nil, errNotGateway("remove a job")
	}
	return c.each(ctx, protocol.CleanActivities, activities, nil, confirmed("Cleaned", "would not remove the job"))
}

// confirmed reads a response that holds a gg flag.
func confirmed(flag, otherwise string) func(*etree.Element) (job.Summary, error) {
	return func(response *etree.Element) (job.Summary, error) {
		if soap.True(gg.Text(response, flag)) {
			return job.Summary{}, nil
		}
		return job.Summary{}, faultIn(response, otherwise)
	}
}

// Documents returns the JSDL of activities. One that the site does not show is nil.
func (c *Client) Documents(ctx context.Context, activities ...Activity) (definitions []*etree.Element, err error) {
	_, err = c.each(ctx, protocol.GetActivityDocuments, activities, nil, func(response *etree.Element) (job.Summary, error) {
		definitions = append(definitions, response.SelectElement("JobDefinition"))
		return job.Summary{}, nil
	})
	return definitions, err
}

// each runs a vector operation in batches, and pairs the responses by position. Each request ends with
// extra, unless that is nil.
func (c *Client) each(ctx context.Context, operation protocol.Operation, activities []Activity, extra *etree.Element,
	read func(response *etree.Element) (job.Summary, error),
) ([]Result, error) {
	size := gatewayBatch
	if !allAtGateway(activities) {
		size = foreignBatch
	}
	var results []Result
	for batch := range slices.Chunk(activities, size) {
		request := operation.New(operation.Name)
		bes.Declare(request)
		for _, activity := range batch {
			if err := c.addIdentifier(request, activity); err != nil {
				return nil, err
			}
		}
		if extra != nil {
			request.AddChild(extra.Copy())
		}
		reply, err := c.call(ctx, operation, request)
		if err != nil {
			return nil, err
		}
		responses := operation.Children(reply, "Response")
		if len(responses) != len(batch) {
			return nil, fmt.Errorf("the site gave %d responses for %d activities", len(responses), len(batch))
		}
		for i, response := range responses {
			summary, err := read(response)
			summary.ID = job.ID(batch[i])
			results = append(results, Result{summary, err})
		}
	}
	return results, nil
}

func faultIn(response *etree.Element, otherwise string) error {
	if fault := bes.Child(response, "Fault"); fault != nil {
		return protocol.ReadFault(soap.ReadFault(fault))
	}
	return fmt.Errorf("the site %s, and no reason", otherwise)
}

func allAtGateway(activities []Activity) bool {
	return !slices.ContainsFunc(activities, func(a Activity) bool { return !a.AtGateway() })
}

func errNotGateway(what string) error {
	return job.Errorf(job.Unsupported, "the site is not a gridgate, and BES has no way to %s", what)
}
