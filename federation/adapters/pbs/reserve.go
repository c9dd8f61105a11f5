package pbs

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"gridgate/federation/adapters/internal/batch"
	"gridgate/federation/reservation"
)

// verdictWait is how many seconds the scheduler has to grant or deny.
const verdictWait = "15"

var (
	// reservationQueue matches the queue that PBS makes for each.
	reservationQueue = regexp.MustCompile(`^[RSM]\d+$`)
	// chunkNode finds the vnodes in a list such as (a:ncpus=1)+(b[0]:ncpus=1+b[1]:mem=1kb).
	chunkNode = regexp.MustCompile(`[(+]([^:(+]+):`)
	granted   = []string{"RESV_CONFIRMED", "RESV_RUNNING", "RESV_DEGRADED", "RESV_TIME_TO_RUN", "RESV_WAIT"}
	undecided = []string{"RESV_UNCONFIRMED", "RESV_BEING_ALTERED"}
)

func (o object) time(attribute string) time.Time {
	t, _ := time.Parse(time.ANSIC, o.attributes[attribute]) // zero where it is not set
	return t
}

func (o object) occupation(vnodes string) (taken batch.Occupation) {
	taken.Amount = int64(o.number("Resource_List.ncpus"))
	for _, found := range chunkNode.FindAllStringSubmatch(o.attributes[vnodes], -1) {
		taken.Nodes = append(taken.Nodes, found[1])
	}
	return taken
}

// Bookings implements batch.Booker.
func (scheduler) Bookings(ctx context.Context, run batch.Run, prefix string) (bookings []batch.Booking, err error) {
	const heading = "Resv ID:"
	// pbs_rstat exits 0 after a failure, and does not indent.
	printed, err := run(ctx, batch.Command{Name: "pbs_rstat", Args: []string{"-f"}, Env: batch.InUTC, AnswersOnStderr: true})
	if _, complaint, failed := strings.Cut("\n"+printed, "\npbs_rstat: "); failed && err == nil {
		err = fmt.Errorf("pbs_rstat: %s", strings.TrimSpace(complaint))
	}
	for _, r := range parseObjects(strings.NewReplacer("\n"+heading, "\n"+heading, "\n", "\n ").Replace(printed), heading) {
		state := r.attributes["reserve_state"]
		b := batch.Booking{ID: r.name, Name: r.attributes["Reserve_Name"], Occupation: r.occupation("resv_nodes")}
		b.Start, b.End, b.Unsettled = r.time("reserve_start"), r.time("reserve_end"), slices.Contains(undecided, state)
		if strings.HasPrefix(b.Name, prefix) && (b.Unsettled || slices.Contains(granted, state)) {
			bookings = append(bookings, b)
		}
	}
	return bookings, err
}

// Taken implements batch.Booker.
func (s scheduler) Taken(ctx context.Context, run batch.Run) (taken []batch.Occupation, err error) {
	bookings, err := s.Bookings(ctx, run, "")
	if err != nil {
		return nil, err
	}
	for _, b := range bookings {
		taken = append(taken, b.Occupation)
	}
	jobs, err := describe(ctx, run, jobHeading, "qstat", "-f", "-w")
	for _, j := range jobs {
		if entry := entryOf(j); entry.State == batch.Running && !entry.Booked {
			running := j.occupation("exec_vnode")
			if limit := seconds(j.attributes["Resource_List.walltime"]); limit > 0 {
				running.End = j.time("stime").Add(limit.Duration())
			}
			taken = append(taken, running)
		}
	}
	return taken, err
}

// Book implements batch.Booker. PBS adds up a node's chunks, so jobs need not have their shape.
func (scheduler) Book(ctx context.Context, run batch.Run, order *batch.Order) error {
	start := order.To.Start
	if soonest := time.Now().Add(batch.Lateness); start.Before(soonest.Add(-time.Second)) {
		start = soonest
	}
	selection := fmt.Sprintf("select=%d:ncpus=1", order.To.Amount)
	if order.MemoryBytes > 0 {
		selection += fmt.Sprintf(":mem=%dmb", batch.DivideUp(order.MemoryBytes, 1<<20))
	}
	// With a negative wait, one that has no verdict by then is deleted.
	return ask(ctx, run, "pbs_rsub", "-N", order.Name, "-U", order.User, "-m", "n", "-l", selection,
		"-R", stamp(start), "-E", stamp(order.To.End), "-I", "-"+verdictWait)
}

// Move implements batch.Mover.
func (scheduler) Move(ctx context.Context, run batch.Run, booking *batch.Booking, _, to reservation.Window) error {
	args := []string{"-I", verdictWait, "-E", stamp(to.End)}
	if !to.Start.Equal(booking.Start) {
		args = append(args, "-R", stamp(to.Start))
	}
	return ask(ctx, run, "pbs_ralter", append(args, booking.ID)...)
}

// ask runs a command that waits for the scheduler's verdict, and exits 0 whatever that is.
func ask(ctx context.Context, run batch.Run, command string, args ...string) error {
	printed, err := run(ctx, batch.Command{Name: command, Args: args, Env: batch.InUTC})
	switch words := strings.Fields(printed); {
	case err != nil:
		return replies.Refusal(err, "bad time specification") // a start that has passed meanwhile
	case slices.Contains(words, "CONFIRMED"):
		return nil
	case slices.Contains(words, "DENIED"):
		return replies.NoRoom()
	}
	return fmt.Errorf("the PBS scheduler gave no verdict in %s s: %s printed %.200q", verdictWait, command, printed)
}

// Unbook implements batch.Booker.
func (scheduler) Unbook(ctx context.Context, run batch.Run, id string) error {
	if _, err := run(ctx, batch.Command{Name: "pbs_rdel", Args: []string{id}}); !batch.Says(err, "unknown reservation") {
		return err
	}
	return nil
}

func stamp(t time.Time) string { return t.UTC().Format("200601021504.05") }
