package protocol

import (
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/beevik/etree"

	"gridgate/federation/job"
	"gridgate/soap"
)

// GetOffers holds a JobDefinition, and has the attributes firm, and within in seconds.
var GetOffers = Operation{gg, "GetOffers"}

// WriteOffers fills the reply to GetOffers.
func WriteOffers(reply *etree.Element, offers []job.Offer) {
	for _, offer := range offers {
		e := gg.Add(reply, "Offer")
		e.CreateAttr("backend", offer.Backend)
		for _, moment := range momentsOf(&offer) {
			if !moment.at.IsZero() {
				e.CreateAttr(moment.name, moment.at.UTC().Format(time.RFC3339Nano))
			}
		}
		e.CreateAttr("cost", offer.Cost.String())
		e.CreateAttr("firm", strconv.FormatBool(offer.Firm))
		e.CreateAttr("now", strconv.FormatBool(offer.Now))
		if offer.Ticket != "" {
			gg.AddText(e, "Ticket", offer.Ticket)
		}
		if counter := offer.Counter; counter != nil {
			writeFigures(gg.Add(e, "Counter"), counterFigures(&counter.Slots, new(int(counter.WallTime))))
		}
	}
}

// ReadOffers reverses WriteOffers.
func ReadOffers(reply *etree.Element) ([]job.Offer, error) {
	offers := []job.Offer{}
	for _, e := range gg.Children(reply, "Offer") {
		offer := job.Offer{
			Backend: e.SelectAttrValue("backend", ""), Ticket: gg.Text(e, "Ticket"),
			Firm: soap.True(e.SelectAttrValue("firm", "")), Now: soap.True(e.SelectAttrValue("now", "")),
		}
		err := offer.Cost.UnmarshalText([]byte(e.SelectAttrValue("cost", "")))
		for _, moment := range momentsOf(&offer) {
			// Only an offer with a ticket expires.
			if moment.at != &offer.Expires || offer.Ticket != "" {
				err = errors.Join(err, moment.at.UnmarshalText([]byte(e.SelectAttrValue(moment.name, ""))))
			}
		}
		if err != nil {
			return nil, fmt.Errorf("the offer of %.80q cannot be read: %w", offer.Backend, err)
		}
		if counter := gg.Child(e, "Counter"); counter != nil {
			var slots, wallTime int
			readFigures(counter, counterFigures(&slots, &wallTime))
			offer.Counter = &job.Counter{Slots: slots, WallTime: job.Seconds(wallTime)}
		}
		offers = append(offers, offer)
	}
	return offers, nil
}

type moment struct {
	name string
	at   *time.Time
}

func momentsOf(offer *job.Offer) []moment {
	return []moment{{"start", &offer.Start}, {"finish", &offer.Finish}, {"expires", &offer.Expires}}
}

func counterFigures(slots, wallTime *int) []figure {
	return []figure{{"slots", slots}, {"wallTime", wallTime}}
}
