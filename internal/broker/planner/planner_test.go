package planner

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"gridgate/federation/reservation"
	"gridgate/internal/broker/calendar"
	"gridgate/internal/testenv"
)

const gbit = 1_000_000_000

var zero = time.Unix(1_800_000_000, 0).UTC()

func minutes(from, to int) reservation.Window {
	return reservation.Window{Start: zero.Add(time.Duration(from) * time.Minute), End: zero.Add(time.Duration(to) * time.Minute)}
}

// star is four sites round a hub. a is nearly full for an hour, and the link to b is full for two.
func star() *reservation.Problem {
	p := &reservation.Problem{First: zero, Last: zero.Add(24 * time.Hour), Length: 10 * time.Minute}
	for _, name := range []string{"a", "b", "c", "d"} {
		site, link := calendar.Calendar{Capacity: map[string]int64{"a": 16, "b": 16, "c": 8, "d": 8}[name]}, calendar.Calendar{Capacity: 2 * gbit}
		switch name {
		case "a":
			site = site.With(minutes(0, 60), 14)
		case "b":
			link = link.With(minutes(0, 120), 2*gbit)
		}
		p.Pool = append(p.Pool, reservation.Option{Backend: name, Room: site})
		p.Links = append(p.Links, reservation.Link{Name: "to-" + name, Between: [2]string{name, "hub"}, Room: link})
	}
	return p
}

func firstOf(p *reservation.Problem, n int) (plans []string) {
	for booking := range (Earliest{}).Plan(p) {
		words := []string{booking.Start.Sub(zero).String()}
		for _, part := range booking.Parts {
			words = append(words, fmt.Sprint(part.Backend+part.Link, "=", part.Slots+int(part.Bandwidth/gbit)))
		}
		if plans = append(plans, strings.Join(words, " ")); len(plans) == n {
			break
		}
	}
	return plans
}

func TestCandidates(t *testing.T) {
	for name, c := range map[string]struct {
		edit func(p *reservation.Problem)
		want []string
	}{
		"one site before two":   {func(p *reservation.Problem) { p.Slots = 12 }, []string{"0s b=12", "0s c=8 d=4"}},
		"three sites now":       {func(p *reservation.Problem) { p.Slots, p.MaxSites = 32, 3 }, []string{"0s b=16 c=8 d=8", "10m0s b=16 c=8 d=8"}},
		"two sites later":       {func(p *reservation.Problem) { p.Slots, p.MaxSites = 32, 2 }, []string{"1h0m0s a=16 b=16"}},
		"joined":                {func(p *reservation.Problem) { p.Slots, p.MaxSites, p.Bandwidth = 32, 3, gbit }, []string{"1h0m0s a=16 c=8 d=8 to-a=2 to-c=2 to-d=2"}},
		"joined by more":        {func(p *reservation.Problem) { p.Slots, p.MaxSites, p.Bandwidth = 32, 3, 2*gbit }, []string{"2h0m0s a=16 b=16 to-a=2 to-b=2"}},
		"too many":              {func(p *reservation.Problem) { p.Slots = 49 }, nil},
		"not by the last start": {func(p *reservation.Problem) { p.Slots, p.Last = 48, zero.Add(59*time.Minute) }, nil},
		"a link alone": {func(p *reservation.Problem) {
			p.Pool, p.Paths = nil, []reservation.Path{{Link: "to-b", Bandwidth: gbit}}
		}, []string{"2h0m0s to-b=1"}},
		"named, with a path": {func(p *reservation.Problem) {
			p.Pool[0].Slots, p.Paths = 4, []reservation.Path{{From: "c", To: "a", Bandwidth: gbit}}
			p.Named, p.Pool = p.Pool[:1], nil
		}, []string{"1h0m0s a=4 to-a=1 to-c=1"}},
	} {
		t.Run(name, func(t *testing.T) {
			p := star()
			c.edit(p)
			testenv.WantEqual(t, firstOf(p, max(len(c.want), 1)), c.want)
		})
	}
}

// BenchmarkCalendarSearch looks for the earliest room from random times, in calendars that are equally crowded.
func BenchmarkCalendarSearch(b *testing.B) {
	const slots, searches = 64, 1000
	r, sizes := rand.New(rand.NewPCG(1, 2)), []int{1000, 100_000}
	calendars, spent := make([]calendar.Calendar, len(sizes)), make([]time.Duration, len(sizes))
	for i, size := range sizes {
		calendars[i].Capacity = slots
		for made := 0; made < size; {
			start, amount := r.IntN(8*size), 1+r.Int64N(16)
			if w := minutes(start, start+10+r.IntN(60)); calendars[i].Least(w) >= amount {
				calendars[i], made = calendars[i].With(w, amount), made+1
			}
		}
	}
	for b.Loop() {
		for i, size := range sizes {
			began := time.Now()
			for range searches {
				w := minutes(r.IntN(8*size), 9*size)
				p := &reservation.Problem{First: w.Start, Last: w.End, Length: 30 * time.Minute, Slots: 32, Pool: []reservation.Option{{Backend: "a", Room: calendars[i]}}}
				for range (Earliest{}).Plan(p) {
					break
				}
			}
			spent[i] += time.Since(began)
		}
	}
	b.ReportMetric(float64(spent[1].Nanoseconds())/float64(b.N*searches), "ns/search")
	b.ReportMetric(float64(spent[1])/float64(spent[0]), "100k/1k")
}
