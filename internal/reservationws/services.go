// Package reservationws serves advance reservations as three WSRF services. It holds no state.
package reservationws

import (
	"context"
	"net/http"
	"strings"
	"time"

	"github.com/beevik/etree"

	"gridgate/certs"
	"gridgate/federation/job"
	"gridgate/federation/reservation"
	"gridgate/internal/wsdl"
	"gridgate/internal/wsrfhost"
	"gridgate/soap"
	"gridgate/soap/wsrf"
)

// Front is the name under which the federation knows these services' subscriptions.
const Front = "reservation"

const (
	factoryService     = "ReservationFactoryService"
	reservationService = "ReservationService"
	commandService     = "ReservationCommandService"

	resourceKey = "ResourceID"
)

var rsv = soap.Namespace{Prefix: "rsv", URI: "urn:gridgate:reservation:1"}

type server struct{ *wsrfhost.Host }

// Services returns a handler for each service, by its name under wsrfhost.Path.
func Services(host *wsrfhost.Host) map[string]http.Handler {
	s, handlers := server{host}, map[string]http.Handler{}
	for name, service := range map[string]wsrfhost.Service{
		factoryService: s.serveFactory, reservationService: s.serveReservation, commandService: s.serveCommand,
	} {
		calls := host.Handle(func(ctx context.Context, c *wsrfhost.Call) (*etree.Element, error) {
			if c.Body.NamespaceURI() == rsv.URI {
				c.Generation = wsrf.Standard // as the WSDL says
			}
			return service(ctx, c)
		}, false)
		handlers[name] = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if wsdl.IsAsked(r) {
				s.serveWSDL(w)
			} else {
				calls.ServeHTTP(w, r)
			}
		})
	}
	return handlers
}

// key names a reservation, or one of its commands.
type key struct{ reservation, command job.ID }

// readKey relies on ids having no dot.
func readKey(text string) key {
	id, command, _ := strings.Cut(text, ".")
	return key{job.ID(id), job.ID(command)}
}

func (k key) String() string { return strings.TrimSuffix(string(k.reservation+"."+k.command), ".") }

func (k key) reference(baseURL string) wsrf.Reference {
	service := reservationService
	if k.command != "" {
		service = commandService
	}
	return wsrf.Reference{Address: baseURL + wsrfhost.Path + service, Parameters: []*etree.Element{rsv.NewText(resourceKey, k.String())}}
}

// keyIn finds the resource that a call is for.
func keyIn(c *wsrfhost.Call, isCommand bool) (key, error) {
	text := wsrf.Key(c.Headers, resourceKey)
	k := readKey(text)
	switch {
	case text == "":
		return k, job.Errorf(job.NotFound, "the request has no %s header: copy it from the reference that you were given", resourceKey)
	case isCommand != (k.command != ""):
		return k, job.Errorf(job.NotFound, "%.140q belongs at %s", text, k.reference("").Address)
	}
	return k, nil
}

// operation is the name of one of these services' own, and otherwise empty.
func operation(c *wsrfhost.Call) string {
	if c.Body.NamespaceURI() != rsv.URI {
		return ""
	}
	return c.Body.Tag
}

func replyTo(c *wsrfhost.Call, children ...*etree.Element) *etree.Element {
	reply := rsv.New(c.Body.Tag + "Response")
	for _, child := range children {
		reply.AddChild(child)
	}
	return reply
}

func (s server) referTo(tag string, k key) *etree.Element {
	return wsrf.Standard.Write(rsv.New(tag), k.reference(s.BaseURL))
}

func (s server) serveFactory(ctx context.Context, c *wsrfhost.Call) (*etree.Element, error) {
	switch operation(c) {
	case "create":
		if err := readChildren(c.Body, nil); err != nil {
			return nil, err
		}
		r, err := s.Federation.CreateReservation(ctx, c.Who)
		if err != nil {
			return nil, err
		}
		return replyTo(c, s.referTo("Reservation", key{reservation: r.ID})), nil
	case "getAvailableResource":
		var window reservation.Window
		var queue string
		if err := readChildren(c.Body, readers{"Start": timeInto(&window.Start), "End": timeInto(&window.End), "Queue": textInto(&queue)}); err != nil {
			return nil, err
		}
		timelines, err := s.Federation.Availability(ctx, c.Who, queue, window)
		return replyTo(c, writeTimelines(timelines)...), err
	}
	return c.Standard(&wsrf.Resource{Document: rsv.Name("FactoryProperties")})
}

func (s server) serveReservation(ctx context.Context, c *wsrfhost.Call) (*etree.Element, error) {
	k, err := keyIn(c, false)
	if err != nil {
		return nil, err
	}
	// This also keeps a reserve from making a reservation under an id that the factory never gave.
	r, err := s.Federation.Reservation(ctx, c.Who.Reading(), k.reservation)
	if err != nil {
		return nil, err
	}
	order := reservation.Order{Reservation: r.ID, Action: reservation.Action(operation(c))}
	switch order.Action {
	case reservation.Reserve, reservation.Modify:
		order.Request, err = readRequest(c.Body)
	case reservation.Release:
		err = readChildren(c.Body, nil)
	default:
		return s.serveStatus(ctx, c, k, writeStatus(r), r.Booking)
	}
	if err != nil {
		return nil, err
	}
	_, command, err := s.Federation.Order(ctx, c.Who, order)
	if err != nil {
		return nil, err
	}
	return replyTo(c, s.referTo("Command", key{r.ID, command.ID})), nil
}

func (s server) serveCommand(ctx context.Context, c *wsrfhost.Call) (*etree.Element, error) {
	k, err := keyIn(c, true)
	if err != nil {
		return nil, err
	}
	if verdict := map[string]reservation.CommandState{"commit": reservation.Committed, "abort": reservation.Aborted}[operation(c)]; verdict != "" {
		if err = readChildren(c.Body, nil); err == nil {
			_, err = s.Federation.Decide(ctx, c.Who, k.reservation, k.command, verdict)
		}
		return replyTo(c), err
	}
	r, err := s.Federation.Reservation(ctx, c.Who, k.reservation)
	if err != nil {
		return nil, err
	}
	command := r.Command(k.command)
	if command == nil {
		return nil, job.Errorf(job.NotFound, "reservation %s has no command %.64q", r.ID, k.command)
	}
	return s.serveStatus(ctx, c, k, writeCommandStatus(command), command.Booking)
}

// serveStatus answers what a reservation and a command have in common. The status is a property, and the one topic.
func (s server) serveStatus(ctx context.Context, c *wsrfhost.Call, k key, status *etree.Element, booking reservation.Booking) (*etree.Element, error) {
	if err := c.Who.Need(certs.Read); err != nil {
		return nil, err
	}
	if operation(c) == "get"+status.Tag {
		return replyTo(c, status), nil
	}
	topic := rsv.Name(status.Tag)
	return c.Standard(&wsrf.Resource{
		Document: rsv.Name(strings.TrimSuffix(status.Tag, "Status") + "Properties"),
		Properties: []wsrf.Property{
			{Name: topic, Values: func() []*etree.Element { return []*etree.Element{status.Copy()} }},
			{Name: rsv.Name("GridResource"), Values: func() []*etree.Element { return writeBooking(booking) }},
		},
		Producer: &wsrf.Producer{
			Topics: []soap.Name{topic}, Current: func(soap.Name) *etree.Element { return status },
			Subscribe: func(subscription wsrf.Subscription) (wsrf.Reference, time.Time, error) {
				return s.subscribe(ctx, c.Who, k, subscription)
			},
		},
	})
}
