package cli

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"gridgate/federation/job"
	"gridgate/federation/reservation"
)

const exampleReservation = exampleSite + " k7q2m4xw5bd3yhfa"

func reserveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "reserve URL",
		Short: "Book slots and links for a time, all or nothing, and print the reservation's id",
		Long:  timeHelp + "\nJobs use the booking with submit --reservation ID.",
		Example: "  gridgate reserve " + exampleSite + " --start earliest --duration 10m --slots a=4,b=2 --link a:b=1Gbit\n" +
			"  gridgate reserve " + exampleSite + " --start +2h --duration 1h --slots 32 --max-sites 3",
		Args: cobra.ExactArgs(1),
	}
	flags := addRequestFlags(cmd)
	return onSite(cmd, func(ctx context.Context, c *siteCall) error {
		request, err := flags.request(time.Now())
		if err != nil {
			return err
		}
		if request.Duration == 0 || request.TotalSlots()+len(request.Paths) == 0 {
			return usageError("a reservation needs --duration, and --slots or --link")
		}
		return c.book(ctx, reservation.Order{Reservation: randomID(), Action: reservation.Reserve, Request: request})
	})
}

func reservationCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "reservation VERB", Short: "List, show, change or release reservations",
		Example: "  gridgate reservation list " + exampleSite,
	}
	needsVerb(cmd)
	cmd.AddCommand(listReservationsCommand(), modifyCommand(), onSite(&cobra.Command{
		Use: "status URL ID...", Short: "Show reservations",
		Example: "  gridgate reservation status " + exampleReservation, Args: cobra.MinimumNArgs(2),
	}, func(ctx context.Context, c *siteCall) error {
		return c.eachReservation(func(id job.ID) (*reservation.Reservation, error) { return c.Reservation(ctx, id) })
	}), onSite(&cobra.Command{
		Use: "release URL ID...", Short: "Give reservations up, and cancel the jobs in them",
		Example: "  gridgate reservation release " + exampleReservation, Args: cobra.MinimumNArgs(2),
	}, func(ctx context.Context, c *siteCall) error {
		return c.eachReservation(func(id job.ID) (*reservation.Reservation, error) {
			return c.order(ctx, reservation.Order{Reservation: id, Action: reservation.Release})
		})
	}))
	return cmd
}

func listReservationsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "list URL", Short: "List your reservations, the earliest first",
		Example: "  gridgate reservation list " + exampleSite, Args: cobra.ExactArgs(1),
	}
	all := cmd.Flags().Bool("all", false, "list those that have ended too")
	return onSite(cmd, func(ctx context.Context, c *siteCall) error {
		found, err := c.Reservations(ctx, *all)
		if err != nil {
			return err
		}
		slices.SortStableFunc(found, func(a, b *reservation.Reservation) int { return a.Start.Compare(b.Start) })
		return c.printReservations(found)
	})
}

func modifyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "modify URL ID", Short: "Change a reservation, or leave it whole if the change does not fit",
		Long:    "What no flag names stays as it is. Once it has begun, only its duration can change.\n" + timeHelp,
		Example: "  gridgate reservation modify " + exampleReservation + " --duration 20m", Args: cobra.ExactArgs(2),
	}
	flags := addRequestFlags(cmd)
	return onSite(cmd, func(ctx context.Context, c *siteCall) error {
		request, err := flags.request(time.Now())
		switch {
		case err != nil:
			return err
		case reflect.ValueOf(request).IsZero():
			return usageError("say what to change, such as --start, --duration or --slots")
		}
		return c.book(ctx, reservation.Order{Reservation: job.ID(c.args[0]), Action: reservation.Modify, Request: request})
	})
}

// randomID is chosen by the client, so that an order whose answer was lost can be sent again.
func randomID() job.ID { return job.ID(strings.ToLower(rand.Text()[:16])) }

func (c *siteCall) book(ctx context.Context, order reservation.Order) error {
	booked, err := c.order(ctx, order)
	if err != nil {
		return err
	}
	if c.asJSON {
		return printJSON(c.out, booked)
	}
	c.note("reserved %s from %s to %s", partsText(booked.Parts), timeText(booked.Start), timeText(booked.End))
	_, err = fmt.Fprintln(c.out, printable(string(booked.ID)))
	return err
}

// order has both phases of a command done, and outlasts a restart of the site between them.
func (c *siteCall) order(ctx context.Context, order reservation.Order) (*reservation.Reservation, error) {
	// A wrong address is not worth trying for minutes.
	if site, err := c.Site(ctx); err != nil {
		return nil, err
	} else if site.Slots == nil {
		return nil, errors.New("the site is not a gridgate, and BES has no way to reserve")
	}
	order.Command, order.Commit = randomID(), true
	r, err := persist(ctx, c, func() (*reservation.Reservation, error) {
		r, err := c.Order(ctx, order)
		if errors.Is(err, errors.ErrUnsupported) {
			err = job.Errorf(job.Unsupported, "the site takes no reservations")
		}
		return r, err
	})
	if refusal, refused := errors.AsType[*job.Error](err); refused && refusal.Code != job.Internal {
		return nil, err
	} else if err != nil {
		return nil, fmt.Errorf("the outcome is not known, so look at reservation %s: %w", order.Reservation, err)
	}
	if command := r.Command(order.Command); command.State != reservation.Committed {
		return nil, cmp.Or(command.Failure, job.Errorf(job.WrongState, "the command was aborted"))
	}
	return r, nil
}

// eachReservation does what it can, and names the others.
func (c *siteCall) eachReservation(do func(job.ID) (*reservation.Reservation, error)) error {
	var done []*reservation.Reservation
	var errs []error
	for _, id := range c.args {
		r, err := do(job.ID(id))
		if _, refused := errors.AsType[*job.Error](err); err == nil {
			done = append(done, r)
		} else if errs = append(errs, err); !refused {
			break
		}
	}
	if len(done) > 0 || c.asJSON {
		errs = append(errs, c.printReservations(done))
	}
	return errors.Join(errs...)
}

func (c *siteCall) printReservations(all []*reservation.Reservation) error {
	if c.asJSON {
		return printJSON(c.out, append([]*reservation.Reservation{}, all...))
	}
	rows := [][]string{{"ID", "STATE", "START", "END", "PARTS", "OWNER", "REASON"}}
	for _, r := range all {
		rows = append(rows, []string{string(r.ID), string(r.State), timeText(r.Start), timeText(r.End), partsText(r.Parts), r.Owner, r.Reason})
	}
	return printTable(c.out, rows)
}

func timeText(at time.Time) string {
	if at.IsZero() {
		return ""
	}
	return at.Local().Format(time.RFC3339)
}

// partsText is in the words of --slots and --link.
func partsText(parts []reservation.Part) string {
	texts := make([]string, len(parts))
	for i, part := range parts {
		if texts[i] = fmt.Sprint(part.Backend, "=", part.Slots); part.Link != "" {
			texts[i] = part.Link + "=" + part.Bandwidth.String()
		}
	}
	return strings.Join(texts, ",")
}
