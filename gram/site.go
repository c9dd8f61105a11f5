package gram

import (
	"context"
	"net"
	"sync"
	"time"

	"gridgate/certs"
	"gridgate/federation/job"
	"gridgate/gram/protocol"
	"gridgate/internal/outbound"
)

// Site is how the gateway appears to GRAM clients, and how it reaches them. It is also the
// federation.Notifier that sends their callbacks.
type Site struct {
	// Address is the host and port in job contacts, and Hostname the name in the host's certificate.
	Address, Hostname string
	Trust             *certs.Trust
	Outbound          *outbound.Policy

	traffic traffic
}

// contact takes the job's notes.
func (s *Site) contact(id job.ID, notes map[string]string) string {
	if port := notes[portNote]; port != "" {
		host, _, _ := net.SplitHostPort(s.Address)
		return "https://" + net.JoinHostPort(host, port) + "/" + string(id) + "/"
	}
	return protocol.JobContact(s.Address, string(id), s.Hostname)
}

// traffic counts the connections that are being answered.
type traffic struct {
	mu   sync.Mutex
	open int
	// lull is closed when open returns to zero.
	lull chan struct{}
}

func (t *traffic) enter() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.open++; t.open == 1 {
		t.lull = make(chan struct{})
	}
}

func (t *traffic) leave() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.open--; t.open == 0 {
		close(t.lull)
	}
}

// awaitLull returns once no connection is open, or at the latest at a time.
func (t *traffic) awaitLull(ctx context.Context, latest time.Time) {
	t.mu.Lock()
	lull := t.lull
	t.mu.Unlock()
	if lull == nil {
		return
	}
	select {
	case <-lull:
	case <-time.After(time.Until(latest)):
	case <-ctx.Done():
	}
}
