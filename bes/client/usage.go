package client

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"

	"gridgate/federation/job"
)

// Usage opens the report that a gridgate's /usage gives for a query.
func (c *Client) Usage(ctx context.Context, query url.Values) (io.ReadCloser, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "/usage?"+query.Encode(), nil)
	if err != nil {
		return nil, err
	}
	response, err := c.Do(request)
	if err != nil {
		return nil, err
	}
	if response.StatusCode == http.StatusOK {
		return response.Body, nil
	}
	defer response.Body.Close()
	var refusal job.Error
	switch reason := plainReason(response); {
	case json.Unmarshal([]byte(reason), &refusal) == nil && refusal.Message != "":
		return nil, &refusal
	case response.StatusCode == http.StatusNotFound:
		return nil, errNotGateway("read usage")
	default:
		return nil, fmt.Errorf("the site answered %s: %s", response.Status, reason)
	}
}
