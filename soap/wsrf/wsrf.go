// Package wsrf is WS-Resource properties and lifetime, and WS-BaseNotification, for both generations of their
// namespaces. A service describes a Resource, and Serve answers the standard operations on it.
package wsrf

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/beevik/etree"

	"gridgate/internal/codec"
	"gridgate/soap"
)

// Generation is one set of namespaces.
type Generation struct {
	Addressing, Properties, Lifetime, Faults, Notification soap.Namespace
	// SimpleTopics is the dialect in which a topic is a qualified name.
	SimpleTopics string
	// parameters is the child of an endpoint reference whose children become headers.
	parameters string
}

const oasis = "http://docs.oasis-open.org/"

// The generations: the drafts of 2004 that Globus 4.0 uses, and the standards of 2006.
var (
	Draft = &Generation{
		Addressing:   soap.Namespace{Prefix: "wsa", URI: "http://schemas.xmlsoap.org/ws/2004/03/addressing"},
		Properties:   soap.Namespace{Prefix: "wsrp", URI: oasis + "wsrf/2004/06/wsrf-WS-ResourceProperties-1.2-draft-01.xsd"},
		Lifetime:     soap.Namespace{Prefix: "wsrl", URI: oasis + "wsrf/2004/06/wsrf-WS-ResourceLifetime-1.2-draft-01.xsd"},
		Faults:       soap.Namespace{Prefix: "wsbf", URI: oasis + "wsrf/2004/06/wsrf-WS-BaseFaults-1.2-draft-01.xsd"},
		Notification: soap.Namespace{Prefix: "wsnt", URI: oasis + "wsn/2004/06/wsn-WS-BaseNotification-1.2-draft-01.xsd"},
		SimpleTopics: oasis + "wsn/2004/06/TopicExpression/Simple",
		parameters:   "ReferenceProperties",
	}
	Standard = &Generation{
		Addressing:   soap.Addressing,
		Properties:   soap.Namespace{Prefix: "wsrp", URI: oasis + "wsrf/rp-2"},
		Lifetime:     soap.Namespace{Prefix: "wsrl", URI: oasis + "wsrf/rl-2"},
		Faults:       soap.Namespace{Prefix: "wsbf", URI: oasis + "wsrf/bf-2"},
		Notification: soap.Namespace{Prefix: "wsnt", URI: oasis + "wsn/b-2"},
		SimpleTopics: oasis + "wsn/t-1/TopicExpression/Simple",
		parameters:   "ReferenceParameters",
	}
	standardResource = soap.Namespace{Prefix: "wsr", URI: oasis + "wsrf/r-2"}
)

// GenerationOf is the generation to which an operation belongs, or nil if it is not one of these standards'.
func GenerationOf(operation *etree.Element) *Generation {
	for _, g := range []*Generation{Draft, Standard} {
		switch operation.NamespaceURI() {
		case g.Properties.URI, g.Lifetime.URI, g.Notification.URI:
			return g
		}
	}
	return nil
}

// portTypes names those of the standards' operations that are not in a port type of their own name.
var portTypes = map[string]string{
	"Destroy": "ImmediateResourceTermination", "SetTerminationTime": "ScheduledResourceTermination",
	"Subscribe": "NotificationProducer", "GetCurrentMessage": "NotificationProducer", "Notify": "NotificationConsumer",
	"Renew": "SubscriptionManager", "Unsubscribe": "SubscriptionManager",
	"PauseSubscription": "SubscriptionManager", "ResumeSubscription": "SubscriptionManager",
}

// Action is the wsa:Action of a request or a reply that is one of the generation's.
func (g *Generation) Action(message *etree.Element) string {
	uri := message.NamespaceURI()
	if g == Draft {
		return strings.TrimSuffix(uri, "-1.2-draft-01.xsd") + "/" + message.Tag
	}
	operation, isReply := strings.CutSuffix(message.Tag, "Response")
	name := message.Tag
	if !isReply && operation != "Notify" {
		name += "Request"
	}
	return strings.TrimSuffix(uri, "-2") + "w-2/" + cmp.Or(portTypes[operation], operation) + "/" + name
}

// FaultAction is the wsa:Action of a fault.
const FaultAction = oasis + "wsrf/fault"

// Fault is a refusal whose detail is a base fault with this name.
func (g *Generation) Fault(name soap.Name, format string, args ...any) *soap.Fault {
	fault := soap.Faultf(soap.Client, format, args...)
	fault.Detail = name.New(name.Local)
	g.FillFault(fault.Detail, time.Now(), fault.Reason)
	return fault
}

// FillFault gives e the children that every base fault starts with.
func (g *Generation) FillFault(e *etree.Element, at time.Time, description string) {
	g.Faults.AddText(e, "Timestamp", FormatTime(at))
	g.Faults.AddText(e, "Description", description)
}

// Unknown is the fault for an operation on a resource that does not exist.
func (g *Generation) Unknown(operation *etree.Element, reason string) *soap.Fault {
	in := standardResource
	if g == Draft {
		in = g.Properties
		for _, own := range []soap.Namespace{g.Lifetime, g.Notification} {
			if operation.NamespaceURI() == own.URI {
				in = own
			}
		}
	}
	return g.Fault(in.Name("ResourceUnknownFault"), "%s", reason)
}

// FormatTime writes an xsd:dateTime.
func FormatTime(t time.Time) string { return t.UTC().Format("2006-01-02T15:04:05.000Z") }

// SetTime makes e a nillable xsd:dateTime, and returns it. The zero time is nil.
func SetTime(e *etree.Element, t time.Time) *etree.Element {
	if t.IsZero() {
		soap.Instance.SetAttr(e, "nil", "true")
	} else {
		e.SetText(FormatTime(t))
	}
	return e
}

var duration = regexp.MustCompile(`^P(?:(\d+)Y)?(?:(\d+)M)?(?:(\d+)D)?(?:T(?:(\d+)H)?(?:(\d+)M)?(?:(\d+(?:\.\d+)?)S)?)?$`)

// ParseDuration reads an xsd:duration that is not negative. A month is 30 days, and more than a century is a century.
func ParseDuration(text string) (length time.Duration, ok bool) {
	parts := duration.FindStringSubmatch(text)
	if parts == nil || strings.HasSuffix(text, "P") || strings.HasSuffix(text, "T") {
		return 0, false
	}
	const day, century = 24 * 3600, 100 * 365 * 24 * 3600
	var seconds float64
	for i, unit := range []float64{365 * day, 30 * day, day, 3600, 60, 1} {
		amount, _ := strconv.ParseFloat(parts[i+1], 64) // a part that is left out is zero
		seconds += amount * unit
	}
	return time.Duration(min(seconds, century) * float64(time.Second)), true
}

// ReadTime reads an xsd:dateTime, or an xsd:duration from now. An element that is nil or absent gives the zero
// time, and a time with no zone is in UTC.
func ReadTime(e *etree.Element) (time.Time, error) {
	text := soap.Text(e)
	if text == "" {
		return time.Time{}, nil
	}
	if length, isDuration := ParseDuration(text); isDuration {
		return time.Now().Add(length), nil
	}
	for _, layout := range []string{time.RFC3339Nano, "2006-01-02T15:04:05.999999999"} {
		if t, err := time.Parse(layout, text); err == nil && !t.IsZero() && codec.Holds(t) {
			return t, nil
		}
	}
	return time.Time{}, fmt.Errorf("%s is %.40q, which is neither a time such as 2030-01-31T12:00:00Z nor a duration such as PT1H", e.Tag, text)
}
