package info

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/beevik/etree"
	"golang.org/x/sys/unix"

	"gridgate/arc/adl"
)

// What ARC's clients know the service by. DIRAC hard-codes the path.
const (
	ARCPath        = "/arex"
	ARCInterface   = "org.nordugrid.arcrest"
	GLUE2Namespace = "http://schemas.ogf.org/glue/2009/03/spec_2.0_r1"
)

// node adds to one element of the document.
type node struct{ *etree.Element }

func (n node) child(tag string) node { return node{n.CreateElement(tag)} }

// text adds an element for each value that is not empty.
func (n node) text(tag string, values ...string) node {
	for _, value := range values {
		if value != "" {
			n.CreateElement(tag).SetText(value)
		}
	}
	return n
}

func (n node) number(tag string, value int) node { return n.text(tag, strconv.Itoa(value)) }

// Document is the site in GLUE 2 XML, as ARC's clients read it. They reject a site that is silent on anything
// that a job asks for, so it also has an upper bound where the real figure is not known. They also
// pick any share for a job that names no queue, so it leaves out backends other than the granted ones, if there are any.
func (p *Publisher) Document(ctx context.Context, granted []string) (*etree.Element, error) {
	f, err := p.Figures(ctx)
	if err != nil {
		return nil, err
	}
	var disk unix.Statfs_t
	if err := unix.Statfs(p.SessionDir, &disk); err != nil {
		return nil, fmt.Errorf("measuring the free space in %s: %w", p.SessionDir, err)
	}
	root := node{etree.NewElement("InfoRoot")}
	domains := root.child("Domains")
	domains.CreateAttr("xmlns", GLUE2Namespace)
	service := domains.child("AdminDomain").text("ID", "urn:ad:"+ascii(p.Name)).text("Name", p.Name).child("Services").child("ComputingService").
		text("ID", p.serviceID()).text("Name", p.Name).text("Capability", capability).text("Type", "org.nordugrid.arex").text("QualityLevel", quality)
	f.Whole.addJobCounts(service)
	service.child("ComputingEndpoint").text("ID", p.id("ComputingEndpoint", ARCInterface)).text("URL", p.BaseURL+ARCPath).
		text("Capability", "executionmanagement.jobcreation", "executionmanagement.jobmanagement", "information.discovery.resource").
		text("Technology", "rest").text("InterfaceName", ARCInterface).text("InterfaceVersion", "1.1").text("ImplementationName", product).
		text("QualityLevel", quality).text("HealthState", "ok").text("ServingState", f.Whole.state("production", "closed")).
		text("JobDescription", "nordugrid:xrsl", "emies:adl")
	for _, q := range slices.Concat([]Queue{f.Whole}, f.Queues, f.Shares) {
		if q.isWhole() || len(granted) == 0 || slices.Contains(granted, q.Name) {
			p.addShare(service, &q)
		}
	}
	p.addManager(service, &f.Whole, int(disk.Bavail*uint64(disk.Bsize)>>30))
	return root.Element, nil
}

// addJobCounts takes a backend's used slots for its running jobs, since DIRAC needs a figure.
func (q *Queue) addJobCounts(to node) {
	running := q.Running
	if !q.isWhole() {
		running = q.Total - q.Free
	}
	to.number("TotalJobs", running+q.Waiting).number("RunningJobs", running).number("WaitingJobs", q.Waiting)
}

// anyMemoryMB stands for a size that no backend tells. The gateway judges the job itself.
const anyMemoryMB = 1<<31 - 1

func (p *Publisher) addShare(service node, q *Queue) {
	share := service.child("ComputingShare").text("ID", p.id("ComputingShare", q.shareName())).text("Name", q.shareName()).text("MappingQueue", q.Name).
		number("MaxMainMemory", cmp.Or(q.memoryMB(), anyMemoryMB)).text("ServingState", q.state("production", "closed")).
		number("FreeSlots", q.Free).number("UsedSlots", q.Total-q.Free)
	if q.addJobCounts(share); q.VO != "" {
		share.child("MappingPolicy").text("ID", p.id("MappingPolicy", q.shareName())).text("Scheme", "basic").text("Rule", "vo:"+q.VO)
	}
}

func (p *Publisher) addManager(service node, whole *Queue, freeGB int) {
	manager := service.child("ComputingManager").text("ID", p.id("ComputingManager")).text("ProductName", product).
		number("TotalLogicalCPUs", whole.Total).number("TotalSlots", whole.Total).
		number("WorkingAreaFree", freeGB).number("WorkingAreaLifeTime", int(p.Lifetime/time.Second))
	manager.child("ExecutionEnvironments").child("ExecutionEnvironment").text("ID", p.id("ExecutionEnvironment")).
		text("Platform", cmp.Or(platforms[whole.Architecture], whole.Architecture)).text("OSFamily", strings.ToLower(whole.OS)).
		text("ConnectivityOut", "true")
	if len(whole.Runtimes) == 0 {
		return
	}
	environments := manager.child("ApplicationEnvironments")
	for _, name := range whole.Runtimes {
		application, version := adl.SplitVersion(name)
		environments.child("ApplicationEnvironment").text("ID", p.id("ApplicationEnvironment", name)).text("AppName", application).text("AppVersion", version)
	}
}
