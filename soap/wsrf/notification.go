package wsrf

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/beevik/etree"

	"gridgate/soap"
)

// Producer is a resource's topics.
type Producer struct {
	Topics []soap.Name
	// Subscribe returns the new subscription's reference, and when it ends.
	Subscribe func(Subscription) (Reference, time.Time, error)
	// Current returns what a notification would say now. It may be nil.
	Current func(topic soap.Name) *etree.Element
}

// Subscription is a consumer's request to be told of a topic.
type Subscription struct {
	Generation *Generation
	Consumer   Reference
	Topic      soap.Name
	// Raw sends the message alone, without Notify around it.
	Raw bool
	// End is zero if the consumer asks for none.
	End time.Time
}

// ReadSubscription reads a Subscribe element for one of the topics. With none named, it is for the first.
func ReadSubscription(e *etree.Element, topics []soap.Name) (Subscription, error) {
	g := cmp.Or(GenerationOf(e), Draft)
	s := Subscription{Generation: g, Consumer: ReadReference(e.SelectElement("ConsumerReference")), Topic: topics[0]}
	failed := g.Notification.Name("SubscribeCreationFailedFault")
	parts := slices.Concat(e.ChildElements(), e.SelectElement("Filter").NotNil().ChildElements(), e.SelectElement("SubscriptionPolicy").NotNil().ChildElements())
	for _, part := range parts {
		var err error
		switch part.Tag {
		case "ConsumerReference", "Filter", "SubscriptionPolicy":
		case "TopicExpression":
			if s.Topic, err = g.readTopic(part, topics); err != nil {
				return s, err
			}
		case "UseNotify":
			s.Raw = soap.Text(part) != "" && !soap.True(soap.Text(part))
		case "UseRaw":
			s.Raw = true
		case "InitialTerminationTime":
			if s.End, err = ReadTime(part); err != nil {
				return s, g.Fault(failed, "%v", err)
			}
		default:
			return s, g.Fault(failed, "a subscription with %s is not supported", part.Tag)
		}
	}
	if s.Consumer.Address == "" {
		return s, g.Fault(failed, "the subscription has no ConsumerReference with an Address")
	}
	return s, nil
}

func (g *Generation) readTopic(e *etree.Element, topics []soap.Name) (soap.Name, error) {
	// Globus qualifies the attribute in some places. A single topic reads the same in every dialect.
	name, dialect := soap.NameIn(e), e.SelectAttrValue("Dialect", g.SimpleTopics)
	if !strings.Contains(dialect, "/TopicExpression/") {
		unknown := map[*Generation]string{Draft: "TopicPathDialectUnknownFault", Standard: "TopicExpressionDialectUnknownFault"}[g]
		return name, g.Fault(g.Notification.Name(unknown), "the topic's dialect must be %s", g.SimpleTopics)
	}
	if i := slices.IndexFunc(topics, name.Equal); i >= 0 {
		return topics[i], nil
	}
	return name, g.Fault(g.Notification.Name("TopicNotSupportedFault"), "there is no topic %.200s, but there is %s", name, topics[0])
}

func (g *Generation) setTopic(e *etree.Element, topic soap.Name) *etree.Element {
	e.CreateAttr("Dialect", g.SimpleTopics)
	topic.SetIn(e)
	return e
}

// Element is the Subscribe element that ReadSubscription reads.
func (s Subscription) Element() *etree.Element {
	g := s.Generation
	e := g.Notification.New("Subscribe")
	g.Write(g.Notification.Add(e, "ConsumerReference"), s.Consumer)
	filter := e
	if g == Standard {
		filter = g.Notification.Add(e, "Filter")
	}
	if g.setTopic(g.Notification.Add(filter, "TopicExpression"), s.Topic); s.Raw && g == Draft {
		g.Notification.AddText(e, "UseNotify", "false")
	}
	if !s.End.IsZero() {
		SetTime(g.Notification.Add(e, "InitialTerminationTime"), s.End)
	}
	if s.Raw && g == Standard {
		g.Notification.Add(g.Notification.Add(e, "SubscriptionPolicy"), "UseRaw")
	}
	return e
}

// Notification addresses a message to the consumer. holderType is the xsi:type of its holder, if it has one.
func (s Subscription) Notification(producer Reference, holderType soap.Name, message *etree.Element) (sent *soap.Message, action string) {
	g := s.Generation
	notify := g.Notification.New("Notify")
	if action = g.Action(notify); s.Raw {
		return g.Message(s.Consumer, action, message), action
	}
	item := g.Notification.Add(notify, "NotificationMessage")
	g.setTopic(g.Notification.Add(item, "Topic"), s.Topic)
	g.Write(g.Notification.Add(item, "ProducerReference"), producer)
	holder := g.Notification.Add(item, "Message")
	if holder.AddChild(message); holderType.Local != "" {
		holderType.Declare(holder)
		soap.Instance.SetAttr(holder, "type", holderType.Qualify(holderType.Local))
	}
	return g.Message(s.Consumer, action, notify), action
}

func (p *Producer) properties(g *Generation) []Property {
	topic, dialect := g.Notification.Name("Topic"), "TopicExpressionDialects"
	if g == Standard {
		topic.Local, dialect = "TopicExpression", "TopicExpressionDialect"
	}
	return []Property{
		{topic, func() (values []*etree.Element) {
			for _, name := range p.Topics {
				values = append(values, g.setTopic(topic.New(topic.Local), name))
			}
			return values
		}},
		Text(g.Notification.Name("FixedTopicSet"), "true"), Text(g.Notification.Name(dialect), g.SimpleTopics),
	}
}

func (p *Producer) serve(g *Generation, request, reply *etree.Element) error {
	if request.Tag == "GetCurrentMessage" {
		topic, err := g.readTopic(request.SelectElement("Topic").NotNil(), p.Topics)
		if err == nil && p.Current == nil {
			err = g.Fault(g.Notification.Name("NoCurrentMessageOnTopicFault"), "the topic %s has no current message", topic)
		}
		if err == nil {
			reply.AddChild(p.Current(topic))
		}
		return err
	}
	subscription, err := ReadSubscription(request, p.Topics)
	if err != nil {
		return err
	}
	reference, end, err := p.Subscribe(subscription)
	if g.Write(g.Notification.Add(reply, "SubscriptionReference"), reference); g == Standard {
		SetTime(g.Notification.Add(reply, "CurrentTime"), time.Now())
		SetTime(g.Notification.Add(reply, "TerminationTime"), end)
	}
	return err
}

// Manager makes a Resource a subscription. Such a one needs a Lifetime too.
type Manager struct {
	Subscription
	SetPaused func(bool) error
}

func (m *Manager) properties(g *Generation) []Property {
	return []Property{
		One(g.Notification.Name("ConsumerReference"), func(e *etree.Element) { g.Write(e, m.Consumer) }),
		One(g.Notification.Name("TopicExpression"), func(e *etree.Element) { g.setTopic(e, m.Topic) }),
		Text(g.Notification.Name("UseNotify"), strconv.FormatBool(!m.Raw)),
	}
}

func (m *Manager) pause(_ *Generation, request, _ *etree.Element) error {
	return m.SetPaused(request.Tag == "PauseSubscription")
}
