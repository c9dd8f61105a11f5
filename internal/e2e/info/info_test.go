// Package info_test reads a gateway's information services with OpenLDAP's clients, beside a real slapd.
package info_test

import (
	"bytes"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/beevik/etree"

	"gridgate/federation/job"
	"gridgate/internal/config"
	"gridgate/internal/e2e/rig"
	"gridgate/internal/testenv"
	"gridgate/soap"
	"gridgate/soap/wsrf"
)

func TestMain(m *testing.M) { rig.Main(m) }

// What GridWay asks.
const (
	base          = "mds-vo-name=local,o=grid"
	discoverQuery = "(&(objectclass=GlueCE))"
	monitorQuery  = "(&(objectclass=GlueCE)(GlueCEInfoHostName=localhost))"
	hostQuery     = "(&(objectclass=GlueHostOperatingSystem)(GlueSubClusterName=localhost))"
	factoryQuery  = `//*[local-name()="MemberServiceEPR"]/*[local-name()="Address" and substring-after(text(),"/wsrf/services/")="ManagedJobFactoryService"]/../..`
)

// tool runs one of OpenLDAP's clients, anonymously.
func tool(t testing.TB, g *rig.Gateway, name, url string, args ...string) rig.Result {
	t.Helper()
	return g.Run(nil, testenv.Program(t, name, "ldap-utils"), append([]string{"-x", "-H", url}, args...)...)
}

func search(t testing.TB, g *rig.Gateway, base string, args ...string) string {
	t.Helper()
	found := tool(t, g, "ldapsearch", g.LDAP, append([]string{"-LLL", "-o", "ldif-wrap=no", "-b", base}, args...)...)
	if found.Code != 0 {
		t.Fatalf("ldapsearch: %+v", found)
	}
	return found.Stdout
}

// values lists an attribute's values in an LDIF text.
func values(ldif, attribute string) string {
	var all []string
	for _, match := range regexp.MustCompile(`(?m)^`+attribute+`: (.*)$`).FindAllStringSubmatch(ldif, -1) {
		all = append(all, match[1])
	}
	return strings.Join(all, " ")
}

func post(t *testing.T, g *rig.Gateway, service string, request []byte) *soap.Message {
	t.Helper()
	user := g.Alice
	if service == "DefaultIndexService" {
		user = nil
	}
	response, err := g.Client(user).Post(g.URL+"/wsrf/services/"+service, "text/xml", bytes.NewReader(request))
	testenv.Check(t, err)
	defer response.Body.Close()
	reply, fault := soap.Read(response.Body, response.Header.Get("Content-Type"), soap.Limits{MaxBytes: 1 << 20})
	if fault != nil {
		t.Fatal(fault)
	}
	return reply
}

func queryIndex(t *testing.T, g *rig.Gateway, generation *wsrf.Generation, xpath string) *soap.Message {
	t.Helper()
	query := generation.Properties.New("QueryResourceProperties")
	generation.Properties.AddText(query, "QueryExpression", xpath).CreateAttr("Dialect", wsrf.XPathDialect)
	return post(t, g, "DefaultIndexService", generation.Message(wsrf.Reference{Address: g.URL}, generation.Action(query), query).Marshal())
}

func attribute(e *etree.Element, path, name string) string {
	return e.FindElement(path).NotNil().SelectAttrValue(name, "")
}

func slotsIn(e *etree.Element) string {
	return attribute(e, ".//State", "FreeCPUs") + "/" + attribute(e, ".//Info", "TotalCPUs")
}

// hold starts a job that takes slots until its gate is opened.
func hold(t *testing.T, g *rig.Gateway, slots int) (job.ID, *testenv.Gate) {
	t.Helper()
	gate := testenv.NewGate(t, g.Shared(), fmt.Sprint("gate", len(g.Jobs())))
	id := g.Submit(job.Spec{Executable: "/bin/sh", Arguments: []string{"-c", gate.Wait() + "; echo $SITE"}, Stdout: "out", Slots: slots})
	g.Await(id, job.Running)
	gate.Reached()
	return id, gate
}

// overGRAM is a backend that leads to a gateway's gatekeeper.
func overGRAM(t *testing.T, name string, site *rig.Gateway, infoURL string) config.Backend {
	return config.Backend{Name: name, Type: config.GRAM, Grid: config.Grid{
		URL: site.Gatekeeper, Credential: site.Alice.ProxyFile, InfoURL: infoURL, GASSListen: fmt.Sprint("127.0.0.1:", rig.FreePort(t)),
	}}
}

func ownLDAP(g *rig.Gateway) string { return strings.Replace(g.LDAP, "127.0.0.1", "localhost", 1) }

