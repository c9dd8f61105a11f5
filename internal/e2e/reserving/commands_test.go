package reserving_test

import (
	"strings"
	"testing"
	"time"

	"gridgate/federation/job"
	"gridgate/federation/reservation"
	"gridgate/internal/config"
	"gridgate/internal/testenv"
)

type reservations = []reservation.Reservation

func TestAReservationIsMadeShownChangedAndReleased(t *testing.T) {
	s := start(t)
	made := s.reserve("--start " + stamp(tomorrow(0)) + " --duration 1h --slots east=5,west=22 --link east:west=1.5Gbit")
	id, parts := string(made.ID), []reservation.Part{{Backend: "east", Slots: 5}, {Backend: "west", Slots: 22}, {Link: "wire", Bandwidth: 1.5e9}}
	testenv.WantEqual(t, made.State, reservation.Reserved)
	testenv.WantEqual(t, made.Booking, reservation.Booking{Window: reservation.Window{Start: tomorrow(0), End: tomorrow(1)}, Parts: parts})

	next := s.do("reserve URL --start earliest --duration 1h --slots 20 --max-sites 1 --not-before " + stamp(tomorrow(0)))
	listed := strings.Split(s.do("reservation list URL"), "\n")
	testenv.WantEqual(t, len(listed), 3)
	for i, want := range [][]string{{id, "reserved", "east=5,west=22,wire=1.5Gbit"}, {next, "reserved", "west=20"}} {
		row := strings.Fields(listed[i+1])
		testenv.WantEqual(t, []string{row[0], row[1], row[4]}, want)
		testenv.WantEqual(t, testenv.Must(time.Parse(time.RFC3339, row[2])), tomorrow(i))
	}

	chart := s.do("availability URL --start " + stamp(tomorrow(0)) + " --end " + stamp(tomorrow(3)))
	for _, third := range []string{"▄██", "·▁█", "▂██"} {
		var bar string
		for _, shade := range third {
			bar += strings.Repeat(string(shade), 20)
		}
		if !strings.Contains(chart, "  "+bar+"\n") {
			t.Errorf("want the bar %s in:\n%s", bar, chart)
		}
	}
	timelines := decode[[]reservation.Timeline](s, s.as(s.Bob).do("availability URL --json --start "+stamp(tomorrow(1))))
	testenv.WantEqual(t, timelines[0], reservation.Timeline{Backend: "west", Capacity: 22, Steps: []reservation.Step{{At: tomorrow(1), Free: 2}, {At: tomorrow(2), Free: 22}}})

	s.refused(1, "the earliest start that fits is "+stamp(tomorrow(2)), "reservation modify URL "+id+" --duration 2h")
	testenv.WantEqual(t, decode[reservations](s, s.do("reservation status URL --json "+id))[0].Booking, made.Booking)
	changed := decode[reservation.Reservation](s, s.do("reservation modify URL --json --duration 30m "+id))
	testenv.WantEqual(t, changed.Booking, reservation.Booking{Window: reservation.Window{Start: made.Start, End: made.Start.Add(30 * time.Minute)}, Parts: parts})
	if moved := decode[reservation.Reservation](s, s.do("reservation modify URL --json --start earliest "+id)); !moved.Start.Before(tomorrow(-12)) {
		t.Errorf("the earliest start is %s", moved.Start)
	}

	s.refused(1, `no reservation "absent"`, "reservation release URL absent "+id+" "+next)
	testenv.WantEqual(t, s.do("reservation list URL --json"), "[]")
	ended := decode[reservations](s, s.do("reservation list URL --json --all"))
	testenv.WantEqual(t, []reservation.State{ended[0].State, ended[1].State}, []reservation.State{reservation.Released, reservation.Released})
}

func TestEachRefusalNamesItsCause(t *testing.T) {
	s := start(t, func(c *config.Config) { c.Identity.Rules[2].Admin = false })
	at := " --start " + stamp(tomorrow(0))
	id := string(s.reserve("--duration 1h --slots east=10 --link wire=2Gbit" + at).ID)
	for flags, words := range map[string]string{
		"--duration 1h --slots 1 --start 2020-01-01T00:00:00Z":         "is in the past",
		"--duration 1s --slots 1":                                      "a duration of 1s is too short",
		"--duration 2h --slots 1 --end-by " + stamp(tomorrow(1)) + at:  "too short for a duration of 2h",
		"--duration 1h --link east:north=1Gbit":                        "there is no link between east and north",
		"--duration 1h --link cable=1Gbit":                             "there is no link named cable",
		"--duration 1h --slots east=11":                                "east has 10 slots, and the request asks for 11",
		"--duration 1h --slots 33":                                     "the most that can be reserved is 32",
		"--duration 1h --slots east=1,west=1" + at:                     "the earliest start that fits is " + stamp(tomorrow(1)),
		"--duration 1h --slots west=1 --link west:east=100Mbit/s" + at: "the earliest start that fits is " + stamp(tomorrow(1)),
	} {
		s.refused(1, words, "reserve URL "+flags)
	}
	s.write("job.rsl", "&(executable=/bin/true)")
	for _, line := range []string{
		"reservation status URL", "reservation release URL", "reservation modify URL --duration 1m", "submit URL job.rsl --reservation",
	} {
		s.as(s.Bob).refused(1, `you have no reservation "`+id+`"`, line, id)
	}
	s.as(s.Admin).refused(1, "may not reserve", "reserve URL --duration 1m --slots 1")
	s.refused(2, "needs --duration", "reserve URL --slots 1")
	s.refused(2, "say what to change", "reservation modify URL", id)
	s.refused(2, "needs a reservation's id", "submit URL job.rsl --reservation", "")
	s.refused(2, "gives one job its place", "submit URL job.rsl job.rsl --together", "run 1/2")
	testenv.WantEqual(t, len(decode[reservations](s, s.do("reservation list URL --json"))), 1)
	testenv.WantEqual(t, s.Jobs(), []job.Summary{})
}
