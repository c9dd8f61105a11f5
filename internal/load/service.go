// Package load puts a BES, GRAM or ARC REST service under load, and times its answers. It shares a machine with
// what it measures, so a timed request is made beforehand, and its reply is checked without being parsed.
package load

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"

	"gridgate/certs"
	"gridgate/federation/job"
	"gridgate/soap"
)

// Protocol is how a service is spoken to.
type Protocol string

// The protocols.
const (
	BES  Protocol = "bes"
	GRAM Protocol = "gram"
	ARC  Protocol = "arc"
)

// ProtocolOf goes by an address's shape: a gatekeeper's contact has no scheme, and ARC's path starts at /arex.
func ProtocolOf(address string) Protocol {
	parsed, err := url.Parse(address)
	switch {
	case !strings.Contains(address, "://"):
		return GRAM
	case err == nil && (strings.Contains(parsed.Path+"/", "/arex/") || strings.Contains(parsed.Path, "/rest/1.0")):
		return ARC
	}
	return BES
}

// Target is a service, who calls it, and the job that it is given again and again.
type Target struct {
	URL string
	// Protocol defaults to that of the URL's shape.
	Protocol   Protocol
	Trust      *certs.Trust
	Credential *certs.Credential
	Token      string
	Login      *soap.UsernameToken
	Job        job.Spec
}

func (t Target) open() (service, error) {
	protocol := cmp.Or(t.Protocol, ProtocolOf(t.URL))
	if t.Login != nil && protocol != BES {
		return nil, errors.New("only BES takes a user name and password")
	}
	switch protocol {
	case BES:
		return openBES(t)
	case GRAM:
		return openGRAM(t)
	case ARC:
		return openARC(t)
	}
	return nil, fmt.Errorf("the protocol %q is none of bes, gram and arc", protocol)
}

// replyTimeout bounds each request.
const replyTimeout = 2 * time.Minute

type service interface {
	connect(context.Context) (connection, error)
	// batch is the most jobs that one call of outcomes, cancel or clean takes.
	batch() int
}

// A connection is used by one goroutine. A request that has begun is not interrupted, or its job would be left behind.
type connection interface {
	// submit returns the site's receipt for a new job.
	submit() (receipt string, err error)
	// nameIn finds in a receipt what the other methods call the job.
	nameIn(receipt string) (string, error)
	// query makes a request for a job's status, which any connection to the service can ask.
	query(name string) []byte
	ask(query []byte) error
	outcomes(names []string) ([]outcome, error)
	cancel(names []string) error
	// clean has the site forget jobs that have ended, if its protocol can.
	clean(names []string) error
	close()
}

type outcome struct {
	ended bool
	// failure is empty for a job that did well.
	failure string
}

func outcomeOf(summary job.Summary) outcome {
	switch {
	case !summary.State.Final():
		return outcome{}
	case summary.State != job.Finished:
		return outcome{true, strings.TrimSuffix(fmt.Sprintf("the job is %s: %s", summary.State, summary.Reason), ": ")}
	case summary.ExitCode != nil && *summary.ExitCode != 0:
		return outcome{true, fmt.Sprintf("the job exited with %d", *summary.ExitCode)}
	}
	return outcome{ended: true}
}

// busy is back-pressure: the site did nothing, and may be asked again after a while.
type busy struct {
	error
	wait time.Duration
}

const usualWait = time.Second
