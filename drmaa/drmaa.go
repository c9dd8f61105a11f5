// Package drmaa runs jobs at a gridgate through its JSON API, with the operations of the OGF's DRMAA.
//
// A gateway's refusal is a *job.Error. After any other error the call may or may not have taken effect: Run and RunBulk
// are then safe to repeat if the Template has a Key, and all others always are. A context bounds each call.
package drmaa

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"gridgate/certs"
	"gridgate/federation/job"
	"gridgate/internal/api/protocol"
)

// Session is a client of one gateway. It is safe for concurrent use. Jobs outlive it, and any Session of their owner can
// reach them.
type Session struct {
	api  protocol.Client
	http *http.Client
}

// Open makes a Session for a gateway's https://host:port, and sends nothing yet. With a nil client, it finds the user's
// token or certificate and the trusted CAs as the gridgate command does. Any other client must prove who is calling.
func Open(address string, client *http.Client) (*Session, error) {
	gateway, err := url.Parse(address)
	if err != nil || gateway.Scheme != "https" || gateway.Hostname() == "" || gateway.User != nil || strings.Trim(gateway.Path, "/") != "" {
		return nil, errors.New("the gateway's address must be a URL such as https://gate.example.org:8443")
	}
	var token string
	if client == nil {
		if client, token, err = userClient(gateway.Hostname()); err != nil {
			return nil, err
		}
	}
	return &Session{http: client, api: func(request *http.Request) (*http.Response, error) {
		if request.URL.Scheme, request.URL.Host = gateway.Scheme, gateway.Host; token != "" {
			request.Header.Set("Authorization", "Bearer "+token)
		}
		return client.Do(request)
	}}, nil
}

func userClient(host string) (client *http.Client, token string, err error) {
	var credential *certs.Credential
	if token, err = certs.UserToken(); err == nil && token == "" {
		credential, err = certs.UserCredential()
	}
	if err != nil {
		return nil, "", err
	}
	trust, err := certs.UserTrust()
	if err != nil {
		return nil, "", err
	}
	return &http.Client{
		Transport: &http.Transport{
			TLSClientConfig: trust.HostClient(credential, host), TLSHandshakeTimeout: 30 * time.Second, IdleConnTimeout: 30 * time.Second,
		},
		// A redirect would carry the credential to a host that nobody named.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}, token, nil
}

// Close ends the idle connections, and leaves the jobs as they are.
func (s *Session) Close() { s.http.CloseIdleConnections() }

// Status returns a job as it stands.
func (s *Session) Status(ctx context.Context, id job.ID) (job.Summary, error) {
	return protocol.Call[job.Summary](ctx, s.api, protocol.Request{Path: protocol.JobPath(id) + "/wait", Query: url.Values{"timeout_s": {"0"}}})
}

// Wait returns one of the jobs once it has ended, in whichever way.
func (s *Session) Wait(ctx context.Context, ids ...job.ID) (job.Summary, error) {
	jobs, err := s.await(ctx, protocol.Wait{IDs: ids, Any: true})
	if i := slices.IndexFunc(jobs, func(j job.Summary) bool { return j.State.Final() }); i >= 0 {
		return jobs[i], nil
	}
	return job.Summary{}, err
}

// Synchronize returns the jobs in their order, each once, when all have ended.
func (s *Session) Synchronize(ctx context.Context, ids ...job.ID) ([]job.Summary, error) {
	if len(ids) == 0 {
		return nil, nil
	}
	return s.await(ctx, protocol.Wait{IDs: ids})
}

func (s *Session) await(ctx context.Context, wait protocol.Wait) ([]job.Summary, error) {
	for {
		began := time.Now()
		waited, err := protocol.Call[protocol.Waited](ctx, s.api, protocol.Request{Method: http.MethodPost, Path: "/wait", Body: wait})
		if err != nil || waited.Done {
			return waited.Jobs, err
		}
		protocol.Pace(ctx, began)
	}
}

// Action is something that Control does to a job.
type Action string

// The actions. A job can be held only from the start, by Template.Hold.
const (
	Suspend   Action = "suspend" // stops a running job where it is
	Resume    Action = "resume"  // continues a suspended one
	Release   Action = "release" // lets a held one go
	Terminate Action = "cancel"  // ends one, and keeps its files
	Dispose   Action = "clean"   // removes one that has ended, with its files
)

// Control acts on each job that it can. The error joins the refusals of the others.
func (s *Session) Control(ctx context.Context, action Action, ids ...job.ID) error {
	if len(ids) == 0 {
		return nil
	}
	order := protocol.Control{Action: protocol.Action(action), IDs: ids}
	outcome, err := protocol.Call[protocol.Outcome](ctx, s.api, protocol.Request{Method: http.MethodPost, Path: "/control", Body: order})
	if err != nil {
		return err
	}
	return outcome.Err()
}

// Output copies a job's standard output as it comes, until the job has ended.
func (s *Session) Output(ctx context.Context, id job.ID, to io.Writer) error {
	for offset := int64(0); ; {
		began := time.Now()
		piece, err := s.api.Output(ctx, id, "stdout", offset, protocol.LongestWait, to)
		if offset = piece.Start + piece.Bytes; err != nil {
			return fmt.Errorf("copying the output of job %s: %w", id, err)
		} else if piece.Ended {
			return nil
		} else if piece.Bytes == 0 {
			protocol.Pace(ctx, began)
		}
	}
}
