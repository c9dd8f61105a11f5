package brokerhttp

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"

	"gridgate/certs"
	"gridgate/federation/reservation"
	"gridgate/internal/outbound"
)

// Asker reads a parent gateway's decision on a reservation.
type Asker struct {
	Outbound *outbound.Policy
	Trust    *certs.Trust
}

// errNoDecision leaves out the cause, since that would quote the URL and its pass.
var errNoDecision = errors.New("the coordinator did not tell its decision")

// Ask serves as federation.Reserving.Ask. Like a callback it may reach a private address, since nothing is sent before
// the host has shown a certificate of the grid.
func (a Asker) Ask(ctx context.Context, url string) (verdict reservation.CommandState, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil || request.URL.Scheme != "https" {
		return "", errNoDecision
	}
	transport := &http.Transport{DisableKeepAlives: true, DialContext: a.Outbound.DialOwner, TLSClientConfig: a.Trust.HostClient(nil, request.URL.Hostname())}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return "", errNoDecision
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK || json.NewDecoder(io.LimitReader(response.Body, 64)).Decode(&verdict) != nil {
		return "", errNoDecision
	}
	return verdict, nil
}
