package client

import (
	"context"
	"encoding/xml"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"gridgate/arc/adl"
	"gridgate/soap"
)

// everyState is a filter that leaves out no job. Only with a filter does the list have states.
const everyState = "ACCEPTING,ACCEPTED,PREPARING,PREPARED,SUBMITTING,QUEUING,RUNNING,HELD,EXITINGLRMS,OTHER,EXECUTED," +
	"FINISHING,FINISHED,FAILED,KILLING,KILLED,WIPED"

// idsPerCall keeps a request under the megabyte at which A-REX cuts it off.
const idsPerCall = 5000

type jobList struct {
	XMLName xml.Name  `xml:"jobs"`
	Jobs    []jobPart `xml:"job"`
}

// jobPart is one job's share of a request or a reply.
type jobPart struct {
	ID       string   `xml:"id"`
	Status   int      `xml:"status-code,omitempty"`
	Reason   string   `xml:"reason,omitempty"`
	State    string   `xml:"state,omitempty"`
	Activity *details `xml:"info_document>ComputingActivity"`
}

type details struct {
	States []string `xml:"State"`
}

// Submit makes a job, which waits until each input without a URL is uploaded. Each call makes another.
func (c *Client) Submit(ctx context.Context, d *adl.Description) (id string, err error) {
	reply, err := call[jobList](ctx, c, "jobs?action=new", soap.Marshal(adl.Write(d)))
	switch {
	case err != nil:
		return "", err
	case len(reply.Jobs) != 1:
		return "", fmt.Errorf("the site answers for %d jobs, and one was sent", len(reply.Jobs))
	case reply.Jobs[0].Status != http.StatusCreated || reply.Jobs[0].ID == "":
		return "", &Error{reply.Jobs[0].Status, reply.Jobs[0].Reason}
	}
	return reply.Jobs[0].ID, nil
}

// States gives the state of each of the caller's jobs by its id. It reads the list of jobs, which is live,
// where A-REX's answer to action=status can be a minute old.
func (c *Client) States(ctx context.Context) (map[string]string, error) {
	reply, err := call[jobList](ctx, c, "jobs?state="+everyState, nil)
	states := map[string]string{}
	for _, j := range reply.Jobs {
		states[j.ID] = j.State
	}
	return states, err
}

// Details gives each job's state in every model that the site has, such as nordugrid:INLRMS:Q.
func (c *Client) Details(ctx context.Context, ids []string) (map[string][]string, error) {
	states := map[string][]string{}
	for some := range slices.Chunk(ids, idsPerCall) {
		parts, err := c.act(ctx, "info", some...)
		if err != nil {
			return nil, err
		}
		for _, part := range parts {
			if part.Activity != nil {
				states[part.ID] = part.Activity.States
			}
		}
	}
	return states, nil
}

// Admitted fails unless the site lets the caller ask about jobs.
func (c *Client) Admitted(ctx context.Context) error {
	_, err := c.act(ctx, "status")
	return err
}

// Kill ends a job. One that has ended, or is gone, is no error.
func (c *Client) Kill(ctx context.Context, id string) error { return c.order(ctx, "kill", id) }

// Clean removes a job and its files. One that is gone is no error.
func (c *Client) Clean(ctx context.Context, id string) error { return c.order(ctx, "clean", id) }

func (c *Client) order(ctx context.Context, action, id string) error {
	parts, err := c.act(ctx, action, id)
	if err == nil && parts[0].Status != http.StatusAccepted && parts[0].Status != http.StatusNotFound {
		return &Error{parts[0].Status, parts[0].Reason}
	}
	return err
}

func (c *Client) act(ctx context.Context, action string, ids ...string) ([]jobPart, error) {
	var request jobList
	for _, id := range ids {
		request.Jobs = append(request.Jobs, jobPart{ID: id})
	}
	body, err := xml.Marshal(request)
	if err != nil {
		return nil, err
	}
	reply, err := call[jobList](ctx, c, "jobs?action="+action, body)
	if err == nil && len(reply.Jobs) != len(ids) {
		err = fmt.Errorf("the site answers %s for %d jobs, and %d were named", action, len(reply.Jobs), len(ids))
	}
	return reply.Jobs, err
}

func pathOf(id, part, name string) string {
	return "jobs/" + url.PathEscape(id) + "/" + part + "/" + (&url.URL{Path: name}).EscapedPath()
}

// Upload puts a file in a job's session directory.
func (c *Client) Upload(ctx context.Context, id, name string, content io.Reader, size int64) error {
	return c.do(ctx, http.MethodPut, pathOf(id, "session", name), content, size, nil)
}

// Download gives read a file of a job's session directory.
func (c *Client) Download(ctx context.Context, id, name string, read func(io.Reader) error) error {
	return c.do(ctx, http.MethodGet, pathOf(id, "session", name), nil, 0, read)
}

// Delete removes a file from a job's session directory.
func (c *Client) Delete(ctx context.Context, id, name string) error {
	return c.do(ctx, http.MethodDelete, pathOf(id, "session", name), nil, 0, nil)
}

// Diagnose gives the start of one of the site's own records of a job, such as failed. One that is absent is empty.
func (c *Client) Diagnose(ctx context.Context, id, name string) (string, error) {
	const longest = 64 << 10
	var text strings.Builder
	err := c.do(ctx, http.MethodGet, pathOf(id, "diagnose", name), nil, 0, func(r io.Reader) error {
		_, err := io.Copy(&text, io.LimitReader(r, longest))
		return err
	})
	if HasStatus(err, http.StatusNotFound) {
		err = nil
	}
	return text.String(), err
}
