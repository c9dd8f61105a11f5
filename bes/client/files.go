package client

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	"gridgate/federation/job"
)

// File is an entry of a folder in a job's session directory.
type File struct {
	Name string `json:"name"`
	Size int64  `json:"size"`
	Dir  bool   `json:"dir"`
	// Special marks what cannot be fetched, such as a pipe or a link that leads outside.
	Special bool `json:"special"`
}

// Upload puts a file in a job's session directory at a gridgate. A job starts when its last input has come.
func (c *Client) Upload(ctx context.Context, activity Activity, path string, content io.Reader, size int64) error {
	if size == 0 {
		content = http.NoBody
	}
	response, err := c.fileRequest(ctx, http.MethodPut, activity, path, content, func(request *http.Request) {
		request.ContentLength = size
		request.Header.Set("Expect", "100-continue") // so that a refusal comes before the file is sent
	})
	if err != nil {
		return err
	}
	return response.Body.Close()
}

// Download copies what a job's file holds past offset, and returns how many bytes that was.
func (c *Client) Download(ctx context.Context, activity Activity, path string, offset int64, to io.Writer) (int64, error) {
	response, err := c.fileRequest(ctx, http.MethodGet, activity, path, nil, func(request *http.Request) {
		if offset > 0 {
			request.Header.Set("Range", fmt.Sprintf("bytes=%d-", offset))
		}
	})
	if err != nil {
		return 0, err
	}
	defer response.Body.Close()
	switch {
	case response.StatusCode == http.StatusRequestedRangeNotSatisfiable:
		return 0, nil
	case isListing(response):
		return 0, job.Errorf(job.Invalid, "%q is a folder", path)
	}
	return io.Copy(to, response.Body)
}

// Files lists a folder of a job's session directory, which is ".".
func (c *Client) Files(ctx context.Context, activity Activity, folder string) ([]File, error) {
	response, err := c.fileRequest(ctx, http.MethodGet, activity, folder, nil, func(*http.Request) {})
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if !isListing(response) {
		return nil, job.Errorf(job.Invalid, "%q is not a folder", folder)
	}
	var files []File
	if err := json.NewDecoder(io.LimitReader(response.Body, maxReplyBytes)).Decode(&files); err != nil {
		return nil, fmt.Errorf("reading the listing of %q: %w", folder, err)
	}
	for _, file := range files {
		// Callers make local paths of these names.
		if file.Name == "" || file.Name == "." || file.Name == ".." || strings.Contains(file.Name, "/") {
			return nil, fmt.Errorf("the listing of %q holds %q, which is no file's name", folder, file.Name)
		}
	}
	return files, nil
}

func isListing(response *http.Response) bool {
	return response.Header.Get("Content-Type") == "application/json"
}

var fileRefusals = map[int]job.Code{
	http.StatusBadRequest: job.Invalid, http.StatusUnauthorized: job.Denied, http.StatusForbidden: job.Denied,
	http.StatusNotFound: job.NotFound, http.StatusConflict: job.WrongState, http.StatusRequestEntityTooLarge: job.OverLimit,
}

func (c *Client) fileRequest(ctx context.Context, method string, activity Activity, path string, body io.Reader,
	prepare func(*http.Request),
) (*http.Response, error) {
	if !activity.AtGateway() {
		return nil, errNotGateway("reach a job's files")
	}
	address := c.base() + "/jobs/" + url.PathEscape(string(activity)) + (&url.URL{Path: "/files/" + path}).EscapedPath()
	request, err := http.NewRequestWithContext(ctx, method, address, body)
	if err != nil {
		return nil, err
	}
	if prepare(request); c.login != nil {
		request.SetBasicAuth(c.login.Username, c.login.Password)
	}
	response, err := c.send(request, method == http.MethodGet)
	if err != nil || response.StatusCode/100 == 2 || response.StatusCode == http.StatusRequestedRangeNotSatisfiable {
		return response, err
	}
	defer response.Body.Close()
	reason := plainReason(response)
	if code, known := fileRefusals[response.StatusCode]; known && reason != "" {
		return nil, &job.Error{Code: code, Message: reason}
	}
	return nil, fmt.Errorf("the site answered %s: %s", response.Status, reason)
}
