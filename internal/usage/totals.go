package usage

import (
	"cmp"
	"iter"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"gridgate/federation/job"
)

// Totals is what each user and each VO has used in some months, the most slot time first.
type Totals struct {
	From  string  `json:"from"`
	To    string  `json:"to"`
	Users []Total `json:"users"`
	VOs   []Total `json:"vos"`
}

// Total is one user's or one VO's.
type Total struct {
	Name        string    `json:"name"`
	Attempts    int64     `json:"attempts"`
	SlotSeconds float64   `json:"slot_time_s"`
	CPUSeconds  float64   `json:"cpu_time_s"`
	Cost        job.Money `json:"cost"`
}

const attempts = "attempts"

// measures gives what a record adds to the counter of each.
func (r *Record) measures() map[string]int64 {
	return map[string]int64{
		slotHours: int64(math.Round(r.slotSeconds() * 1000)), cpuHours: int64(math.Round(r.cpuSeconds() * 1000)), cost: int64(r.Cost),
	}
}

// Totals is what a record adds to its month's counters, by their names. Unlike Charges, it is taken off when the record expires.
func (r *Record) Totals() map[string]int64 {
	counters, whose := map[string]int64{}, "\x00"+r.VO+"\x00"+r.Owner
	for measure, n := range r.measures() {
		counters[measure+whose] = n
	}
	if r.Kind == Attempt {
		counters[attempts+whose] = 1
	}
	return counters
}

// TotalsOf reads sums of Record.Totals. With an owner, it leaves everybody else's records out.
func TotalsOf(counters map[string]int64, owner string) Totals {
	users, vos := sums{}, sums{}
	for name, n := range counters {
		measure, whose, _ := strings.Cut(name, "\x00")
		if vo, user, _ := strings.Cut(whose, "\x00"); owner == "" || owner == user {
			users.add(user, measure, n)
			vos.add(vo, measure, n)
		}
	}
	delete(vos, "")
	return Totals{Users: users.totals(), VOs: vos.totals()}
}

// sums has the measures of each holder.
type sums map[string]map[string]int64

func (s sums) add(holder, measure string, n int64) {
	if s[holder] == nil {
		s[holder] = map[string]int64{}
	}
	s[holder][measure] += n
}

func (s sums) totals() []Total {
	totals := []Total{}
	for _, name := range slices.Sorted(maps.Keys(s)) {
		n := s[name]
		totals = append(totals, Total{name, n[attempts], float64(n[slotHours]) / 1000, float64(n[cpuHours]) / 1000, job.Money(n[cost])})
	}
	slices.SortStableFunc(totals, func(a, b Total) int { return cmp.Compare(b.SlotSeconds, a.SlotSeconds) })
	return totals
}

// ParseMonth reverses MonthOf.
func ParseMonth(text string) (time.Time, error) { return time.Parse(monthLayout, text) }

// Months names those from one time's to another's that have begun by now.
func Months(from, to, now time.Time) iter.Seq[string] {
	return func(yield func(string) bool) {
		year, month, _ := from.UTC().Date()
		at := time.Date(year, month, 1, 0, 0, 0, 0, time.UTC)
		for !at.After(to) && !at.After(now) && yield(MonthOf(at)) {
			at = at.AddDate(0, 1, 0)
		}
	}
}
