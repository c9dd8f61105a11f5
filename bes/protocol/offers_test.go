package protocol_test

import (
	"testing"
	"time"

	"gridgate/bes/protocol"
	"gridgate/federation/job"
	"gridgate/internal/testenv"
	"gridgate/soap"
)

func TestOffersComeBackAsTheyWereWritten(t *testing.T) {
	at := time.Date(2030, 1, 31, 18, 0, 0, 500, time.UTC)
	offers := []job.Offer{
		{Backend: "a/<b>", Start: at, Finish: at.Add(time.Hour), Cost: 1_000_001, Firm: true, Now: true, Ticket: "t", Expires: at.Add(time.Minute)},
		{Backend: "c", Start: at, Finish: at, Counter: &job.Counter{Slots: 2, WallTime: 60}},
	}
	reply := soap.Gridgate.New("GetOffersResponse")
	protocol.WriteOffers(reply, offers)
	reply = testenv.Must(soap.Parse(soap.Marshal(reply), soap.Limits{}))
	testenv.WantEqual(t, testenv.Must(protocol.ReadOffers(reply)), offers)

	for _, name := range []string{"cost", "start", "finish", "expires"} {
		broken := reply.Copy()
		broken.ChildElements()[0].CreateAttr(name, "-1")
		_, err := protocol.ReadOffers(broken)
		testenv.WantError(t, err, "cannot be read")
	}
}
