package slurm

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"gridgate/federation/adapters/internal/batch"
	"gridgate/federation/job"
	"gridgate/federation/reservation"
)

var (
	inSeconds = []string{"SLURM_TIME_FORMAT=%s"}
	cpuCount  = regexp.MustCompile(`(?:^|,)cpu=(\d+)`)
	noRoom    = []string{"nodes are busy", "overlaps with another", "node configuration is not available"}
)

// reserved is a reservation as scontrol shows it.
type reserved struct {
	batch.Booking
	active bool
	// cores leaves out a node that is held whole. Slurm 22.05 leaves out some others too.
	cores map[string][]string
}

func listReservations(ctx context.Context, run batch.Run) ([]reserved, error) {
	printed, err := run(ctx, batch.Command{Name: "scontrol", Args: []string{"show", "reservation"}, Env: inSeconds})
	return parseReservations(printed), err
}

func parseReservations(printed string) (all []reserved) {
	var node string
	for field := range strings.FieldsSeq(printed) {
		key, value, _ := strings.Cut(field, "=")
		if key == "ReservationName" {
			all = append(all, reserved{Booking: batch.Booking{ID: value, Name: value}, cores: map[string][]string{}})
		}
		if len(all) == 0 {
			continue
		}
		switch r := &all[len(all)-1]; key {
		case "StartTime":
			r.Start = parseTime(value)
		case "EndTime":
			r.End = parseTime(value)
		case "Nodes":
			r.Nodes = expand(value)
		case "NodeName":
			node = value
		case "CoreIDs":
			r.cores[node] = expand("[" + value + "]")
		case "State":
			r.active = value == "ACTIVE"
		case "TRES":
			if found := cpuCount.FindStringSubmatch(value); found != nil {
				r.Amount, _ = strconv.ParseInt(found[1], 10, 64)
			}
		}
	}
	return all
}

// parseTime gives zero for a word such as "Unknown".
func parseTime(text string) time.Time {
	seconds, err := strconv.ParseInt(text, 10, 64)
	if err != nil {
		return time.Time{}
	}
	return time.Unix(seconds, 0)
}

func (r *reserved) clashes(other *reserved) bool {
	return r.ID != other.ID && r.Overlaps(other.Window) && slices.ContainsFunc(r.Nodes, func(node string) bool {
		ours, theirs := r.cores[node], other.cores[node]
		shared := slices.ContainsFunc(ours, func(core string) bool { return slices.Contains(theirs, core) })
		return slices.Contains(other.Nodes, node) && (shared || ours == nil || theirs == nil)
	})
}

// Taken implements batch.Booker.
func (*scheduler) Taken(ctx context.Context, run batch.Run) (taken []batch.Occupation, err error) {
	all, err := listReservations(ctx, run)
	if err != nil {
		return nil, err
	}
	for _, r := range all {
		taken = append(taken, r.Occupation)
	}
	printed, err := run(ctx, batch.Command{Name: "squeue", Env: inSeconds, Args: []string{
		"--noheader", "--all", "--states=CONFIGURING,RUNNING,STOPPED,SUSPENDED", "--Format=NumCPUs:|,EndTime:|,NodeList:|,Reservation:",
	}})
	for line := range strings.Lines(printed) {
		if f := strings.Split(strings.TrimSpace(line), "|"); len(f) == 4 && f[3] == "(null)" {
			running := batch.Occupation{Nodes: expand(f[2])}
			running.Amount, _ = strconv.ParseInt(f[0], 10, 64)
			if end := parseTime(f[1]); !end.IsZero() {
				running.End = end.Add(time.Second) // Slurm counts its last second as taken
			}
			taken = append(taken, running)
		}
	}
	return taken, err
}

// Bookings implements batch.Booker.
func (*scheduler) Bookings(ctx context.Context, run batch.Run, prefix string) (bookings []batch.Booking, err error) {
	all, err := listReservations(ctx, run)
	for _, r := range all {
		if strings.HasPrefix(r.Name, prefix) {
			bookings = append(bookings, r.Booking)
		}
	}
	return bookings, err
}

