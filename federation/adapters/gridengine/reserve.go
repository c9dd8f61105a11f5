package gridengine

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"gridgate/federation/adapters/internal/batch"
	"gridgate/federation/job"
)

const (
	// idsAtOnce keeps a list of ids within the length of one argument.
	idsAtOnce     = 2000
	defaultMargin = time.Minute
)

var durationOffset = regexp.MustCompile(`(?i)\bDURATION_OFFSET=([\d:]+)`)

// margin is how long before a reservation's end Grid Engine kills its jobs. Each is booked that much longer.
func margin(ctx context.Context, run batch.Run) (time.Duration, error) {
	printed, err := run(ctx, batch.Command{Name: "qconf", Args: []string{"-ssconf"}})
	if found := durationOffset.FindStringSubmatch(printed); found != nil {
		return parseDuration(found[1]), err
	}
	return defaultMargin, err
}

// parseDuration reads seconds or HOURS:MINUTES:SECONDS. Anything else, such as INFINITY, gives zero.
func parseDuration(text string) (d time.Duration) {
	for part := range strings.SplitSeq(text, ":") {
		n, _ := strconv.Atoi(strings.TrimSpace(part))
		d = d*60 + time.Duration(n)*time.Second
	}
	return d
}

// moment is a time as a command prints it in UTC.
type moment struct{ time.Time }

func (m *moment) UnmarshalText(text []byte) (err error) {
	m.Time, err = time.Parse("2006-01-02T15:04:05", string(text))
	return err
}

func hostOf(queueInstance string) string {
	_, host, _ := strings.Cut(queueInstance, "@")
	return host
}

type reservations struct {
	All []struct {
		ID      string `xml:"id"`
		Name    string `xml:"name"`
		State   string `xml:"state"`
		Start   moment `xml:"start_time"`
		End     moment `xml:"end_time"`
		Granted []struct {
			Queue string `xml:"queue_instance,attr"`
			Slots int    `xml:"slots,attr"`
		} `xml:"granted_slots_list>granted_slots"`
	} `xml:"ar_summary"`
}

func qrstat(ctx context.Context, run batch.Run, args ...string) (listing reservations, err error) {
	printed, err := run(ctx, batch.Command{Name: "qrstat", Args: append(args, "-xml"), Env: batch.InUTC})
	// One may have ended since it was listed.
	if err != nil && !strings.Contains(printed, "<ar_unknown>") {
		return listing, err
	}
	return listing, decode("qrstat", printed, &listing)
}

// listReservations gives their whole times. Only the detailed form has the slots.
func listReservations(ctx context.Context, run batch.Run, prefix string) (bookings []batch.Booking, err error) {
	summary, err := qrstat(ctx, run, "-u", "*")
	if err != nil {
		return nil, err
	}
	var ids []string
	for _, r := range summary.All {
		if strings.HasPrefix(r.Name, prefix) {
			ids = append(ids, r.ID)
		}
	}
	for some := range slices.Chunk(ids, idsAtOnce) {
		details, err := qrstat(ctx, run, "-ar", strings.Join(some, ","))
		if err != nil {
			return nil, err
		}
		for _, r := range details.All {
			b := batch.Booking{ID: r.ID, Name: r.Name}
			for _, granted := range r.Granted {
				b.Nodes = append(b.Nodes, slices.Repeat([]string{hostOf(granted.Queue)}, max(granted.Slots, 0))...)
			}
			b.Start, b.End, b.Amount = r.Start.Time, r.End.Time, int64(len(b.Nodes))
			if !strings.ContainsAny(r.State, "dx") { // it is on its way out
				bookings = append(bookings, b)
			}
		}
	}
	return bookings, nil
}

// Bookings implements batch.Booker.
func (*scheduler) Bookings(ctx context.Context, run batch.Run, prefix string) ([]batch.Booking, error) {
	bookings, err := listReservations(ctx, run, prefix)
	if err != nil || len(bookings) == 0 {
		return nil, err
	}
	unusable, err := margin(ctx, run)
	for i := range bookings {
		bookings[i].End = bookings[i].End.Add(-unusable)
	}
	return bookings, err
}

