package adaptertest

import (
	"crypto/rand"
	"errors"
	"strings"
	"sync"
	"testing"
	"time"

	"gridgate/federation"
	"gridgate/federation/job"
	"gridgate/federation/reservation"
	"gridgate/internal/broker/calendar"
	"gridgate/internal/testenv"
)

// ReserverHarness is a backend that is a federation.Reserver, at an idle site of 8 slots.
type ReserverHarness struct {
	Open func(t *testing.T) federation.Backend
	// OpenDeaf gives one whose changes reach the site, and get no answer.
	OpenDeaf func(t *testing.T) federation.Backend
	// List is what the site's own command prints of its reservations. It has each one's Hold.Token once.
	List func() string
}

const siteSlots = 8

// RunReserver runs the suite for reservations.
func RunReserver(t *testing.T, harness ReserverHarness) {
	// Each of these has a day to itself, after any job's limit.
	day := time.Now().Truncate(time.Hour).Add(48 * time.Hour)
	var running sync.WaitGroup
	for name, test := range map[string]func(*diary){
		"Life": bookingLife, "Abort": aborts, "NoRoom": noRoom, "Changes": changes, "BlockedChange": blockedChange, "LostAnswers": lostAnswers,
	} {
		day = day.Add(24 * time.Hour)
		midnight := day
		running.Go(func() {
			t.Run(name, func(t *testing.T) {
				test(&diary{Reserver: reserverOf(t, harness.Open), t: t, harness: harness, midnight: midnight})
			})
		})
	}
	running.Wait()
	t.Run("Jobs", func(t *testing.T) { jobsAndBookings(t, harness) })
}

func reserverOf(t *testing.T, open func(*testing.T) federation.Backend) federation.Reserver {
	backend := open(t)
	t.Cleanup(func() { testenv.Check(t, backend.Close()) })
	return backend.(federation.Reserver)
}

// diary is one case's day at the site.
type diary struct {
	federation.Reserver
	t        *testing.T
	harness  ReserverHarness
	midnight time.Time
}

func word() string { return strings.ToLower(rand.Text()[:16]) }

func (d *diary) at(hour int) time.Time { return d.midnight.Add(time.Duration(hour) * time.Hour) }

func (d *diary) span(slots int64, from, to int) reservation.Span {
	return reservation.Span{Window: reservation.Window{Start: d.at(from), End: d.at(to)}, Amount: slots}
}

func (d *diary) hold(slots int64, from, to int) *federation.Hold {
	return &federation.Hold{Token: word(), Change: word(), To: d.span(slots, from, to), Account: testenv.Account()}
}

// changed is the next command for a part that is in force.
func changed(hold *federation.Hold, to reservation.Span) *federation.Hold {
	next := *hold
	next.Change, next.From, next.To, next.Repeated = word(), hold.To, to, false
	return &next
}

func (d *diary) do(call func(*diary, *federation.Hold) error, hold *federation.Hold) *federation.Hold {
	d.t.Helper()
	testenv.Check(d.t, call(d, hold))
	return hold
}

func prepare(d *diary, hold *federation.Hold) error {
	handle, err := d.Prepare(d.t.Context(), hold)
	if hold.Repeated = true; err == nil {
		hold.Handle = handle
	}
	return err
}

func commit(d *diary, hold *federation.Hold) error   { return d.Commit(d.t.Context(), hold) }
func abort(d *diary, hold *federation.Hold) error    { return d.Abort(d.t.Context(), hold) }
func activate(d *diary, hold *federation.Hold) error { return d.Activate(d.t.Context(), hold) }
func unbook(d *diary, hold *federation.Hold) error   { return d.Unbook(d.t.Context(), hold) }

func (d *diary) book(hold *federation.Hold) *federation.Hold {
	d.t.Helper()
	return d.do(commit, d.do(prepare, hold))
}

func (d *diary) room() reservation.Timeline {
	return testenv.Must(d.Room(d.t.Context(), d.span(0, 0, 12).Window))[0]
}

// wantTaken compares the middle of each hour, since a site may keep a margin around a booking.
func (d *diary) wantTaken(spans ...reservation.Span) {
	d.t.Helper()
	room := d.room()
	var got, want [12]int64
	for hour := range got {
		middle := reservation.Window{Start: d.at(hour).Add(5 * time.Minute), End: d.at(hour + 1).Add(-5 * time.Minute)}
		got[hour] = siteSlots - calendar.Least{calendar.Of(&room)}.Least(middle)
		for _, span := range spans {
			if span.Overlaps(middle) {
				want[hour] += span.Amount
			}
		}
	}
	if got != want {
		d.t.Errorf("slots taken by the hour from %s are %v, want %v. The site has:\n%s", d.midnight, got, want, d.harness.List())
	}
}

func (d *diary) wantListed(hold *federation.Hold, want int) {
	d.t.Helper()
	if listed := d.harness.List(); strings.Count(listed, hold.Token) != want {
		d.t.Errorf("want %d reservations of %s at the site, which has:\n%s", want, hold.Token, listed)
	}
}

func (d *diary) end(holds ...*federation.Hold) {
	d.t.Helper()
	for _, hold := range holds {
		d.wantListed(d.do(unbook, hold), 0)
	}
	d.wantTaken()
}

func isRefusal(err error) bool {
	_, refused := errors.AsType[*job.Error](err)
	return refused
}

func (d *diary) wantCode(err error, code job.Code) {
	d.t.Helper()
	if !job.HasCode(err, code) {
		d.t.Errorf("got %v, want a refusal with %s", err, code)
	}
}
