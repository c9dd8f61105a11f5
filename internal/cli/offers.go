package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/beevik/etree"
	"github.com/spf13/cobra"

	"gridgate/federation/job"
	"gridgate/internal/api"
	"gridgate/translators"
)

var errNoOffer = errors.New("there is no offer: no backend that answered can meet the job's requirements, deadline and budget")

func offersCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "offers URL FILE",
		Short: "Ask where and when a job would run, and for how much",
		Long: `FILE may be - for standard input, and none of the job's files is sent. The best offer comes first. Claim one with
submit --ticket, for the same FILE and flags. The exit status is 1 if there is no offer.`,
		Example: "  gridgate offers " + exampleSite + " job.jsdl --firm",
		Args:    cobra.ExactArgs(2),
	}
	firm := cmd.Flags().Bool("firm", false, "list only what can start now, and hold the best one's slots until its ticket expires")
	wishes := addWishFlags(cmd)
	cmd.Flag("ticket").Usage = "with --firm, hold the slots of the offer that came with this `TICKET`"
	return onSite(cmd, func(ctx context.Context, c *siteCall) error {
		definition, err := c.readInquiry(wishes, &arrayFlags{cmd: cmd}) // with no flags, as a sweep gets no offers
		if err != nil {
			return err
		}
		offers, err := c.askOffers(ctx, definition, *firm)
		if err != nil {
			return err
		}
		switch err := c.printOffers(offers); {
		case err != nil || len(offers) > 0:
			return err
		case *firm:
			return errors.New("no backend can start the job now: ask without --firm to see when one could")
		}
		return errNoOffer
	})
}

func (c *siteCall) readInquiry(wishes wishFlags, array *arrayFlags) (*etree.Element, error) {
	description, err := readDescription(c.args[0], c.in, translators.RSLOptions{}, array)
	if err != nil {
		return nil, err
	}
	if len(description.Specs) != 1 {
		return nil, fmt.Errorf("offers are for one job, and %s has %d", c.args[0], len(description.Specs))
	}
	spec := &description.Specs[0]
	api.WithoutGASS(description)
	translators.TakeUploads(spec)
	translators.TakeDownloads(spec)
	err = wishes.apply(spec)
	definition, _ := translators.ToJSDL(spec) // a gridgate reads all of it
	return definition, err
}

// askOffers words another site's refusal, which would only name an unknown operation.
func (c *siteCall) askOffers(ctx context.Context, definition *etree.Element, firm bool) ([]job.Offer, error) {
	offers, err := c.Offers(ctx, definition, firm)
	if _, refused := errors.AsType[*job.Error](err); refused {
		if site, unknown := c.Site(ctx); unknown == nil && site.Slots == nil {
			return nil, errors.New("the site is not a gridgate, and BES has no way to ask for offers")
		}
	}
	return offers, err
}

func (c *siteCall) printOffers(offers []job.Offer) error {
	if c.asJSON {
		return printJSON(c.out, offers)
	}
	rows := [][]string{{"BACKEND", "START", "FINISH", "COST", "FIRM", "COUNTER-OFFER", "TICKET"}}
	for _, offer := range offers {
		start := offer.Start.Local().Format(time.RFC3339)
		if offer.Now {
			start = "now"
		}
		rows = append(rows, []string{
			offer.Backend, start, offer.Finish.Local().Format(time.RFC3339), offer.Cost.String(),
			map[bool]string{true: "yes", false: "no"}[offer.Firm], counterText(offer.Counter), offer.Ticket,
		})
	}
	return printTable(c.out, rows)
}

// counterText has no space, so that columns can be counted.
func counterText(counter *job.Counter) string {
	var parts []string
	if counter != nil && counter.Slots > 0 {
		parts = append(parts, fmt.Sprint("slots=", counter.Slots))
	}
	if counter != nil && counter.WallTime > 0 {
		parts = append(parts, fmt.Sprint("wall-time=", counter.WallTime.Duration()))
	}
	return strings.Join(parts, ",")
}

func addBestOfferFlag(cmd *cobra.Command, value *bool) {
	cmd.Flags().BoolVar(value, "best-offer", false, "ask for offers and claim the best, which is a firm one if there is one")
	cmd.MarkFlagsMutuallyExclusive("best-offer", "ticket")
}

// claimBest gives a job the ticket of the offer that ranks highest.
func (c *siteCall) claimBest(ctx context.Context, p *parcel) error {
	spec, err := translators.FromJSDL(p.definition)
	if err != nil {
		return err
	}
	spec.Wishes.Ticket = ""
	asked, _ := translators.ToJSDL(&spec) // a gridgate reads all of it
	var offers []job.Offer
	// Slots would be held in vain for a job that waits for another.
	if len(spec.Wishes.After) == 0 {
		offers, err = c.askOffers(ctx, asked, true)
	}
	if len(offers) == 0 && (err == nil || job.HasCode(err, job.OverLimit)) {
		offers, err = c.askOffers(ctx, asked, false)
	}
	if err != nil {
		return err
	}
	best := slices.IndexFunc(offers, func(offer job.Offer) bool { return offer.Counter == nil })
	if best < 0 && len(offers) > 0 {
		return errors.New("there are only counter-offers: see them with `gridgate offers`, and claim one with --ticket")
	} else if best < 0 {
		return errNoOffer
	}
	offer := offers[best]
	c.note("claiming the %soffer of %s, at the cost %s", map[bool]string{true: "firm "}[offer.Firm], offer.Backend, offer.Cost)
	spec.Wishes.Ticket = offer.Ticket
	p.definition, _ = translators.ToJSDL(&spec)
	return nil
}
