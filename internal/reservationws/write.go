package reservationws

import (
	"strconv"
	"strings"
	"time"

	"github.com/beevik/etree"

	"gridgate/federation/reservation"
	"gridgate/jsdl"
	"gridgate/soap/wsrf"
)

// stateName is how the WSDL spells a state.
func stateName[S ~string](state S) string {
	return strings.ToUpper(string(state[:1])) + string(state[1:])
}

func addText(parent *etree.Element, tag, text string) {
	if text != "" {
		rsv.AddText(parent, tag, text)
	}
}

func addTime(parent *etree.Element, tag string, at time.Time) {
	if !at.IsZero() {
		rsv.AddText(parent, tag, wsrf.FormatTime(at))
	}
}

func addNumber(parent *etree.Element, tag string, number int64) {
	rsv.AddText(parent, tag, strconv.FormatInt(number, 10))
}

func writeStatus(r *reservation.Reservation) *etree.Element {
	e := rsv.New("ReservationStatus")
	if addText(e, "State", stateName(r.State)); r.State == reservation.Error {
		addText(e, "Reason", r.Reason)
	}
	return e
}

func writeCommandStatus(command *reservation.Command) *etree.Element {
	e := rsv.New("ReservationCommandStatus")
	addText(e, "State", stateName(command.State))
	addText(e, "Action", string(command.Action))
	if !command.State.Final() {
		addTime(e, "Expires", command.Expires)
	} else if command.Failure != nil {
		addText(e, "Code", string(command.Failure.Code))
		addText(e, "Reason", command.Failure.Message)
		addTime(e, "EarliestStart", command.Earliest)
	}
	return e
}

// writeBooking gives the values of the property GridResource: none for an empty booking.
func writeBooking(booking reservation.Booking) []*etree.Element {
	if len(booking.Parts) == 0 {
		return nil
	}
	e := rsv.New("GridResource")
	addTime(e, "Start", booking.Start)
	addTime(e, "End", booking.End)
	for _, part := range booking.Parts {
		if part.Link == "" {
			resources := jsdl.Namespace.Add(e, "Resources")
			jsdl.Namespace.AddText(jsdl.Namespace.Add(resources, "CandidateHosts"), "HostName", part.Backend)
			jsdl.Namespace.AddText(jsdl.Namespace.Add(resources, string(jsdl.TotalCPUCount)), "Exact", strconv.Itoa(part.Slots))
		}
	}
	for _, part := range booking.Parts {
		if part.Link != "" {
			link := rsv.Add(e, "Link")
			addText(link, "Name", part.Link)
			addNumber(link, "Bandwidth", int64(part.Bandwidth))
		}
	}
	return []*etree.Element{e}
}

func writeTimelines(timelines []reservation.Timeline) (all []*etree.Element) {
	for _, t := range timelines {
		e := rsv.New("Timeline")
		addText(e, "Backend", t.Backend)
		addText(e, "Link", t.Link)
		for _, end := range t.Between {
			addText(e, "Between", end)
		}
		addNumber(e, "Capacity", t.Capacity)
		addText(e, "Trouble", t.Trouble)
		for _, step := range t.Steps {
			written := rsv.Add(e, "Step")
			addTime(written, "From", step.At)
			addNumber(written, "Free", step.Free)
		}
		all = append(all, e)
	}
	return all
}
