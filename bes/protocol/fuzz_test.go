package protocol_test

import (
	"testing"

	"gridgate/bes/protocol"
	"gridgate/federation/job"
	"gridgate/soap"
)

// FuzzReply gives another site's words to every reader, and holds that a status survives being passed on.
func FuzzReply(f *testing.F) {
	status, site, offers, news := soap.Gridgate.New("a"), soap.Gridgate.New("b"), soap.Gridgate.New("c"), soap.Gridgate.New("d")
	protocol.WriteStatus(status, job.Summary{ID: "j", State: job.Failed, ExitCode: new(3)})
	protocol.WriteReference(site, "https://example.org/bes", "j")
	protocol.AddSite(site, &protocol.Site{Slots: &job.Slots{Total: 2}}, protocol.Lists{})
	protocol.WriteOffers(offers, []job.Offer{{}})
	protocol.WriteNews(news, job.News{})
	protocol.WriteShare(news, job.Share{})
	f.Add(soap.Marshal(status))
	f.Add(soap.Marshal(site))
	f.Add(soap.Marshal(site.ChildElements()[len(site.ChildElements())-1]))
	f.Add(soap.Marshal(offers))
	f.Add(soap.Marshal(news))
	f.Fuzz(func(t *testing.T, data []byte) {
		e, err := soap.Parse(data, soap.Limits{})
		if err != nil {
			return
		}
		protocol.ReadReference(e)
		protocol.ReadSite(e)
		protocol.ReadShare(e)
		protocol.ReadVerdicts(e)
		_, _ = protocol.ReadOffers(e)
		_, _ = protocol.ReadNews(e)
		summary, err := protocol.ReadStatus(e)
		if err != nil {
			return
		}
		passed := soap.Gridgate.New("a")
		protocol.WriteStatus(passed, summary)
		if again, err := protocol.ReadStatus(passed); err != nil || again.State != summary.State {
			t.Fatalf("%+v was passed on as %+v, %v", summary, again, err)
		}
	})
}
