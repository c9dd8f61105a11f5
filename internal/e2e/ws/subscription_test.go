package ws_test

import (
	"net"
	"strings"
	"testing"

	"github.com/beevik/etree"

	"gridgate/bes/protocol"
	"gridgate/federation/job"
	"gridgate/gram/jdd"
	"gridgate/internal/config"
	"gridgate/internal/fedtest"
	"gridgate/internal/testenv"
	"gridgate/soap"
	"gridgate/soap/wsrf"
	"gridgate/translators"
)

func TestPausedDestroyedAndSilentSubscribersHoldNobodyUp(t *testing.T) {
	inBothEditions(t, func(t *testing.T, c *caller) {
		gate := testenv.NewGate(t, c.Shared(), "gate")
		managed, id := c.create(shell(gate.Wait()))
		c.Await(id, job.Running)
		subscribe := func(l *consumer) wsrf.Reference {
			return wsrf.ReadReference(c.call(managed, l.subscription(c.Types.Name("state"))).SelectElement("SubscriptionReference"))
		}
		silent, paused, destroyed, resumed := c.listen(c.Alice), c.listen(c.Alice), c.listen(c.Alice), c.listen(c.Alice)
		mute := testenv.Must(net.Listen("tcp", "127.0.0.1:0"))
		defer mute.Close()
		silent.reference.Address = "https://" + mute.Addr().String()
		subscribe(silent)
		c.call(subscribe(paused), c.WSRF.Notification.New("PauseSubscription"))
		gone, back := subscribe(destroyed), subscribe(resumed)
		c.as(c.Admin).refused(gone, c.WSRF.Lifetime.New("Destroy"), "ResourceUnknownFault", "there is no subscription")
		c.call(gone, c.WSRF.Lifetime.New("Destroy"))
		c.refused(gone, c.WSRF.Lifetime.New("Destroy"), "ResourceUnknownFault", "there is no subscription")
		c.call(back, c.WSRF.Notification.New("PauseSubscription"))
		c.call(back, c.WSRF.Notification.New("ResumeSubscription"))

		gate.Open()
		resumed.until("Done 0 false")
		c.Stop() // it waits for the notifications under way
		testenv.WantEqual(t, len(paused.told)+len(destroyed.told), 0)
	})
}

func TestAConsumerAtAPrivateAddressMustBeTheSubscriber(t *testing.T) {
	c := start(t, jdd.GT40, func(c *config.Config) { c.Outbound.Allow = nil })
	own, others, plain := c.listen(c.Alice), c.listen(c.Bob), c.listen(c.Alice)
	plain.reference.Address = strings.Replace(plain.reference.Address, "https", "http", 1)
	topic := c.Types.Name("state")
	c.refused(c.factory("GW"), c.creation(shell("true"), plain.subscription(topic)), "SubscribeCreationFailedFault", "outbound policy")
	c.refused(c.factory("GW"), c.creation(shell("true"), own.subscription(c.Types.Name("weather"))), "TopicNotSupportedFault", "weather")
	testenv.WantEqual(t, len(c.Jobs()), 0)

	c.create(shell("true"), others.subscription(topic))
	c.Until("the refusal of Bob's consumer", func() bool { return strings.Contains(c.Log(), "the consumer is not "+c.Alice.DN) })
	c.create(shell("true"), own.subscription(topic))
	own.until("Done 0 false")
	testenv.WantEqual(t, len(others.told), 0)
	c.checkSchemas()
}

func TestTheBESFactoryAndItsActivitiesAreResources(t *testing.T) {
	c := start(t, jdd.GT42)
	factory, topic := wsrf.Reference{Address: c.URL + "/bes"}, protocol.Factory.Name("ActivityStatus")
	slots := c.as(nil).call(factory, c.reading(soap.Gridgate.Name("Slots"))).SelectElement("Slots")
	testenv.WantEqual(t, slots.SelectAttrValue("total", ""), "32")

	ofAll, ofOne := c.listen(c.Alice), c.listen(c.Alice)
	c.as(nil).refused(factory, ofAll.subscription(topic), "BaseFault", "present a client certificate")
	c.call(factory, ofAll.subscription(topic))
	definition, _ := translators.ToJSDL(new(fedtest.Shell("exit 6")))
	request := protocol.Factory.New("CreateActivity")
	document := protocol.Factory.Add(request, "ActivityDocument")
	document.AddChild(definition)
	document.AddChild(ofOne.subscription(topic))
	activity := wsrf.ReadReference(c.call(factory, request).SelectElement("ActivityIdentifier"))
	for _, listener := range []*consumer{ofAll, ofOne} {
		var status *etree.Element
		for status.NotNil().SelectAttrValue("state", "") != "Finished" {
			status = listener.next().SelectElement("ActivityStatus")
		}
		testenv.WantEqual(t, soap.Gridgate.Text(status, "ExitCode"), "6")
	}

	query := c.WSRF.Properties.New("QueryResourceProperties")
	c.WSRF.Properties.AddText(query, "QueryExpression", `string(//*[local-name()="Status"]/@state)`).CreateAttr("Dialect", wsrf.XPathDialect)
	testenv.WantEqual(t, soap.Text(c.call(activity, query)), "Finished")
	c.call(activity, c.WSRF.Lifetime.New("Destroy"))
	c.Until("the activity's removal", func() bool { return len(c.Jobs()) == 0 })
}