func TestEveryInterfaceSays26Of32AndFollowsAChange(t *testing.T) {
	t.Parallel()
	east := rig.Start(t, rig.Backends(rig.Fork("east", 10)))
	west := east.Sibling(rig.Backends(rig.Fork("west", 22)))
	_, foreign := hold(t, west, 6)
	top := east.Sibling(rig.Backends(overGRAM(t, "one", east, east.URL), overGRAM(t, "two", west, ownLDAP(west))))
	want := func(free int) {
		t.Helper()
		changed := time.Now()
		top.AwaitSlots(free, 32)
		t.Logf("%d free after %s", free, time.Since(changed))
		slots := fmt.Sprint(free, "/32")
		for _, query := range []string{discoverQuery, monitorQuery} {
			found := search(t, top, base, query)
			testenv.WantEqual(t, values(found, "GlueCEStateFreeCPUs")+"/"+values(found, "GlueCEInfoTotalCPUs"), slots)
			testenv.WantEqual(t, values(found, "GlueCEUniqueID"), top.Gatekeeper+"/jobmanager-gw-default")
		}
		testenv.WantEqual(t, values(search(t, top, base, hostQuery), "GlueSubClusterLogicalCPUs"), "32")
		glue2 := search(t, top, "o=glue")
		testenv.WantEqual(t, values(glue2, "GLUE2ComputingShareFreeSlots")+"/"+values(glue2, "GLUE2ComputingManagerTotalSlots"), slots)
		testenv.WantEqual(t, slotsIn(queryIndex(t, top, wsrf.Draft, factoryQuery).Body), slots)
		bes := testenv.Must(top.BES(top.Alice).Site(t.Context())).Slots
		testenv.WantEqual(t, fmt.Sprint(bes.Free, "/", bes.Total), slots)
	}
	want(26)

	// Only west has room for this one. Counted as another's too, it would leave 10 free.
	id, own := hold(t, top, 12)
	foreign.Open()
	want(20)
	own.Open()
	top.Await(id, job.Finished)
	want(32)
}

func TestABackendNamedGWIsNotTakenForTheWholeSite(t *testing.T) {
	t.Parallel()
	g := rig.Start(t, rig.Backends(rig.Fork("gw", 1), rig.Fork("other", 1)))
	testenv.WantEqual(t, values(search(t, g, base, monitorQuery), "GlueCEUniqueID"), g.Gatekeeper+"/jobmanager-default-default")
}

func TestTheIndex(t *testing.T) {
	t.Parallel()
	g := rig.Start(t, rig.Backends(rig.Fork("only", 2)))
	hold(t, g, 1)
	g.Await(g.Submit(job.Spec{Executable: "/bin/true", Slots: 2}), job.Waiting)

	t.Run("shows GridWay no waiting job", func(t *testing.T) {
		entry := queryIndex(t, g, wsrf.Draft, factoryQuery).Body
		testenv.WantEqual(t, []string{attribute(entry, ".//State", "WaitingJobs"), attribute(entry, ".//State", "TotalJobs")}, []string{"0", "2"})
		testenv.WantEqual(t, soap.Text(entry.FindElement(".//ResourceID")), "GW")
		testenv.WantEqual(t, values(search(t, g, base, monitorQuery), "GlueCEStateWaitingJobs"), "1")
	})
	t.Run("answers in the namespaces of 4.2", func(t *testing.T) {
		testenv.WantEqual(t, slotsIn(queryIndex(t, g, wsrf.Standard, factoryQuery).Body.FindElement("Entry/Content/*/AggregatorData").NotNil()), "0/2")
	})
	t.Run("refuses a runaway query", func(t *testing.T) {
		fault := queryIndex(t, g, wsrf.Draft, strings.Repeat("//*[count(", 6)+"//*"+strings.Repeat(")>0]", 6)).Fault()
		if fault == nil || !strings.Contains(fault.Reason, "limit") {
			t.Errorf("fault = %v", fault)
		}
	})
	t.Run("gives valid replies to GridWay's recorded requests", func(t *testing.T) {
		schemas := rig.NewGT4(t)
		recorded := func(name string) *etree.Element {
			reply := post(t, g, "DefaultIndexService", testenv.Must(os.ReadFile(testenv.Shared(t, "data/wsgram/wire-index-"+name+".xml"))))
			schemas.Check(t, reply.Body)
			return reply.Body
		}
		testenv.WantEqual(t, soap.Text(recorded("discover").SelectElement("Address")), g.URL+"/wsrf/services/DefaultIndexService")
		entry := recorded("monitor").SelectElement("Entry")
		schemas.Check(t, entry)
		schemas.Check(t, entry.FindElement(".//GLUECE"))
		testenv.WantEqual(t, slotsIn(entry), "0/2")
	})
	t.Run("agrees with the factory's properties", func(t *testing.T) {
		for _, name := range []string{"GLUECE", "GLUECESummary"} {
			get := wsrf.Draft.Properties.New("GetResourceProperty")
			soap.Namespace{Prefix: "ce", URI: "http://mds.globus.org/glue/ce/1.1"}.Name(name).SetIn(get)
			reply := post(t, g, "ManagedJobFactoryService", wsrf.Draft.Message(wsrf.Reference{Address: g.URL}, wsrf.Draft.Action(get), get).Marshal())
			testenv.WantEqual(t, slotsIn(reply.Body.SelectElement(name).NotNil()), "0/2")
		}
	})
}
