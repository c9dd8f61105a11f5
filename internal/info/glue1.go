package info

import (
	"net"
	"slices"

	"gridgate/internal/info/bdii"
	"gridgate/internal/info/directory"
)

// glue1 is o=grid, in GLUE 1.3.
func (p *Publisher) glue1(f *Figures) directory.Entry {
	host, _ := p.address()
	name := ascii(p.Name)
	entries := []directory.Entry{versioned("GlueGeneralTop GlueSite", text("GlueSiteUniqueID", name), text("GlueSiteName", name))}
	var services, keys []string
	for _, q := range f.all() {
		element := p.computingElement(f, &q)
		id := element.Attributes[0].Values[0]
		entries, services, keys = append(entries, element), append(services, id), append(keys, "GlueCEUniqueID="+id)
	}
	cluster := versioned("GlueClusterTop GlueCluster",
		text("GlueClusterUniqueID", host), text("GlueClusterName", host), text("GlueClusterService", services...),
		text("GlueForeignKey", append(keys, "GlueSiteUniqueID="+name)...))
	hosts := versioned("GlueClusterTop GlueSubCluster GlueHostOperatingSystem GlueHostArchitecture GlueHostMainMemory",
		text("GlueSubClusterUniqueID", host), text("GlueSubClusterName", host), text("GlueChunkKey", "GlueClusterUniqueID="+host),
		number("GlueSubClusterLogicalCPUs", f.Whole.Total), text("GlueHostOperatingSystemName", ascii(f.Whole.OS)),
		text("GlueHostArchitecturePlatformType", ascii(f.Whole.Architecture)), known("GlueHostMainMemoryRAMSize", f.Whole.memoryMB()))
	local := above(entry("Mds", text("Mds-Vo-name", "local")), append(entries, above(cluster, hosts))...)
	return above(entry("organization", text("o", "grid")), local)
}

func versioned(classes string, attributes ...directory.Attribute) directory.Entry {
	e := entry("GlueTop "+classes+" GlueKey GlueSchemaVersion",
		append(attributes, number("GlueSchemaVersionMajor", 1), number("GlueSchemaVersionMinor", 3))...)
	if !slices.Contains(e.Classes, "GlueGeneralTop") {
		e.Classes = append(e.Classes, "GlueGeneralTop")
	}
	return e
}

// computingElement has no GlueCEPolicyMaxTotalJobs, which GridWay would take for the site's size.
func (p *Publisher) computingElement(f *Figures, q *Queue) directory.Entry {
	host, port := p.address()
	service, gatekeeperPort := "/jobmanager-"+f.manager, port
	if p.Gatekeeper == "" {
		service, gatekeeperPort = "/bes-"+f.manager, ""
	}
	contact := net.JoinHostPort(host, port) + service
	e := versioned("GlueCETop GlueCE GlueCEInfo GlueCEState GlueCEPolicy GlueInformationService",
		text("GlueCEUniqueID", contact+"-"+q.Name), text("GlueCEName", q.Name), text("GlueCEHostingCluster", host),
		text("GlueCEImplementationName", product), text("GlueCECapability", bdii.GatewaysTag(f.Gateways)),
		text("GlueCEInfoHostName", host), text("GlueCEInfoGatekeeperPort", gatekeeperPort), text("GlueCEInfoContactString", contact),
		text("GlueCEInfoJobManager", f.manager), text("GlueCEInfoLRMSType", product), number("GlueCEInfoTotalCPUs", q.Total),
		text("GlueCEStateStatus", q.state("Production", "Closed")), number("GlueCEStateFreeCPUs", q.Free),
		number("GlueCEStateFreeJobSlots", q.Free), number("GlueCEPolicyAssignedJobSlots", q.Total),
		text("GlueForeignKey", "GlueClusterUniqueID="+host), text("GlueInformationServiceURL", p.DirectoryURL+"/"+bdii.Base))
	e.Attributes = append(e.Attributes, q.jobCounts("GlueCEState")...)
	var rules []string
	for _, share := range f.Shares {
		if share.Name != q.Name {
			continue
		}
		view := versioned("GlueClusterTop GlueVOView", text("GlueVOViewLocalID", share.VO), text("GlueCEAccessControlBaseRule", "VO:"+share.VO),
			number("GlueCEStateFreeJobSlots", share.Free), number("GlueCEPolicyAssignedJobSlots", share.Total),
			text("GlueChunkKey", "GlueCEUniqueID="+contact+"-"+q.Name))
		view.Attributes = append(view.Attributes, share.jobCounts("GlueCEState")...)
		rules, e.Children = append(rules, "VO:"+share.VO), append(e.Children, view)
	}
	if rules != nil {
		e.Classes, e.Attributes = append(e.Classes, "GlueCEAccessControlBase"), append(e.Attributes, text("GlueCEAccessControlBaseRule", rules...))
	}
	return e
}
