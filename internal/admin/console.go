package admin

import (
	"context"
	"net/http"

	"gridgate/certs"
	"gridgate/internal/audit"
	"gridgate/internal/console"
)

// ServeConsoleLinks adds the verb that gives a one-time link to the console.
func ServeConsoleLinks(routes *http.ServeMux, newLink func(ctx context.Context, admin certs.Identity, user string) (console.Link, error)) {
	route(routes, "console", func(ctx context.Context, who certs.Identity, user string) (console.Link, error) {
		link, err := newLink(ctx, who, user)
		if err == nil {
			audit.From(ctx).Did(audit.Event{Action: "console-link", Target: user})
		}
		return link, err
	})
}

// ConsoleLink signs one browser in as an admin, or if a user is named as that user.
func (c Client) ConsoleLink(ctx context.Context, user string) (console.Link, error) {
	return call[console.Link](ctx, c, "console", user)
}
