package info

import (
	"cmp"
	"strings"

	"gridgate/internal/info/directory"
	"gridgate/internal/wsrfhost"
)

const (
	quality    = "production"
	capability = "executionmanagement.jobexecution"
	unknown    = "unknown"
)

// platforms gives GLUE 2's name for each architecture that JSDL calls otherwise.
var platforms = map[string]string{"x86_64": "amd64", "x86_32": "i386", "x86": "i386", "ia64": "itanium"}

// id names one of the site's entities in GLUE 2.
func (p *Publisher) id(class string, names ...string) string {
	host, port := p.address()
	return strings.Join(append([]string{"urn:ogf", class, host, port}, names...), ":")
}

func (p *Publisher) serviceID() string { return p.id("ComputingService") }

// glue2 is o=glue, laid out as in a site's BDII.
func (p *Publisher) glue2(f *Figures) directory.Entry {
	domain := ascii(p.Name)
	parts, endpoints := p.endpoints(f)
	for _, q := range append(f.all(), f.Shares...) {
		parts = append(parts, p.share(&q, endpoints))
	}
	service := entry("GLUE2Entity GLUE2Service GLUE2ComputingService",
		text("GLUE2ServiceID", p.serviceID()), text("GLUE2EntityName", p.Name), text("GLUE2ServiceType", product),
		text("GLUE2ServiceCapability", capability), text("GLUE2ServiceQualityLevel", quality), text("GLUE2ServiceAdminDomainForeignKey", domain))
	service.Attributes = append(service.Attributes, f.Whole.jobCounts("GLUE2ComputingService")...)
	resources := above(entry("GLUE2Group", text("GLUE2GroupID", "resource")), above(service, append(parts, p.manager(&f.Whole))...))
	return above(entry("organization", text("o", "glue")),
		above(entry("GLUE2Entity GLUE2Domain GLUE2AdminDomain", text("GLUE2DomainID", domain), text("GLUE2EntityName", p.Name)), resources))
}

func (q *Queue) jobCounts(class string) []directory.Attribute {
	if !q.isWhole() {
		return nil
	}
	return []directory.Attribute{
		number(class+"RunningJobs", q.Running), number(class+"WaitingJobs", q.Waiting), number(class+"TotalJobs", q.Running+q.Waiting),
	}
}

func (p *Publisher) endpoints(f *Figures) (entries []directory.Entry, ids []string) {
	for _, e := range []struct{ listener, name, url, language string }{
		{p.Gatekeeper, "org.globus.gram", "gram://" + p.Gatekeeper + "/jobmanager", "globus:rsl"},
		{p.BaseURL, "org.ogf.bes", p.BaseURL + "/bes", "ogf:jsdl:1.0"},
		{p.BaseURL, ARCInterface, p.BaseURL + ARCPath, "nordugrid:xrsl"},
		{p.BaseURL, "org.globus.ws-gram", p.BaseURL + wsrfhost.Path + factoryService, ""},
	} {
		if e.listener == "" {
			continue
		}
		id := p.id("ComputingEndpoint", e.name)
		ids, entries = append(ids, id), append(entries, entry("GLUE2Entity GLUE2Endpoint GLUE2ComputingEndpoint",
			text("GLUE2EndpointID", id), text("GLUE2EndpointURL", e.url), text("GLUE2EndpointInterfaceName", e.name),
			text("GLUE2EndpointCapability", capability), text("GLUE2EndpointImplementationName", product),
			text("GLUE2EndpointQualityLevel", quality), text("GLUE2EndpointHealthState", "ok"),
			text("GLUE2EndpointServingState", f.Whole.state("production", "closed")), text("GLUE2ComputingEndpointJobDescription", e.language),
			text("GLUE2EndpointServiceForeignKey", p.serviceID()), text("GLUE2ComputingEndpointComputingServiceForeignKey", p.serviceID())))
	}
	return entries, ids
}

func (p *Publisher) share(q *Queue, endpoints []string) directory.Entry {
	id, environment := p.id("ComputingShare", q.shareName()), p.id("ExecutionEnvironment")
	e := entry("GLUE2Entity GLUE2Share GLUE2ComputingShare",
		text("GLUE2ShareID", id), text("GLUE2EntityName", q.shareName()), text("GLUE2ComputingShareMappingQueue", q.Name),
		text("GLUE2ComputingShareServingState", q.state("production", "closed")), known("GLUE2ComputingShareMaxMainMemory", q.memoryMB()),
		number("GLUE2ComputingShareFreeSlots", q.Free), number("GLUE2ComputingShareUsedSlots", q.Total-q.Free),
		text("GLUE2ShareServiceForeignKey", p.serviceID()), text("GLUE2ComputingShareComputingServiceForeignKey", p.serviceID()),
		text("GLUE2ShareEndpointForeignKey", endpoints...), text("GLUE2ComputingShareComputingEndpointForeignKey", endpoints...),
		text("GLUE2ShareResourceForeignKey", environment), text("GLUE2ComputingShareExecutionEnvironmentForeignKey", environment))
	if e.Attributes = append(e.Attributes, q.jobCounts("GLUE2ComputingShare")...); q.VO == "" {
		return e
	}
	return above(e, entry("GLUE2Entity GLUE2Policy GLUE2MappingPolicy", text("GLUE2PolicyID", p.id("MappingPolicy", q.shareName())),
		text("GLUE2PolicyScheme", "basic"), text("GLUE2PolicyRule", "vo:"+q.VO), text("GLUE2MappingPolicyShareForeignKey", id)))
}

func (p *Publisher) manager(whole *Queue) directory.Entry {
	id := p.id("ComputingManager")
	manager := entry("GLUE2Entity GLUE2Manager GLUE2ComputingManager",
		text("GLUE2ManagerID", id), text("GLUE2ManagerProductName", product),
		number("GLUE2ComputingManagerTotalSlots", whole.Total), number("GLUE2ComputingManagerTotalLogicalCPUs", whole.Total),
		text("GLUE2ManagerServiceForeignKey", p.serviceID()), text("GLUE2ComputingManagerComputingServiceForeignKey", p.serviceID()))
	return above(manager, entry("GLUE2Entity GLUE2Resource GLUE2ExecutionEnvironment",
		text("GLUE2ResourceID", p.id("ExecutionEnvironment")),
		text("GLUE2ExecutionEnvironmentPlatform", cmp.Or(platforms[whole.Architecture], whole.Architecture, unknown)),
		text("GLUE2ExecutionEnvironmentOSFamily", cmp.Or(strings.ToLower(whole.OS), unknown)),
		number("GLUE2ExecutionEnvironmentMainMemorySize", whole.memoryMB()),
		text("GLUE2ExecutionEnvironmentConnectivityIn", "undefined"), text("GLUE2ExecutionEnvironmentConnectivityOut", "undefined"),
		text("GLUE2ResourceManagerForeignKey", id), text("GLUE2ExecutionEnvironmentComputingManagerForeignKey", id)))
}