// Taken implements batch.Booker. A new booking must end a margin before another starts.
func (*scheduler) Taken(ctx context.Context, run batch.Run) ([]batch.Occupation, error) {
	gap, err := margin(ctx, run)
	if err != nil {
		return nil, err
	}
	bookings, err := listReservations(ctx, run, "")
	if err != nil {
		return nil, err
	}
	anyBegun := slices.ContainsFunc(bookings, func(b batch.Booking) bool { return time.Until(b.Start) <= 0 })
	taken, err := runningOutside(ctx, run, gap, anyBegun)
	for _, b := range bookings {
		b.Start = b.Start.Add(-gap)
		taken = append(taken, b.Occupation)
	}
	return taken, err
}

// runningOutside lists the jobs that run in no reservation. One with no h_rt has no end.
func runningOutside(ctx context.Context, run batch.Run, gap time.Duration, anyInside bool) (taken []batch.Occupation, err error) {
	var listing struct {
		Jobs []struct {
			listedJob
			Queue    string `xml:"queue_name"`
			Start    moment `xml:"JAT_start_time"`
			Requests values `xml:"hard_request"`
		} `xml:"queue_info>job_list"`
	}
	printed, err := run(ctx, batch.Command{Name: "qstat", Args: []string{"-xml", "-u", "*", "-s", "rs", "-r"}, Env: batch.InUTC})
	if err := cmp.Or(err, decode("qstat", printed, &listing)); err != nil {
		return nil, err
	}
	var ids []string
	for _, j := range listing.Jobs {
		if anyInside {
			ids = append(ids, j.ID)
		}
	}
	inside, err := inReservations(ctx, run, ids)
	for _, j := range listing.Jobs {
		running := batch.Occupation{Nodes: []string{hostOf(j.Queue)}}
		if limit := parseDuration(j.Requests.text("h_rt")); limit > 0 {
			running.End = j.Start.Add(limit + gap)
		}
		if running.Amount = int64(j.Slots); !inside[j.ID] {
			taken = append(taken, running)
		}
	}
	return taken, err
}

func inReservations(ctx context.Context, run batch.Run, ids []string) (map[string]bool, error) {
	inside := map[string]bool{}
	for some := range slices.Chunk(ids, idsAtOnce) {
		var details struct {
			Jobs []struct {
				ID          string `xml:"JB_job_number"`
				Reservation int    `xml:"JB_ar"`
			} `xml:"djob_info>element"`
		}
		printed, err := run(ctx, batch.Command{Name: "qstat", Args: []string{"-xml", "-j", strings.Join(some, ",")}})
		if err := cmp.Or(err, decode("qstat", printed, &details)); err != nil {
			return nil, err
		}
		for _, j := range details.Jobs {
			inside[j.ID] = j.Reservation != 0
		}
	}
	return inside, nil
}

// Book implements batch.Booker. The jobs get the reservation's parallel environment, whichever they ask for.
func (s *scheduler) Book(ctx context.Context, run batch.Run, order *batch.Order) error {
	known, err := s.settings(ctx, run)
	if err != nil {
		return err
	}
	extra, err := margin(ctx, run)
	if err != nil {
		return err
	}
	const layout = "200601021504.05"
	args := []string{"-N", order.Name, "-u", order.User, "-m", "n", "-e", order.To.End.Add(extra).UTC().Format(layout)}
	if environment := cmp.Or(known.mpi, known.parallel); environment != "" {
		args = append(args, "-pe", environment, fmt.Sprint(order.To.Amount))
	} else if order.To.Amount > 1 {
		return job.Errorf(job.Unsupported, "the backend has no parallel_environment, so a reservation can have only one slot")
	}
	if s.Queue != "" {
		args = append(args, "-q", s.Queue)
	}
	if order.Batch.ChargeAccount != "" {
		args = append(args, "-A", accountText(order.Batch.ChargeAccount))
	}
	if order.MemoryBytes > 0 {
		args = append(args, "-l", fmt.Sprintf("%s=%d", s.MemoryResource, order.MemoryBytes))
	}
	_, err = run(ctx, batch.Command{Name: "qrsub", Args: append(args, "-a", order.To.Start.UTC().Format(layout)), Env: batch.InUTC})
	if batch.Says(err, "start time is in the past") {
		_, err = run(ctx, batch.Command{Name: "qrsub", Args: args, Env: batch.InUTC})
	}
	return replies.Refusal(err, "no suitable queues")
}

// Unbook implements batch.Booker.
func (*scheduler) Unbook(ctx context.Context, run batch.Run, id string) error {
	if _, err := run(ctx, batch.Command{Name: "qrdel", Args: []string{id}}); !batch.Says(err, "does not exist") {
		return err
	}
	return nil
}
