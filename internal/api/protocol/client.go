package protocol

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"gridgate/federation/job"
)

// ErrNoAPI is in the error for a site that does not serve the API.
var ErrNoAPI = errors.New("the site is no gridgate, or does not serve " + Root)

// Client sends a request whose URL has only a path and a query. A refusal is a *job.Error, and any other error of its
// methods means that no answer came.
type Client func(*http.Request) (*http.Response, error)

// Request is one call. Its Path follows Root, and its Body, if any, goes as JSON.
type Request struct {
	Method, Path string
	Query        url.Values
	Key          string
	Body         any
}

// JobPath is the Path of a job.
func JobPath(id job.ID) string { return "/jobs/" + url.PathEscape(string(id)) }

// Open returns a reply that is no refusal.
func (c Client) Open(ctx context.Context, call Request) (*http.Response, error) {
	var body []byte
	if call.Body != nil {
		var err error
		if body, err = json.Marshal(call.Body); err != nil {
			return nil, err
		}
	}
	request, err := http.NewRequestWithContext(ctx, cmp.Or(call.Method, http.MethodGet), Root+call.Path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	if request.URL.RawQuery = call.Query.Encode(); body != nil {
		request.Header.Set("Content-Type", "application/json")
	}
	if call.Key != "" {
		request.Header.Set(KeyHeader, call.Key)
	}
	response, err := c(request)
	if err != nil {
		return nil, err
	}
	if response.StatusCode/100 != 2 {
		defer response.Body.Close()
		return nil, RefusalIn(response)
	}
	return response, nil
}

// RefusalIn reads a reply that has an error's status.
func RefusalIn(response *http.Response) error {
	text, _ := io.ReadAll(io.LimitReader(response.Body, 1<<20)) // the status says enough by itself
	var refusal job.Error
	switch {
	case json.Unmarshal(text, &refusal) == nil && refusal.Code != "" && refusal.Message != "":
		return &refusal
	case response.StatusCode == http.StatusNotFound, response.StatusCode == http.StatusMethodNotAllowed:
		return ErrNoAPI
	}
	return fmt.Errorf("the site answered %s: %.200q", response.Status, bytes.TrimSpace(text))
}

// Call makes a call whose reply is JSON.
func Call[Reply any](ctx context.Context, c Client, call Request) (reply Reply, err error) {
	response, err := c.Open(ctx, call)
	if err != nil {
		return reply, err
	}
	defer response.Body.Close()
	// A reply that is not read to its end costs the connection.
	text, err := io.ReadAll(response.Body)
	if err == nil && json.Unmarshal(text, &reply) != nil {
		err = fmt.Errorf("%w: it answered %.40q", ErrNoAPI, text)
	}
	return reply, err
}

// Piece says what Output has copied.
type Piece struct {
	// Start is the offset that was asked for, unless that counted from the end or the file has shrunk.
	Start, Bytes int64
	Ended        bool
}

// Output copies what a job has printed to a stream past an offset, after waiting a while for there to be any.
// The Piece holds even with an error.
func (c Client) Output(ctx context.Context, id job.ID, stream string, offset int64, patience time.Duration, to io.Writer) (Piece, error) {
	query := url.Values{"offset": {strconv.FormatInt(offset, 10)}, "timeout_s": {strconv.FormatFloat(patience.Seconds(), 'f', -1, 64)}}
	response, err := c.Open(ctx, Request{Path: JobPath(id) + "/output/" + stream, Query: query})
	if err != nil {
		return Piece{Start: offset}, err
	}
	defer response.Body.Close()
	start, err := strconv.ParseInt(response.Header.Get(OffsetHeader), 10, 64)
	if err != nil {
		return Piece{Start: offset}, ErrNoAPI
	}
	n, err := io.Copy(to, response.Body)
	return Piece{start, n, err == nil && response.Header.Get(EndedHeader) == "true"}, err
}

// Pace waits out the first second of a long poll that brought nothing, since a gateway that is stopping holds none.
func Pace(ctx context.Context, began time.Time) {
	select {
	case <-time.After(time.Second - time.Since(began)):
	case <-ctx.Done():
	}
}

var codes = map[int]job.Code{
	http.StatusUnauthorized: job.Denied, http.StatusForbidden: job.Denied, http.StatusNotFound: job.NotFound, http.StatusConflict: job.WrongState,
	http.StatusRequestEntityTooLarge: job.OverLimit, http.StatusTooManyRequests: job.OverLimit, http.StatusInsufficientStorage: job.OverLimit,
	http.StatusNotImplemented: job.Unsupported, http.StatusServiceUnavailable: job.Closed, http.StatusInternalServerError: job.Internal,
}

// CodeOf classifies a refusal of which only the status is known.
func CodeOf(status int) job.Code { return cmp.Or(codes[status], job.Invalid) }
