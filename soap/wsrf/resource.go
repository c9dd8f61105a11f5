package wsrf

import (
	"slices"
	"time"

	"github.com/beevik/etree"

	"gridgate/soap"
)

// Resource is a thing with properties, as it is for one request.
type Resource struct {
	// Document names the element that holds all the properties.
	Document   soap.Name
	Properties []Property
	// Each of these is nil for a resource without that ability.
	Lifetime     *Lifetime
	Producer     *Producer
	Subscription *Manager
}

// Property is a name and its values, which are made only when they are asked for.
type Property struct {
	Name soap.Name
	// Values returns elements with the property's name. It may return none, or be nil.
	Values func() []*etree.Element
}

// Text is a property with one simple value, or with none if that is empty.
func Text(name soap.Name, text string) Property {
	if text == "" {
		return Property{Name: name}
	}
	return One(name, func(e *etree.Element) { e.SetText(text) })
}

// One is a property with one value, which fill completes.
func One(name soap.Name, fill func(*etree.Element)) Property {
	return Property{name, func() []*etree.Element {
		e := name.New(name.Local)
		fill(e)
		return []*etree.Element{e}
	}}
}

func (p Property) addTo(parent *etree.Element) {
	if p.Values != nil {
		for _, value := range p.Values() {
			parent.AddChild(value)
		}
	}
}

// Lifetime is when a resource ends.
type Lifetime struct {
	// End is zero if none is set.
	End time.Time
	// Set changes End and returns what it has become. A time that has passed destroys the resource.
	Set func(end time.Time) (time.Time, error)
}

// Serve answers a request for which GenerationOf is not nil. A refusal of its own is a *soap.Fault, and any
// other error is from one of the resource's functions.
func (r *Resource) Serve(request *etree.Element) (*etree.Element, error) {
	g := GenerationOf(request)
	var in soap.Namespace
	var serve func(g *Generation, request, reply *etree.Element) error
	switch request.Tag {
	case "GetResourceProperty", "GetMultipleResourceProperties":
		in, serve = g.Properties, r.get
	case "GetResourcePropertyDocument":
		in, serve = g.Properties, r.getDocument
	case "QueryResourceProperties":
		in, serve = g.Properties, r.query
	case "Destroy", "SetTerminationTime":
		in, serve = g.Lifetime, when(r.Lifetime != nil, r.setLifetime)
	case "Subscribe", "GetCurrentMessage":
		in, serve = g.Notification, when(r.Producer != nil, r.Producer.serve)
	case "Unsubscribe", "Renew":
		in, serve = g.Notification, when(r.Subscription != nil, r.setLifetime)
	case "PauseSubscription", "ResumeSubscription":
		in, serve = g.Notification, when(r.Subscription != nil, r.Subscription.pause)
	}
	if serve == nil || !in.Is(request, request.Tag) {
		return nil, g.Fault(g.Faults.Name("BaseFault"), "this resource does not have the operation %s", request.Tag)
	}
	reply := in.New(request.Tag + "Response")
	return reply, serve(g, request, reply)
}

func when[F any](able bool, serve F) (none F) {
	if able {
		return serve
	}
	return none
}

// all adds the properties that come with the resource's abilities.
func (r *Resource) all(g *Generation) []Property {
	all := slices.Clone(r.Properties)
	if r.Lifetime != nil {
		all = append(all, Text(g.Lifetime.Name("CurrentTime"), FormatTime(time.Now())),
			One(g.Lifetime.Name("TerminationTime"), func(e *etree.Element) { SetTime(e, r.Lifetime.End) }))
	}
	if r.Producer != nil {
		all = append(all, r.Producer.properties(g)...)
	}
	if r.Subscription != nil {
		all = append(all, r.Subscription.properties(g)...)
	}
	return all
}

// mostNames keeps a small request from asking for one large property again and again.
const mostNames = 100

// get answers in the request's order, since clients read the reply by position.
func (r *Resource) get(g *Generation, request, reply *etree.Element) error {
	asked, all, invalid := []*etree.Element{request}, r.all(g), g.Properties.Name("InvalidResourcePropertyQNameFault")
	if request.Tag == "GetMultipleResourceProperties" {
		asked = request.ChildElements()
	}
	if len(asked) == 0 || len(asked) > mostNames {
		return g.Fault(invalid, "the request must name from 1 to %d properties", mostNames)
	}
	for _, e := range asked {
		name := soap.NameIn(e)
		i := slices.IndexFunc(all, func(p Property) bool { return p.Name.Equal(name) })
		if i < 0 {
			return g.Fault(invalid, "the resource has no property %.200s", name)
		}
		all[i].addTo(reply)
	}
	return nil
}

func (r *Resource) document(g *Generation) *etree.Element {
	document := r.Document.New(r.Document.Local)
	for _, property := range r.all(g) {
		property.addTo(document)
	}
	return document
}

func (r *Resource) getDocument(g *Generation, _, reply *etree.Element) error {
	reply.AddChild(r.document(g))
	return nil
}

// setLifetime serves the four operations that end a resource now or later.
func (r *Resource) setLifetime(g *Generation, request, reply *etree.Element) error {
	if request.Tag == "Destroy" || request.Tag == "Unsubscribe" {
		_, err := r.Lifetime.Set(time.Now())
		return err
	}
	in, answer, fault := g.Lifetime, "NewTerminationTime", "UnableToSetTerminationTimeFault"
	if request.Tag == "Renew" {
		in, answer, fault = g.Notification, "TerminationTime", "UnacceptableTerminationTimeFault"
	}
	asked := request.ChildElements()
	if len(asked) == 0 {
		return g.Fault(in.Name(fault), "%s names no time", request.Tag)
	}
	end, err := ReadTime(asked[0])
	if err != nil {
		return g.Fault(in.Name(fault), "%v", err)
	}
	end, err = r.Lifetime.Set(end)
	SetTime(in.Add(reply, answer), end)
	SetTime(in.Add(reply, "CurrentTime"), time.Now())
	return err
}
