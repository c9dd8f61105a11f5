package load

import (
	"context"
	"errors"
	"fmt"
	"syscall"

	"gridgate/federation/job"
	"gridgate/gram/client"
	"gridgate/gram/protocol"
	"gridgate/translators"
)

// gramSite is its own connection, since GRAM makes a new one for each request. The site makes each job's key.
type gramSite struct {
	client  client.Client
	contact string
	job     job.Spec
}

func openGRAM(t Target) (service, error) {
	if _, err := protocol.ParseGatekeeper(t.URL); err != nil {
		return nil, err
	}
	if t.Credential == nil {
		return nil, errors.New("GRAM needs a proxy or a certificate")
	}
	return &gramSite{client.Client{Credential: t.Credential, Trust: t.Trust}, t.URL, t.Job}, nil
}

func (s *gramSite) sleeping() *gramSite {
	other := *s
	other.job.Executable, other.job.Arguments = "/bin/sleep", []string{"3600"}
	return &other
}

func (s *gramSite) batch() int                                  { return 1 }
func (s *gramSite) connect(context.Context) (connection, error) { return s, nil }
func (s *gramSite) nameIn(contact string) (string, error)       { return contact, nil }
func (s *gramSite) query(contact string) []byte                 { return []byte(contact) }
func (s *gramSite) clean([]string) error                        { return nil }
func (s *gramSite) close()                                      {}

func hasCode(err error, code protocol.Code) bool {
	refusal, refused := errors.AsType[*protocol.Error](err)
	return refused && refusal.Code == code
}

// forgotten is how a Globus site answers for a job that has ended.
func forgotten(err error) bool {
	return hasCode(err, protocol.UnknownJob) || errors.Is(err, syscall.ECONNREFUSED)
}

func (s *gramSite) submit() (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), replyTimeout)
	defer cancel()
	rsl, _ := translators.ToRSL(&s.job) // RSL can say all of a command and a queue
	reply, err := s.client.Submit(ctx, s.contact, protocol.JobRequest{RSL: rsl})
	switch {
	case hasCode(err, protocol.NotAccepting):
		return "", busy{err, usualWait}
	case err == nil && reply.Code != protocol.OK:
		return "", &protocol.Error{Code: reply.Code, Message: reply.Message}
	}
	return reply.Contact, err
}

func (s *gramSite) send(contact string, query protocol.Query) (protocol.Status, error) {
	ctx, cancel := context.WithTimeout(context.Background(), replyTimeout)
	defer cancel()
	return s.client.Query(ctx, contact, query)
}

func (s *gramSite) ask(contact []byte) error {
	_, err := s.send(string(contact), protocol.Query{Verb: protocol.QueryStatus})
	return err
}

func (s *gramSite) outcomes(contacts []string) ([]outcome, error) {
	status, err := s.send(contacts[0], protocol.Query{Verb: protocol.QueryStatus})
	switch {
	case forgotten(err):
		return []outcome{{ended: true}}, nil
	case status.State == protocol.Failed:
		return []outcome{{true, fmt.Sprint("the job failed: ", &protocol.Error{Code: status.Failure, Message: status.Reason})}}, nil
	case status.State == protocol.Done:
		return []outcome{outcomeOf(job.Summary{State: job.Finished, ExitCode: status.ExitCode})}, nil
	}
	return []outcome{{}}, err
}

func (s *gramSite) cancel(contacts []string) error {
	_, err := s.send(contacts[0], protocol.Query{Verb: protocol.QueryCancel})
	if forgotten(err) || hasCode(err, protocol.WrongState) {
		return nil
	}
	return err
}
