package info_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"gridgate/federation/job"
	"gridgate/internal/config"
	"gridgate/internal/e2e/rig"
	"gridgate/internal/testbed/slapd"
	"gridgate/internal/testenv"
)

const emptyBDII = "dn: o=grid\nobjectClass: organization\no: grid\n\ndn: " + base + "\nobjectClass: Mds\nMds-Vo-name: local\n\n"

// element is a queue as a site that is no gridgate publishes it.
func element(id string, free, total int) string {
	return fmt.Sprintf("dn: GlueCEUniqueID=%[1]s,%[2]s\nobjectClass: GlueCE\nobjectClass: GlueCEInfo\nobjectClass: GlueCEState\n"+
		"GlueCEUniqueID: %[1]s\nGlueCEStateFreeCPUs: %[3]d\nGlueCEInfoTotalCPUs: %[4]d\n\n", id, base, free, total)
}

func removal(id string) string {
	return "dn: GlueCEUniqueID=" + id + "," + base + "\nchangetype: delete\n\n"
}

func queueAt(g *rig.Gateway) string { return g.Gatekeeper + "/jobmanager-gw-default" }

func awaitBackends(top *rig.Gateway, sites ...*rig.Gateway) {
	var want []string
	for _, site := range sites {
		want = append(want, "grid-"+strings.Replace(site.Gatekeeper, ":", "-", 1)+"-gw")
	}
	top.Until(fmt.Sprint("the backends ", want), func() bool {
		var names []string
		for _, b := range top.Site().Backends {
			names = append(names, b.Name)
		}
		return slices.Equal(names, want)
	})
}

func TestDiscoveryFollowsSitesThatComeAndGo(t *testing.T) {
	t.Parallel()
	east := rig.Start(t, rig.Backends(rig.Fork("east", 10)))
	west := east.Sibling(rig.Backends(rig.Fork("west", 22)))
	index := slapd.Start(t, rig.FreePort(t), emptyBDII+element(queueAt(east), 10, 10)+element(east.Gatekeeper+"/cream-pbs-long", 5, 5))
	const soon = config.Duration(100 * time.Millisecond)
	top := east.Sibling(rig.Backends(), func(c *config.Config) {
		c.Identity.Rules[0].Backends = []string{"grid"}
		c.Discover = []config.Discovery{{Name: "grid", URL: index.URL, Every: soon, Template: config.Backend{
			Poll: 2 * soon, Grid: config.Grid{Credential: east.Alice.ProxyFile, GASSListen: fmt.Sprint("127.0.0.1:", rig.FreePort(t))},
		}}}
	})
	awaitBackends(top, east)
	first, firstGate := hold(t, top, 1)

	// The gateway is listed too: by its address, and by another name with its own tag.
	tag := values(search(t, top, base, monitorQuery), "GlueCECapability")
	alias := strings.TrimSpace(element(fmt.Sprintf("localhost:%d/jobmanager-gw-default", rig.FreePort(t)), 9, 9)) + "\nGlueCECapability: " + tag + "\n\n"
	index.Change(element(queueAt(top), 9, 10) + alias + element(queueAt(west), 16, 22))
	awaitBackends(top, east, west)
	top.AwaitSlots(25, 32)
	second, secondGate := hold(t, top, 12)

	index.Change(removal(queueAt(east)))
	awaitBackends(top, west)
	index.Stop()
	top.Restart()
	awaitBackends(top, west)
	firstGate.Open()
	secondGate.Open()
	for id, site := range map[job.ID]string{first: "east\n", second: "west\n"} {
		top.Await(id, job.Finished)
		testenv.WantEqual(t, top.Read(id, "out"), site)
	}
	top.AwaitSlots(0, 0)

	index.Restart()
	index.Change(element(queueAt(east), 10, 10))
	awaitBackends(top, east, west)
	if checked := top.Run(nil, rig.Gridgate, "check", "-c", top.ConfigFile); !strings.Contains(checked.Stdout, "gatekeepers listed at "+index.URL) {
		t.Errorf("check: %+v", checked)
	}
}

func TestGatewaysThatReadEachOtherCountNoSlotTwice(t *testing.T) {
	t.Parallel()
	east := rig.Start(t, rig.Backends(rig.Fork("east", 10)))
	west := east.Sibling(rig.Backends(rig.Fork("west", 22), overGRAM(t, "other", east, ownLDAP(east))))
	west.AwaitSlots(32, 32)
	east.Reload(rig.Backends(rig.Fork("east", 10), overGRAM(t, "other", west, west.URL)))
	site := east.Site()
	if testenv.WantEqual(t, site.Slots.Total, 10); !strings.Contains(site.Backends[1].Reason, "back to this gateway") {
		t.Errorf("backends = %+v", site.Backends)
	}
}
