package api_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"gridgate/certs"
	"gridgate/federation"
	"gridgate/federation/job"
	"gridgate/federation/reservation"
	"gridgate/internal/api/protocol"
	"gridgate/internal/config"
	"gridgate/internal/e2e/rig"
	"gridgate/internal/testenv"
	"gridgate/internal/usage"
)

func outline(branches []job.Branch) string {
	var words []string
	for _, b := range branches {
		if b.Drained {
			b.Name += ":drained"
		}
		if b.Guard != "" {
			b.Name += ":" + b.Guard
		}
		if len(b.Below) > 0 {
			b.Name += "(" + outline(b.Below) + ")"
		}
		words = append(words, b.Name)
	}
	return strings.Join(words, " ")
}

func (c caller) awaitTree(want string) {
	c.t.Helper()
	c.eventually(want, func() string { return outline(get[federation.Snapshot](c, "/site").Backends[0].Below) })
}

func TestTheSiteIsATreeEvenInACycle(t *testing.T) {
	guarded := rig.Fork("desk", 2)
	guarded.Guard = &config.Guard{Probe: config.Words{"printf", `BEGIN\nbusy = 0.5\nEND\n`}, Suspend: "busy > 1", Resume: "busy < 1"}
	lowest := start(t, rig.Backends(guarded))
	middle := lowest.Sibling(rig.Backends(lowest.AsBackend("lab", lowest.Alice), rig.Fork("own", 3)))
	top := callerAt(t, lowest.Sibling(rig.Backends(middle.AsBackend("campus", lowest.Alice))))
	top.awaitTree("lab(desk:open) own")

	lowest.Reload(rig.Backends(guarded, top.AsBackend("up", lowest.Alice)))
	admin := callerAt(t, middle).as(lowest.Admin)
	testenv.WantEqual(t, post[federation.Snapshot](admin, "/backends/own/drain", nil).Backends[1].Drained, true)
	top.awaitTree("lab(desk:open up) own:drained")
	testenv.WantEqual(t, post[federation.Snapshot](admin, "/backends/own/resume", nil).Backends[1].Total, 3)

	admin = lowest.as(lowest.Admin)
	admin.eventually("0.5", func() string {
		return fmt.Sprint(get[federation.Snapshot](admin, "/site").Backends[0].Variables["busy"])
	})
	testenv.WantEqual(t, get[federation.Snapshot](lowest, "/site").Backends[0].Variables, nil)
}

func TestTotalsAreTheSumsOfTheRecords(t *testing.T) {
	t.Parallel()
	g, tokens := rig.StartWithIssuer(t, func(c *config.Config) {
		c.Accounting.Budgets = []usage.Budget{{Identity: "*", SlotHours: new(100.0)}}
	})
	alice := callerAt(t, g)
	admin, pilot := alice.as(g.Admin), alice.over(g.Bearer(tokens.Token("pilot")))
	testenv.WantEqual(t, get[usage.Totals](admin, "/usage/totals").Users, []usage.Total{})
	for _, owner := range []caller{alice, pilot, pilot} {
		g.Await(owner.submit(job.Spec{Executable: "/bin/sleep", Arguments: []string{"0.05"}, Slots: 2}))
	}
	totals := get[usage.Totals](admin, "/usage/totals")
	for key, listed := range map[string][]usage.Total{"user": totals.Users, "vo": totals.VOs} {
		got, want := map[string]usage.Total{}, map[string]usage.Total{}
		for _, total := range listed {
			total.CPUSeconds = 0 // each record's is rounded
			got[total.Name] = total
		}
		for _, sum := range get[[]usage.Sum](admin, "/usage?by="+key) {
			if name := sum.By[key]; name != "" {
				want[name] = usage.Total{Name: name, Attempts: sum.Attempts, SlotSeconds: sum.SlotSeconds, Cost: sum.Cost}
			}
		}
		testenv.WantEqual(t, got, want)
	}
	testenv.WantEqual(t, totals.VOs[0].Attempts, 2)
	if own := get[usage.Totals](alice, "/usage/totals?from=0001-01&to=9999-12"); len(own.Users) != 1 || own.Users[0].Name != g.Alice.DN || len(own.VOs) != 0 {
		t.Errorf("Alice's totals are %+v", own)
	}
	testenv.WantEqual(t, get[usage.Totals](admin, "/usage/totals?from=2020-01&to=2020-12"), usage.Totals{From: "2020-01", To: "2020-12", Users: []usage.Total{}, VOs: []usage.Total{}})

	testenv.WantEqual(t, len(get[[]usage.Record](pilot, "//usage")), 2)
	testenv.WantEqual(t, len(get[[]usage.Balance](pilot, "/usage?budgets")), 1)
	for _, format := range []string{"csv", "ur", "apel"} {
		admin.want(http.StatusOK, "GET /usage?format="+format, nil)
	}
	g.Verify()

	g.Reload(func(c *config.Config) { c.Accounting.Keep = config.Duration(time.Millisecond) })
	admin.eventually("0", func() string { return fmt.Sprint(len(g.Records())) })
	testenv.WantEqual(t, get[usage.Totals](admin, "/usage/totals").Users, []usage.Total{})
	g.Verify()
}

