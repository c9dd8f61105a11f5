// Package coallocate_test books real sites and gateways together, and puts faults and delays between them.
package coallocate_test

import (
	"context"
	"crypto/rand"
	"strings"
	"testing"
	"time"

	"github.com/cenkalti/backoff/v5"

	"gridgate/bes/client"
	"gridgate/certs"
	"gridgate/federation/job"
	"gridgate/federation/reservation"
	"gridgate/internal/config"
	"gridgate/internal/e2e/rig"
	"gridgate/internal/testenv"
)

func TestMain(m *testing.M) { rig.Main(m) }

// serving is an edit that lets Alice reserve, and a parent gateway that shows the stranger's proxy.
func serving(g *rig.Gateway) func(*config.Config) {
	return func(c *config.Config) {
		may := reservation.Grant{Reserve: true}
		c.Identity.Rules[0].Grant = may
		c.Identity.Rules = append(c.Identity.Rules, certs.Rule{DN: g.Stranger.DN, Account: testenv.Account(), Gateway: true, Grant: may})
	}
}

func newID() job.ID { return job.ID(strings.ToLower(rand.Text())) }

func reserving(request reservation.Request) reservation.Order {
	return reservation.Order{Reservation: newID(), Command: newID(), Action: reservation.Reserve, Request: request, Commit: true}
}

func releasing(id job.ID) reservation.Order {
	return reservation.Order{Reservation: id, Command: newID(), Action: reservation.Release, Commit: true}
}

// tomorrow is ten minutes of one slot on each of some backends.
func tomorrow(backends ...string) reservation.Request {
	request := reservation.Request{Start: time.Now().Add(24 * time.Hour).Truncate(time.Second), Duration: 600}
	for _, name := range backends {
		request.Sites = append(request.Sites, reservation.Site{Backend: name, Slots: 1})
	}
	return request
}

// send repeats an order until the gateway, which may be restarting, has seen it to its end.
func send(ctx context.Context, site *client.Client, order reservation.Order) (*reservation.Reservation, error) {
	return backoff.Retry(ctx, func() (*reservation.Reservation, error) {
		r, err := site.Order(ctx, order)
		if job.AsError(err).Code != job.Internal {
			return nil, backoff.Permanent(err)
		}
		return r, err
	}, backoff.WithBackOff(backoff.NewConstantBackOff(50*time.Millisecond)), backoff.WithMaxElapsedTime(rig.Patience))
}

func mustCommit(t testing.TB, site *client.Client, order reservation.Order) *reservation.Reservation {
	t.Helper()
	r, err := send(t.Context(), site, order)
	testenv.Check(t, err)
	if command := r.Command(order.Command); command.State != reservation.Committed {
		t.Fatalf("the command is %s: %v", command.State, command.Failure)
	}
	return r
}

// awaitBookings waits until a gateway has so many reservations that have not ended, and all are in one state.
func awaitBookings(t testing.TB, g *rig.Gateway, n int, state reservation.State) (open []*reservation.Reservation) {
	t.Helper()
	site := g.BES(g.Admin)
	defer site.Close()
	g.Until("its reservations to be "+string(state), func() bool {
		open = testenv.Must(site.Reservations(t.Context(), false))
		for _, r := range open {
			if r.State != state {
				return false
			}
		}
		return len(open) == n
	})
	return open
}
