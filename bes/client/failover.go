package client

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/beevik/etree"

	"gridgate/bes/protocol"
	"gridgate/soap"
)

// failoverTimeout is how long an address has to show life, while there is another to try.
const failoverTimeout = 5 * time.Second

// harmless lists the operations that may always reach a gridgate twice.
var harmless = []protocol.Operation{
	protocol.GetActivityStatuses, protocol.GetActivityDocuments, protocol.GetFactoryAttributesDocument, protocol.TerminateActivities,
	protocol.ListActivities, protocol.GetProxyKey, protocol.RenewActivities, protocol.GetShare, protocol.GetChanges,
}

func mayRepeat(operation protocol.Operation, message *soap.Message) bool {
	switch operation {
	case protocol.CreateActivity:
		return slices.ContainsFunc(message.Headers, func(header *etree.Element) bool { return header.Tag == protocol.KeyElement })
	case protocol.GetOffers:
		return !soap.True(message.Body.SelectAttrValue("firm", ""))
	}
	return slices.Contains(harmless, operation)
}

// send tries the site's addresses in turn. A request that may have arrived goes on only if it is repeatable.
func (s *brokers) send(request *http.Request, repeatable bool) (*http.Response, error) {
	order, id := s.current()
	var failures error
	for i, b := range order {
		var response *http.Response
		var sent bool
		err := s.vouch(request.Context(), b, id)
		if err == nil {
			response, sent, err = s.try(b, request, repeatable, i < len(order)-1)
		}
		if err == nil {
			s.heard(b, response)
			return response, nil
		}
		if failures == nil {
			failures = err
		} else {
			failures = fmt.Errorf("%w; %w", failures, err)
		}
		if !errors.Is(request.Context().Err(), context.Canceled) {
			s.demote(b)
		}
		if request.Context().Err() != nil || (sent && !repeatable) {
			break
		}
	}
	return nil, failures
}

// vouch keeps an old list from leading to another site, which would get the password and deny knowing the jobs.
func (s *brokers) vouch(ctx context.Context, b *broker, id string) error {
	if b == s.given || b.vouched.Load() {
		return nil
	}
	registry, err := b.registry(ctx, "?"+protocol.RegistryIDOnly)
	if err == nil && registry.ID != id {
		err = fmt.Errorf("%s now belongs to another site", b.host)
	}
	b.vouched.Store(err == nil)
	return err
}

// try sends a copy of a request to one address. With hurried, it gives up on one that shows no life.
func (s *brokers) try(b *broker, original *http.Request, repeatable, hurried bool) (response *http.Response, sent bool, err error) {
	var connected atomic.Bool
	ctx, cancel := context.WithCancelCause(original.Context())
	request := original.Clone(httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }}))
	if hurried {
		waiting, answered := context.WithCancel(context.WithoutCancel(original.Context()))
		defer answered()
		go func() {
			if s.fallsSilent(waiting, b, &connected, repeatable) {
				cancel(fmt.Errorf("it showed no life for %s", s.patience))
			}
		}()
	}
	request.Host = ""
	switch request.URL, err = url.Parse(b.base + strings.TrimPrefix(original.URL.String(), s.given.base)); {
	case err != nil:
	case original.GetBody != nil:
		request.Body, err = original.GetBody()
	case original.Body != nil && original.Body != http.NoBody:
		request.Body = io.NopCloser(original.Body) // so that it is still open for the next address
	}
	if err == nil {
		response, err = b.do(request)
	}
	if err != nil {
		cancel(nil)
		return nil, connected.Load(), err
	}
	response.Body = cancellingBody{response.Body, cancel}
	return response, true, nil
}

// fallsSilent watches an address until ctx ends. A reply may rightly be long in coming, so it asks a question that has a quick one.
func (s *brokers) fallsSilent(ctx context.Context, b *broker, connected *atomic.Bool, repeatable bool) bool {
	for {
		select {
		case <-ctx.Done():
			return false
		case <-time.After(s.patience):
		}
		if isConnected := connected.Load(); !isConnected || !repeatable {
			return !isConnected
		}
		asking, cancel := context.WithTimeout(ctx, s.patience)
		_, err := b.registry(asking, "?"+protocol.RegistryIDOnly)
		if cancel(); err != nil {
			return ctx.Err() == nil
		}
	}
}

type cancellingBody struct {
	io.ReadCloser
	cancel context.CancelCauseFunc
}

func (b cancellingBody) Close() error {
	defer b.cancel(nil)
	return b.ReadCloser.Close()
}

func (b *broker) do(request *http.Request) (*http.Response, error) {
	request.Header.Set("User-Agent", "gridgate")
	response, err := b.http.Do(request)
	if failed, ok := errors.AsType[*url.Error](err); ok {
		if errors.Is(err, io.EOF) {
			return nil, fmt.Errorf("%s closed the connection without an answer", b.host)
		}
		return nil, fmt.Errorf("no answer from %s: %w", b.host, failed.Err)
	}
	return response, err
}
