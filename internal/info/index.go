package info

import (
	"context"
	"strconv"

	"github.com/beevik/etree"

	"gridgate/gram/jdd"
	"gridgate/internal/info/bdii"
	"gridgate/internal/wsrfhost"
	"gridgate/soap"
	"gridgate/soap/wsrf"
)

const (
	// IndexService is the name of the service that ServeIndex is.
	IndexService   = "DefaultIndexService"
	factoryService = "ManagedJobFactoryService"
)

var (
	ce         = soap.Namespace{Prefix: "ce", URI: "http://mds.globus.org/glue/ce/1.1"}
	aggregator = soap.Namespace{Prefix: "agg", URI: "http://mds.globus.org/aggregator/types"}
	index      = soap.Namespace{Prefix: "index", URI: "http://mds.globus.org/index"}

	serviceGroups = map[*wsrf.Generation]soap.Namespace{
		wsrf.Draft:    {Prefix: "wssg", URI: "http://docs.oasis-open.org/wsrf/2004/06/wsrf-WS-ServiceGroup-1.2-draft-01.xsd"},
		wsrf.Standard: {Prefix: "wssg", URI: "http://docs.oasis-open.org/wsrf/sg-2"},
	}
)

// ServeIndex is a public wsrfhost.Service. It lists itself and the job factory.
func (p *Publisher) ServeIndex(ctx context.Context, c *wsrfhost.Call) (*etree.Element, error) {
	figures, err := p.Figures(ctx)
	if err != nil {
		return nil, err
	}
	edition, group := jdd.GT40, serviceGroups[c.Generation]
	if c.Generation == wsrf.Standard {
		edition = jdd.GT42
	}
	member := func(service string, parameters ...*etree.Element) *etree.Element {
		e := group.New("Entry")
		c.Generation.Write(group.Add(e, "ServiceGroupEntryEPR"), wsrf.Reference{Address: p.BaseURL + wsrfhost.Path + IndexService + "Entry"})
		c.Generation.Write(group.Add(e, "MemberServiceEPR"), wsrf.Reference{Address: p.BaseURL + wsrfhost.Path + service, Parameters: parameters})
		return e
	}
	factory := member(factoryService, edition.Job.NewText("ResourceID", FactoryType))
	content := group.Add(factory, "Content")
	if edition == jdd.GT42 {
		content = aggregator.Add(content, "AggregatorContent")
	}
	aggregator.Add(content, "AggregatorConfig")
	aggregator.Add(content, "AggregatorData").AddChild(p.glueCE("GLUECE", &figures))
	return c.Standard(&wsrf.Resource{Document: index.Name("IndexRP"), Properties: []wsrf.Property{
		{Name: group.Name("MembershipContentRule")},
		{Name: group.Name("Entry"), Values: func() []*etree.Element { return []*etree.Element{member(IndexService), factory} }},
	}})
}

// FactoryProperties are a WS-GRAM factory's GLUECE, and GLUECESummary, which is only the whole site's queue.
func (p *Publisher) FactoryProperties(ctx context.Context) ([]wsrf.Property, error) {
	figures, err := p.Figures(ctx)
	property := func(name string, f Figures) wsrf.Property {
		return wsrf.Property{Name: ce.Name(name), Values: func() []*etree.Element { return []*etree.Element{p.glueCE(name, &f)} }}
	}
	summary := figures
	summary.Queues = nil
	return []wsrf.Property{property("GLUECE", figures), property("GLUECESummary", summary)}, err
}

// add appends an element of GLUE CE 1.1, with those attributes, as names and values, that are not empty.
func add(parent *etree.Element, tag string, attributes ...string) *etree.Element {
	e := ce.Add(parent, tag)
	for i := 0; i < len(attributes); i += 2 {
		if attributes[i+1] != "" {
			ce.SetAttr(e, attributes[i], attributes[i+1])
		}
	}
	return e
}

func (p *Publisher) glueCE(name string, f *Figures) *etree.Element {
	root := ce.New(name)
	host, _ := p.address()
	if name == "GLUECE" {
		cluster := add(add(root, "Cluster", "Name", p.Name, "UniqueID", host), "SubCluster", "Name", host, "UniqueID", host)
		add(add(cluster, "ApplicationSoftware"), "RunTimeEnvironment", "Name", bdii.GatewaysTag(f.Gateways))
		machine := add(cluster, "Host", "Name", host, "UniqueID", host)
		if memory := f.Whole.memoryMB(); memory > 0 {
			add(machine, "MainMemory", "RAMSize", strconv.Itoa(memory), "RAMAvailable", strconv.Itoa(memory))
		}
		add(machine, "OperatingSystem", "Name", f.Whole.OS)
		add(machine, "Architecture", "PlatformType", f.Whole.Architecture)
	}
	for _, q := range f.all() {
		element := add(root, "ComputingElement", "Name", q.Name, "UniqueID", q.Name)
		add(element, "Info", "LRMSType", FactoryType, "HostName", host, "TotalCPUs", strconv.Itoa(q.Total))
		// GridWay takes WaitingJobs for the most jobs that it may send, unless it is 0.
		state := add(element, "State", "Status", q.state("enabled", "closed"), "FreeCPUs", strconv.Itoa(q.Free), "WaitingJobs", "0")
		if q.Name == f.Whole.Name {
			ce.SetAttr(state, "RunningJobs", strconv.Itoa(f.Whole.Running))
			ce.SetAttr(state, "TotalJobs", strconv.Itoa(f.Whole.Running+f.Whole.Waiting))
		}
	}
	return root
}
