package client

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"

	"gridgate/federation/job"
	"gridgate/federation/reservation"
)

// Availability asks a gridgate what can be reserved in a queue. The queue and either end of the window may be left out.
func (c *Client) Availability(ctx context.Context, queue string, window reservation.Window) ([]reservation.Timeline, error) {
	query := url.Values{"queue": {queue}}
	for name, at := range map[string]time.Time{"start": window.Start, "end": window.End} {
		if !at.IsZero() {
			query.Set(name, at.UTC().Format(time.RFC3339))
		}
	}
	return callJSON[[]reservation.Timeline](ctx, c, http.MethodGet, "/availability?"+query.Encode(), nil)
}

// Reservations lists the caller's, or for an admin everybody's. With all, those that have ended are among them.
func (c *Client) Reservations(ctx context.Context, all bool) ([]*reservation.Reservation, error) {
	return callJSON[[]*reservation.Reservation](ctx, c, http.MethodGet, "/reservations"+map[bool]string{true: "?all"}[all], nil)
}

// Reservation returns one.
func (c *Client) Reservation(ctx context.Context, id job.ID) (*reservation.Reservation, error) {
	return callJSON[*reservation.Reservation](ctx, c, http.MethodGet, "/reservations/"+url.PathEscape(string(id)), nil)
}

// Order sends a command, whose two ids the caller has chosen, and so is safe to repeat. It returns once the command is
// prepared or aborted, or with Order.Commit once it is final.
func (c *Client) Order(ctx context.Context, order reservation.Order) (*reservation.Reservation, error) {
	body, err := json.Marshal(order)
	if err != nil {
		return nil, err
	}
	return c.untilCommand(ctx, http.MethodPut, order.Reservation, order.Command, "", body, func(state reservation.CommandState) bool {
		return state.Final() || (state == reservation.Prepared && !order.Commit)
	})
}

// Decide commits or aborts a command, and returns once that is final.
func (c *Client) Decide(ctx context.Context, id, command job.ID, verdict reservation.CommandState) (*reservation.Reservation, error) {
	verb := map[reservation.CommandState]string{reservation.Committed: "/commit", reservation.Aborted: "/abort"}[verdict]
	return c.untilCommand(ctx, http.MethodPost, id, command, verb, nil, reservation.CommandState.Final)
}

// untilCommand repeats a call that the gateway holds for a while.
func (c *Client) untilCommand(
	ctx context.Context, method string, id, command job.ID, verb string, body []byte, until func(reservation.CommandState) bool,
) (*reservation.Reservation, error) {
	path := "/reservations/" + url.PathEscape(string(id)) + "/commands/" + url.PathEscape(string(command)) + verb
	for {
		began := time.Now()
		r, err := callJSON[reservation.Reservation](ctx, c, method, path, body)
		switch {
		case err != nil:
			return nil, err
		case r.Command(command) == nil:
			return nil, fmt.Errorf("%s answered without the command", c.base())
		case until(r.Command(command).State):
			return &r, nil
		}
		select { // one that is stopping holds nothing
		case <-time.After(time.Second - time.Since(began)):
		case <-ctx.Done():
		}
	}
}

// callJSON is for requests that are safe to repeat. A site with no such path gives errors.ErrUnsupported.
func callJSON[T any](ctx context.Context, c *Client, method, path string, body []byte) (result T, err error) {
	request, err := http.NewRequestWithContext(ctx, method, path, bytes.NewReader(body))
	if err != nil {
		return result, err
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := c.Do(request)
	if err != nil {
		return result, err
	}
	defer response.Body.Close()
	if isJSON := response.Header.Get("Content-Type") == "application/json"; !isJSON && response.StatusCode == http.StatusNotFound {
		return result, fmt.Errorf("%s is no gridgate: %w", c.base(), errors.ErrUnsupported)
	} else if !isJSON {
		return result, fmt.Errorf("%s answered %s: %s", c.base(), response.Status, plainReason(response))
	}
	// A reply that is not read to its end costs the connection, and the next call a handshake.
	var refusal job.Error
	switch reply, err := io.ReadAll(io.LimitReader(response.Body, maxReplyBytes)); {
	case err != nil:
		return result, err
	case response.StatusCode == http.StatusOK:
		return result, json.Unmarshal(reply, &result)
	case json.Unmarshal(reply, &refusal) != nil || refusal.Code == job.Internal || refusal.Code == "":
		return result, fmt.Errorf("%s answered %s: %s", c.base(), response.Status, refusal.Message)
	}
	return result, &refusal
}