func TestAnAdminTestsTheMappingAndFreesAnAccount(t *testing.T) {
	alice := start(t, func(c *config.Config) {
		c.Identity.Pools = map[string][]string{"one": {testenv.Account()}}
		c.Identity.Rules = []certs.Rule{{DN: "*/CN=admin", Account: "daemon", Admin: true}, {DN: "*/CN=alice", Pool: "one"}}
	})
	admin := alice.as(alice.Admin)
	testenv.WantEqual(t, get[[]federation.Lease](admin, "/leases"), []federation.Lease{})
	testenv.WantEqual(t, post[certs.Explanation](admin, "/whois", protocol.Whois{Subject: alice.Alice.DN}).Match.Pool, "one")
	testenv.WantEqual(t, post[certs.Explanation](admin, "/whois", protocol.Whois{Subject: alice.Bob.DN}).Mapped, false)
	account := get[protocol.Caller](alice, "/me").Account
	testenv.WantEqual(t, get[[]federation.Lease](admin, "/leases")[0].Holder, alice.Alice.DN)
	admin.want(http.StatusOK, "DELETE /leases/"+account, nil)
	admin.refused(http.StatusNotFound, "is not leased", "DELETE /leases/"+account, nil)
	get[[]federation.ReplicaStatus](admin, "/replicas")
}

func TestReservationsAndOffers(t *testing.T) {
	alice := start(t, func(c *config.Config) {
		c.Links = []config.Link{{Name: "wire", Between: []string{"east", "west"}, Capacity: 2e9}}
		c.Identity.Rules[0].Reserve = true
	})
	request := reservation.Request{
		Start: time.Now().Add(time.Hour), Duration: 600, Sites: []reservation.Site{{Backend: "east", Slots: 4}, {Backend: "west", Slots: 2}}, Bandwidth: 1e9,
	}
	for id, verb := range map[string]string{"kept": "commit", "dropped": "abort"} {
		command := "//reservations/" + id + "/commands/first"
		alice.want(http.StatusOK, "PUT "+command, reservation.Order{Action: reservation.Reserve, Request: request})
		post[reservation.Reservation](alice, command+"/"+verb, nil)
		get[reservation.Reservation](alice, command+"?after=prepared")
	}
	testenv.WantEqual(t, get[reservation.Reservation](alice, "//reservations/kept").State, reservation.Reserved)
	for _, root := range []string{"", "/"} {
		testenv.WantEqual(t, len(get[[]reservation.Reservation](alice, root+"/reservations?all")), 2)
		testenv.WantEqual(t, len(get[[]reservation.Reservation](alice.as(alice.Bob), root+"/reservations")), 0)
		testenv.WantEqual(t, len(get[[]reservation.Timeline](alice, root+"/availability")), 3)
	}

	part := job.Spec{Executable: "/bin/true", Wishes: job.Wishes{Reservation: "kept"}}
	keyed := alice.with(protocol.KeyHeader, "k")
	parts := keyed.submitAll("", []job.Spec{part, part})
	testenv.WantEqual(t, keyed.submitAll("", []job.Spec{part, part}), parts)
	testenv.WantEqual(t, get[protocol.Detail](alice, at(parts[1], "")).Spec.Wishes.Together.Part, 2)
	wide := part
	wide.Slots = 20
	broken := decode[protocol.Outcome](alice, alice.want(http.StatusMultiStatus, "POST /jobs", []job.Spec{part, wide, part}))
	testenv.WantEqual(t, len(broken.Refusals), 2)
	alice.Await(broken.Jobs[0].ID, job.Cancelled)

	alice.want(http.StatusForbidden, "POST //barriers/"+string(parts[0])+"?pass=wrong", nil)
	alice.refused(http.StatusForbidden, "pass is wrong", "GET //reservations/kept/decisions/first?pass=wrong", nil)
	testenv.WantEqual(t, len(post[[]job.Offer](alice, "//offers", nothing)), 2)
	alice.as(nil).want(http.StatusOK, "GET //brokers", nil)
}