// Book implements batch.Booker. A reservation lies in one partition, so each is tried in turn.
func (s *scheduler) Book(ctx context.Context, run batch.Run, order *batch.Order) error {
	rows, err := listRows(ctx, run)
	if err != nil {
		return err
	}
	partitions, err := s.chosen(rows)
	if err != nil {
		return err
	}
	var refusal error
	for _, partition := range partitions {
		cores, err := coresFor(order, partition, rows)
		if err == nil {
			err = replies.Refusal(scontrol(ctx, run, "create", "reservation", "ReservationName="+order.Name, "Users="+order.User,
				"PartitionName="+partition, fmt.Sprint("CoreCnt=", cores), "StartTime="+stamp(order.To.Start), "EndTime="+stamp(order.To.End)), noRoom...)
		}
		if !job.HasCode(err, reservation.NoRoom) && !job.HasCode(err, job.Unsupported) {
			return err
		}
		if !job.HasCode(refusal, reservation.NoRoom) {
			refusal = err
		}
	}
	return refusal
}

// coresFor turns slots, which are threads, into cores. Slurm reserves no memory, so any node that it picks must have enough.
func coresFor(order *batch.Order, partition string, rows []row) (cores int64, err error) {
	for _, r := range rows {
		if r.partition != partition {
			continue
		}
		if share := r.memoryBytes / int64(max(r.cpus, 1)); share > 0 && share < order.MemoryBytes {
			return 0, job.Errorf(job.Unsupported, "some of Slurm's nodes have only %s of memory for each slot", humanize.IBytes(uint64(share)))
		}
		cores = max(cores, batch.DivideUp(order.To.Amount, int64(max(r.threads, 1))))
	}
	return cores, nil
}

// Move implements batch.Mover. Slurm takes any new times for a reservation of cores, even if others hold those cores then.
func (*scheduler) Move(ctx context.Context, run batch.Run, booking *batch.Booking, granted, to reservation.Window) error {
	args := []string{"update", "ReservationName=" + booking.ID, "EndTime=" + stamp(to.End)}
	if to.Start.Before(booking.Start) {
		return job.Errorf(job.Unsupported, "Slurm cannot start a reservation earlier")
	} else if to.Start.After(booking.Start) {
		args = slices.Insert(args, 2, "StartTime="+stamp(to.Start))
	}
	if err := replies.Refusal(scontrol(ctx, run, args...), noRoom...); err != nil {
		return err
	}
	// Looking afterwards leaves no gap in which another reservation could take the cores.
	all, err := listReservations(ctx, run)
	for _, moved := range all {
		// One that was granted beside it has other cores.
		if moved.ID == booking.ID && slices.ContainsFunc(all, func(other reserved) bool { return !other.Overlaps(granted) && moved.clashes(&other) }) {
			return replies.NoRoom()
		}
	}
	return err
}

// Unbook implements batch.Booker. It fails while a job is in the reservation.
func (*scheduler) Unbook(ctx context.Context, run batch.Run, id string) error {
	if err := scontrol(ctx, run, "delete", "ReservationName="+id); !batch.Says(err, "reservation is invalid") {
		return err
	}
	return nil
}

func scontrol(ctx context.Context, run batch.Run, args ...string) error {
	_, err := run(ctx, batch.Command{Name: "scontrol", Args: args, Env: batch.InUTC})
	return err
}

func stamp(t time.Time) string { return t.UTC().Format("2006-01-02T15:04:05") }

// openBooked keeps a node in use that only gateways have reserved: its other cores take jobs, and so do their bookings.
func openBooked(ctx context.Context, run batch.Run, rows []row) error {
	if !slices.ContainsFunc(rows, func(r row) bool { return strings.HasPrefix(r.state, batch.Reserved) }) {
		return nil
	}
	all, err := listReservations(ctx, run)
	closed := map[string]bool{}
	for _, r := range all {
		for _, node := range r.Nodes {
			closed[node] = closed[node] || (r.active && !batch.IsGateways(r.Name))
		}
	}
	for i, r := range rows {
		if !closed[r.node] {
			rows[i].state = strings.Replace(r.state, batch.Reserved, "idle", 1)
		}
	}
	return err
}
