package wsrf_test

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"gridgate/soap"
	"gridgate/soap/wsrf"
)

// FuzzRequest covers XPath too, through QueryResourceProperties.
func FuzzRequest(f *testing.F) {
	state := soap.Gridgate.Name("state")
	for _, g := range []*wsrf.Generation{wsrf.Draft, wsrf.Standard} {
		add := func(space soap.Namespace, operation, content string) {
			f.Add(fmt.Appendf(nil, `<%s xmlns="%s" xmlns:g="%s">%s</%[1]s>`, operation, space.URI, state.URI, content))
		}
		add(g.Properties, "GetResourceProperty", "g:state")
		add(g.Properties, "QueryResourceProperties",
			`<QueryExpression Dialect="http://www.w3.org/TR/1999/REC-xpath-19991116">//*[contains(.,'a') or count(//g:state|../@*)>1]/text()</QueryExpression>`)
		add(g.Lifetime, "SetTerminationTime", "<RequestedLifetimeDuration>P1DT2H</RequestedLifetimeDuration>")
		add(g.Notification, "Subscribe", `<ConsumerReference><Address>https://example.org/</Address><ReferenceParameters><g:k>1</g:k></ReferenceParameters>`+
			`</ConsumerReference><TopicExpression>g:state</TopicExpression><InitialTerminationTime>2030-01-01T00:00:00Z</InitialTerminationTime>`)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		request, err := soap.Parse(data, soap.Limits{})
		if err != nil || wsrf.GenerationOf(request) == nil {
			return
		}
		topics := []soap.Name{state}
		if s, err := wsrf.ReadSubscription(request, topics); err == nil {
			stored, err := soap.Parse(soap.Marshal(s.Element()), soap.Limits{})
			if err != nil {
				t.Fatalf("the stored subscription cannot be read: %v", err)
			}
			if again, err := wsrf.ReadSubscription(stored, topics); err != nil || again.Consumer.Address != s.Consumer.Address || again.Raw != s.Raw {
				t.Fatalf("%+v was stored as %+v, %v", s, again, err)
			}
		}
		resource := wsrf.Resource{
			Document: soap.Gridgate.Name("all"), Properties: []wsrf.Property{wsrf.Text(state, "a")},
			Lifetime: &wsrf.Lifetime{Set: func(end time.Time) (time.Time, error) { return end, nil }},
		}
		reply, err := resource.Serve(request)
		if err == nil {
			_, err = soap.Parse(soap.Marshal(reply), soap.Limits{})
		}
		if _, isFault := errors.AsType[*soap.Fault](err); err != nil && !isFault {
			t.Fatalf("neither a sound reply nor a fault: %v", err)
		}
	})
}
