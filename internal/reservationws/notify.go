package reservationws

import (
	"context"
	"time"

	"gridgate/certs"
	"gridgate/federation"
	"gridgate/federation/job"
	"gridgate/internal/wsrfhost"
	"gridgate/soap/wsrf"
)

func (s server) subscribe(ctx context.Context, who certs.Identity, k key, subscription wsrf.Subscription) (wsrf.Reference, time.Time, error) {
	made, err := s.Subscribe(ctx, who, subscription, wsrfhost.Subject{Front: Front, ID: job.ID(k.String())})
	if err != nil {
		return wsrf.Reference{}, time.Time{}, err
	}
	listener := federation.Listener{Protocol: made.Callback.Protocol, URL: made.Callback.URL, Command: k.command}
	if err = s.Federation.Listen(ctx, who, k.reservation, listener); err != nil {
		made.Undo()
	}
	return made.Reference, made.End, err
}

// Teller words the changes of reservations and their commands. Either may have left the state that is told.
func Teller(baseURL string) wsrfhost.Teller {
	return func(ctx context.Context, event wsrfhost.Event) (wsrfhost.Telling, error) {
		k := readKey(string(event.Subject.ID))
		telling := wsrfhost.Telling{Producer: k.reference(baseURL)}
		r, err := event.Site.Reservation(ctx, event.Subscriber, k.reservation)
		if err != nil {
			return telling, err
		}
		if k.command == "" {
			r.State = event.Tiding.State
			telling.Message = writeStatus(r)
		} else if command := r.Command(k.command); command != nil {
			command.State = event.Tiding.Command
			telling.Message = writeCommandStatus(command)
		}
		return telling, nil
	}
}
