package usage

import (
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"

	"gridgate/federation/job"
)

// Filter picks records. A zero field lets every one through.
type Filter struct {
	Owner, VO, Backend string
	// From is the first moment at which they may have been recorded, and Before the first at which they may not.
	From, Before time.Time
}

// Admits leaves the times to whoever walks the records, which are in their order.
func (f *Filter) Admits(r *Record) bool {
	return (f.Owner == "" || f.Owner == r.Owner) && (f.VO == "" || f.VO == r.VO) && (f.Backend == "" || f.Backend == r.Backend)
}

// Query asks for a report: of Balances, or with By of Sums, or else of Records.
type Query struct {
	Filter
	By      []string
	Budgets bool
	Format  string
}

// Parameters are those that ParseQuery reads.
func Parameters() []string {
	return []string{"owner", "vo", "backend", "from", "to", "by", "budgets", "format"}
}

func invalid(format string, args ...any) error { return job.Errorf(job.Invalid, format, args...) }

// ParseQuery reads the parameters that the commands and /usage share.
func ParseQuery(values url.Values) (q Query, err error) {
	for name, given := range values {
		if !slices.Contains(Parameters(), name) {
			return q, invalid("there is no parameter %.40q, but there are %s", name, strings.Join(Parameters(), ", "))
		}
		if len(given) > 1 {
			return q, invalid("%s is given more than once", name)
		}
	}
	q = Query{Filter: Filter{Owner: values.Get("owner"), VO: values.Get("vo"), Backend: values.Get("backend")}, Format: JSON, Budgets: values.Has("budgets")}
	if values.Has("format") {
		q.Format = strings.ToLower(values.Get("format"))
	}
	if values.Has("by") {
		for key := range strings.SplitSeq(strings.ToLower(values.Get("by")), ",") {
			if key = strings.TrimSpace(key); !slices.Contains(q.By, key) {
				q.By = append(q.By, key)
			}
		}
	}
	if q.From, _, err = span(values, "from"); err == nil {
		_, q.Before, err = span(values, "to")
	}
	if err != nil {
		return q, err
	}
	return q, q.check()
}

func (q *Query) check() error {
	for _, key := range q.By {
		if groupings[key] == nil {
			return invalid("usage cannot be summed by %.40q, but by %s", key, strings.Join(slices.Sorted(maps.Keys(groupings)), ", "))
		}
	}
	switch {
	case formats[q.Format].write == nil:
		return invalid("there is no format %.40q, but there are %s", q.Format, strings.Join(slices.Sorted(maps.Keys(formats)), ", "))
	case !q.Before.IsZero() && !q.From.Before(q.Before):
		return invalid("from must come before to")
	case len(q.By) > 0 && q.Format != JSON && q.Format != csvFormat:
		return invalid("the format %s holds records, and sums come as csv or json", q.Format)
	case q.Budgets && (len(q.By) > 0 || q.Format != JSON || q.Filter != Filter{Owner: q.Owner, VO: q.VO}):
		return invalid("budgets come as json, and take only owner and vo")
	}
	return nil
}

// span reads a year, a month or a day in UTC, or a moment, which has no length.
func span(values url.Values, name string) (start, end time.Time, err error) {
	if !values.Has(name) {
		return start, end, nil
	}
	for layout, length := range map[string][3]int{"2006": {1, 0, 0}, monthLayout: {0, 1, 0}, time.DateOnly: {0, 0, 1}, time.RFC3339: {}} {
		if start, err = time.Parse(layout, strings.TrimSpace(values.Get(name))); err == nil && start.Year() >= 1970 && start.Year() < 9999 {
			return start, start.AddDate(length[0], length[1], length[2]), nil
		}
	}
	return start, end, invalid("%s must be a year, a month, a day or a moment, such as 2026, 2026-03, 2026-03-31 or 2026-03-31T12:00:00Z, and is %.40q",
		name, values.Get(name))
}
