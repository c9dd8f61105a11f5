// Package console is the gateway in a browser: the pages under /console, which use the JSON API, and the ways to sign in to them.
package console

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"log/slog"
	"time"

	"gridgate/certs"
	"gridgate/federation"
	"gridgate/federation/job"
	"gridgate/internal/codec"
)

const (
	linkLifetime    = 5 * time.Minute
	sessionLifetime = 12 * time.Hour

	// Links and sessions are the federation's resources, so they are encrypted, expire, and hold across replicas.
	linkKind, sessionKind = "console-link", "console-session"
)

// longAgo ends a resource by any replica's clock.
var longAgo = time.Unix(1, 0)

// Console serves one generation of the configuration.
type Console struct {
	Federation *federation.Federation
	Auth       *certs.Authenticator
	// Name is the site's, and URL its https://host:port.
	Name, URL string
	Log       *slog.Logger
}

// claim is what a session rests on. It is judged anew at each request, so a ban, a reload and a token's
// expiry all take effect at once.
type claim struct {
	Token string
	// Admin names the local admin who asked for a link, and User the identity for which one was asked.
	Admin, User string
}

func (c *Console) judge(ctx context.Context, claim *claim) (who certs.Identity, err error) {
	switch {
	case claim.Token != "":
		return c.Auth.Token(ctx, claim.Token)
	case claim.User != "":
		who, err = c.Auth.Named(claim.User, "")
	default:
		who, err = certs.Identity{Name: claim.Admin, Admin: true}, c.Auth.Banned(claim.Admin, "")
	}
	// Nobody has proved to be the user, and the admin has no account.
	who.Lacks = []certs.Right{certs.Create, certs.Modify}
	return who, err
}

// idOf keeps the secret itself out of the store's keys and the audit log.
func idOf(secret string) job.ID {
	sum := sha256.Sum256([]byte(secret))
	return job.ID(hex.EncodeToString(sum[:20]))
}

// keep stores a claim that stands, and returns the secret that leads to it.
func (c *Console) keep(ctx context.Context, kind string, claim *claim, expires time.Time) (secret string, who certs.Identity, err error) {
	if who, err = c.judge(ctx, claim); err != nil {
		return "", who, job.Errorf(job.Denied, "%v", err)
	}
	secret = rand.Text()
	return secret, who, c.Federation.Replace(ctx, who, federation.Resource{ID: idOf(secret), Kind: kind, Expires: expires, Data: codec.Encode(claim)})
}

// find is nil if there is no such link or session, or no longer.
func (c *Console) find(ctx context.Context, kind, secret string) (*claim, error) {
	kept, err := c.Federation.ResourceOfAnyone(ctx, kind, idOf(secret))
	if job.HasCode(err, job.NotFound) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return codec.Decode[claim](kept.Data)
}

// take ends a link or a session, and returns its claim. Of several callers, on any replicas, all but one get nil.
func (c *Console) take(ctx context.Context, kind, secret string) (*claim, error) {
	kept, err := c.Federation.ResourceOfAnyone(ctx, kind, idOf(secret))
	if err == nil {
		err = c.Federation.EditResource(ctx, certs.Identity{Name: kept.Owner}, kind, kept.ID, func(r *federation.Resource) error {
			r.Expires, r.Data = longAgo, nil
			return nil
		})
	}
	if job.HasCode(err, job.NotFound) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return codec.Decode[claim](kept.Data)
}

// Link signs one browser in.
type Link struct {
	URL     string    `json:"url"`
	Expires time.Time `json:"expires"`
}

// NewLink makes one for a local admin, or if a user is named for that user.
func (c *Console) NewLink(ctx context.Context, admin certs.Identity, user string) (Link, error) {
	if c.URL == "" {
		return Link{}, job.Errorf(job.Unsupported, "the console is on the HTTPS listener: set listen.https, and restart the gateway")
	}
	expires := time.Now().Add(linkLifetime).UTC().Truncate(time.Second)
	secret, _, err := c.keep(ctx, linkKind, &claim{Admin: admin.Name, User: user}, expires)
	if err != nil {
		return Link{}, err
	}
	// A browser sends no fragment, so neither a log nor a chat program's preview gets the secret.
	return Link{c.URL + Path + "/#link=" + secret, expires}, nil
}
