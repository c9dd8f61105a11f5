package coallocate_test

import (
	"errors"
	"fmt"
	"sync"
	"testing"
	"time"

	"gridgate/federation/reservation"
	"gridgate/internal/config"
	"gridgate/internal/e2e/rig"
	"gridgate/internal/testenv"
)

// trio is a coordinator and two participants.
type trio struct {
	*testing.T
	top  *rig.Gateway
	a, b *tap
}

func newTrio(t *testing.T, editB func(*config.Config)) trio {
	t.Helper()
	t.Parallel()
	top := rig.New(t)
	a, b := newTap(t, top), newTap(t, top, editB)
	top.Restart(rig.Backends(a.backendAt("a", a.address), b.backendAt("b", b.address)), serving(top))
	top.AwaitSlots(8, 8)
	return trio{t, top, a, b}
}

// killDuring sends an order, and kills a gateway when b's tap first sees a step. The gateway starts again after meanwhile.
func (x trio) killDuring(order reservation.Order, victim *rig.Gateway, at step, answered bool, meanwhile func()) *reservation.Reservation {
	x.Helper()
	reached, killed := make(chan struct{}), make(chan struct{})
	var once sync.Once
	x.b.set(func(s step, after bool) (pass bool) {
		if pass = true; s == at && after == answered {
			once.Do(func() { close(reached); <-killed; pass = false })
		}
		return pass
	})
	var r *reservation.Reservation
	site, sent := x.top.BES(x.top.Alice), make(chan error, 1)
	go func() {
		var err error
		r, err = send(x.Context(), site, order)
		sent <- err
	}()
	select {
	case <-reached:
	case err := <-sent:
		x.Fatalf("the order ended before the step %s: %v", at, err)
	}
	victim.Kill()
	close(killed)
	meanwhile()
	victim.Restart()
	testenv.Check(x, <-sent)
	return r
}

// wantWholeOrAbsent leaves nothing booked.
func (x trio) wantWholeOrAbsent(r *reservation.Reservation) {
	x.Helper()
	if r.State == reservation.Reserved {
		for _, p := range []*tap{x.a, x.b} {
			testenv.WantEqual(x, awaitBookings(x, p.Gateway, 1, reservation.Reserved)[0].Window, r.Window)
		}
		mustCommit(x, x.top.BES(x.top.Alice), releasing(r.ID))
	}
	for _, g := range []*rig.Gateway{x.a.Gateway, x.b.Gateway, x.top} {
		awaitBookings(x, g, 0, reservation.Released)
	}
	x.top.AwaitSlots(8, 8)
	for _, timeline := range testenv.Must(x.top.BES(x.top.Alice).Availability(x.Context(), "", reservation.Window{})) {
		if len(timeline.Steps) != 1 || timeline.Steps[0].Free != 4 {
			x.Errorf("something is left: %+v", timeline)
		}
	}
}

func TestAKillAtEachStepLeavesTheBookingWholeOrAbsent(t *testing.T) {
	for _, who := range []string{"coordinator", "participant"} {
		t.Run(who, func(t *testing.T) {
			x := newTrio(t, nil)
			victim := map[string]*rig.Gateway{"coordinator": x.top, "participant": x.b.Gateway}[who]
			for _, at := range []step{room, prepare, commit, abort, release} {
				for _, answered := range []bool{false, true} {
					// For b to hear an abort, a must fail to prepare.
					x.a.set(func(s step, _ bool) bool { return at != abort || s != prepare })
					order := reserving(tomorrow("a", "b"))
					if at == release {
						order = releasing(mustCommit(t, x.top.BES(x.top.Alice), order).ID)
					}
					r := x.killDuring(order, victim, at, answered, func() {})
					// Only a participant that dies before the decision leaves the outcome open.
					if open := who == "participant" && (at == room || at == prepare); !open && (r.State == reservation.Reserved) == (at == abort || at == release) {
						t.Errorf("after a kill at %s (answered: %t) the reservation is %+v", at, answered, r)
					}
					x.wantWholeOrAbsent(r)
				}
			}
		})
	}
}

func TestAParticipantThatHearsNoCommitAsksForIt(t *testing.T) {
	x := newTrio(t, nil)
	heard := make(chan struct{})
	x.b.set(func(s step, _ bool) bool {
		select {
		case <-heard:
			return true
		default:
			return s != commit
		}
	})
	order := reserving(tomorrow("a", "b"))
	go x.top.BES(x.top.Alice).Order(t.Context(), order) //nolint:errcheck // it is repeated below
	awaitBookings(t, x.b.Gateway, 1, reservation.Reserved)
	close(heard)
	x.wantWholeOrAbsent(mustCommit(t, x.top.BES(x.top.Alice), order))
}

func TestACommitThatComesTooLateEndsInError(t *testing.T) {
	x := newTrio(t, func(c *config.Config) { c.Reservations.CoordinatorWait = config.Duration(2 * time.Second) })
	r := x.killDuring(reserving(tomorrow("a", "b")), x.top, commit, false, func() { awaitBookings(t, x.b.Gateway, 0, reservation.Released) })
	testenv.WantError(t, errors.New(fmt.Sprint(r.State, ": ", r.Reason)), "error: a part could not be committed, so all were released: b refuses")
	x.wantWholeOrAbsent(r)
}
