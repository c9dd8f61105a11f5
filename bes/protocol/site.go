package protocol

import (
	"strconv"

	"github.com/beevik/etree"

	"gridgate/federation/job"
	"gridgate/jsdl"
	"gridgate/soap"
)

// Site is what a factory's attributes say of it.
type Site struct {
	Name      string `json:"name"`
	Accepting bool   `json:"accepting"`
	// Jobs counts all that the site remembers.
	Jobs int `json:"jobs"`
	// CPUs is all that plain BES says of a site's size.
	CPUs int `json:"cpus"`
	// Slots is nil for a site that is not a gridgate.
	Slots    *job.Slots `json:"slots,omitempty"`
	Backends []Resource `json:"backends"`
}

// Resource is one of a site's contained resources: at a gridgate, a backend.
type Resource struct {
	Name         string `json:"name"`
	Total        int    `json:"total"`
	OS           string `json:"os,omitempty"`
	Architecture string `json:"architecture,omitempty"`
	MemoryBytes  int64  `json:"memory_bytes,omitempty"`
	// Type, Health and Free come only from a gridgate.
	Type   string `json:"type,omitempty"`
	Health string `json:"health,omitempty"`
	Free   int    `json:"free"`
}

// Lists says which of the attributes' two long lists to write.
type Lists struct {
	// Activities, at FactoryURL, become the ActivityReference elements.
	Activities []job.ID
	FactoryURL string
	Resources  bool
}

// AddSite appends a gateway's FactoryResourceAttributesDocument to parent.
func AddSite(parent *etree.Element, site *Site, lists Lists) {
	e := Factory.Add(parent, "FactoryResourceAttributesDocument")
	writeResource(Factory.Add(e, "BasicResourceAttributesDocument"), Resource{Name: site.Name, Total: site.CPUs})
	Factory.AddText(e, "IsAcceptingNewActivities", strconv.FormatBool(site.Accepting))
	Factory.AddText(e, "CommonName", site.Name)
	Factory.AddText(e, "TotalNumberOfActivities", strconv.Itoa(site.Jobs))
	for _, id := range lists.Activities {
		WriteReference(Factory.Add(e, "ActivityReference"), lists.FactoryURL, id)
	}
	Factory.AddText(e, "TotalNumberOfContainedResources", strconv.Itoa(len(site.Backends)))
	if lists.Resources {
		for _, backend := range site.Backends {
			addBackend(e, backend)
		}
	}
	Factory.AddText(e, "NamingProfile", "http://schemas.ggf.org/bes/2006/08/bes/naming/BasicWSAddressing")
	Factory.AddText(e, "BESExtension", Profile.URI+"/BasicFilter")
	Factory.AddText(e, "BESExtension", gg.URI)
	Factory.AddText(e, "LocalResourceManagerType", gg.URI)
	writeFigures(gg.Add(e, "Slots"), slotFigures(site.Slots))
}

func addBackend(parent *etree.Element, backend Resource) {
	e := Factory.Add(parent, "ContainedResource")
	// Axis cannot read the element without its type.
	soap.Instance.SetAttr(e, "type", Factory.Qualify("BasicResourceAttributesDocumentType"))
	writeResource(e, backend)
	capacity := gg.Add(e, "Capacity")
	capacity.CreateAttr("kind", backend.Type)
	capacity.CreateAttr("health", backend.Health)
	capacity.CreateAttr("available", strconv.Itoa(backend.Free))
}

func writeResource(e *etree.Element, resource Resource) {
	Factory.AddText(e, "ResourceName", resource.Name)
	if resource.OS != "" {
		kind := jsdl.Namespace.Add(Factory.Add(e, "OperatingSystem"), "OperatingSystemType")
		jsdl.Namespace.AddText(kind, "OperatingSystemName", resource.OS)
	}
	if resource.Architecture != "" {
		jsdl.Namespace.AddText(Factory.Add(e, "CPUArchitecture"), "CPUArchitectureName", resource.Architecture)
	}
	Factory.AddText(e, "CPUCount", strconv.Itoa(resource.Total))
	if resource.MemoryBytes > 0 {
		Factory.AddText(e, "PhysicalMemory", strconv.FormatInt(resource.MemoryBytes, 10))
	}
}

// ReadSite reads any site's FactoryResourceAttributesDocument.
func ReadSite(e *etree.Element) *Site {
	site := &Site{
		Name: Factory.Text(e, "CommonName"), Accepting: soap.True(Factory.Text(e, "IsAcceptingNewActivities")),
		Jobs: int(number(Factory.Text(e, "TotalNumberOfActivities"))), Backends: []Resource{},
	}
	for _, contained := range Factory.Children(e, "ContainedResource") {
		resource := readResource(contained)
		site.Backends, site.CPUs = append(site.Backends, resource), site.CPUs+resource.Total
	}
	if whole := readResource(Factory.Child(e, "BasicResourceAttributesDocument")); whole.Total > 0 {
		site.CPUs = whole.Total
	}
	if slots := gg.Child(e, "Slots"); slots != nil {
		site.Slots = &job.Slots{}
		readFigures(slots, slotFigures(site.Slots))
	}
	return site
}

func readResource(e *etree.Element) Resource {
	if nested := Factory.Child(e, "BasicResourceAttributesDocument"); nested != nil { // the resource is a BES itself
		e = nested
	}
	capacity := gg.Child(e, "Capacity").NotNil()
	return Resource{
		Name: Factory.Text(e, "ResourceName"), Total: int(number(Factory.Text(e, "CPUCount"))),
		OS:           jsdl.Namespace.Text(jsdl.Namespace.Child(Factory.Child(e, "OperatingSystem"), "OperatingSystemType"), "OperatingSystemName"),
		Architecture: jsdl.Namespace.Text(Factory.Child(e, "CPUArchitecture"), "CPUArchitectureName"),
		MemoryBytes:  number(Factory.Text(e, "PhysicalMemory")),
		Type:         capacity.SelectAttrValue("kind", ""), Health: capacity.SelectAttrValue("health", ""),
		Free: int(number(capacity.SelectAttrValue("available", ""))),
	}
}

type figure struct {
	name  string
	value *int
}

func writeFigures(e *etree.Element, figures []figure) {
	for _, figure := range figures {
		e.CreateAttr(figure.name, strconv.Itoa(*figure.value))
	}
}

func readFigures(e *etree.Element, figures []figure) {
	for _, figure := range figures {
		*figure.value = int(number(e.SelectAttrValue(figure.name, "")))
	}
}

func slotFigures(slots *job.Slots) []figure {
	return []figure{
		{"total", &slots.Total}, {"free", &slots.Free}, {"used", &slots.Used}, {"running", &slots.Running}, {"waiting", &slots.Waiting},
	}
}

// number reads an xsd:double. Anything but a plausible amount is zero, which means unknown.
func number(text string) int64 {
	if value, err := strconv.ParseFloat(text, 64); err == nil && value > 0 && value < 1<<62 {
		return int64(value)
	}
	return 0
}
