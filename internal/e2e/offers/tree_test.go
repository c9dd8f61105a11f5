package offers_test

import (
	"fmt"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"gridgate/bes/client"
	"gridgate/federation/job"
	"gridgate/internal/config"
	"gridgate/internal/e2e/rig"
	"gridgate/internal/fedtest"
	"gridgate/internal/pki"
	"gridgate/internal/testenv"
	"gridgate/translators"
)

// tree has left and right above lowest, and top above left.
type tree struct{ lowest, left, right, top *rig.Gateway }

// where prints its site. It has an estimate, so that what the gateways learn changes no offer.
func where(wishes job.Wishes) *job.Spec {
	spec := fedtest.Shell("echo $SITE")
	spec.Wishes = wishes
	spec.Wishes.Estimate = 600
	return &spec
}

var dearest = job.Wishes{Rank: "cost"}

func priced(b config.Backend, price job.Money) config.Backend {
	b.Price = price
	return b
}

// TestATreeOfGateways shares its four processes, so its parts run in order.
func TestATreeOfGateways(t *testing.T) {
	t.Parallel()
	lowest := rig.New(t, rig.Backends(priced(rig.Fork("east", 3), 2*job.Unit), rig.Fork("west", 5)))
	lowest.Restart(rig.Believes(lowest.Stranger))
	above := func(name string, lower *rig.Gateway) *rig.Gateway {
		// No answer is late here, however slow the machine.
		return lowest.Sibling(rig.Believes(lowest.Stranger), rig.Backends(priced(lower.AsBackend(name, lowest.Stranger), job.Unit)),
			func(c *config.Config) { c.Broker.OfferTimeout = config.Duration(rig.Patience) })
	}
	g := tree{lowest: lowest, left: above("lowest", lowest), right: above("lowest", lowest)}
	g.top = above("left", g.left)

	t.Run("an offer from two levels down is claimed and runs there", g.twoLevelsDown)
	t.Run("a ticket that is refused below does not lose the job", g.refusedBelow)
	t.Run("opaque names", g.opaqueNames)
	t.Run("50 firm requests for 8 slots", g.fiftyForEight)
	t.Run("two stages sized by their mesh", g.twoStages)
	t.Run("a silent gateway costs only its own offers", g.silent)
}

// offers asks top in this process, which costs far less than a command does.
func (g tree) offers(t *testing.T, user *pki.User, firm bool, wishes job.Wishes) []job.Offer {
	t.Helper()
	definition, _ := translators.ToJSDL(where(wishes))
	offers, err := g.top.BES(user).Offers(t.Context(), definition, firm)
	testenv.Check(t, err)
	return offers
}

func (g tree) claim(offer job.Offer) (ranOn string) {
	id := g.top.Submit(*where(job.Wishes{Ticket: offer.Ticket}))
	g.top.Await(id, job.Finished)
	return strings.TrimSpace(g.top.Read(id, "out"))
}

func (g tree) twoLevelsDown(t *testing.T) {
	g.top.AwaitSlots(8, 8)
	offers := g.offers(t, g.top.Alice, false, job.Wishes{})
	testenv.WantEqual(t, backendsOf(offers), "left/lowest/west left/lowest/east")
	testenv.WantEqual(t, []job.Money{offers[0].Cost, offers[1].Cost}, []job.Money{20 * job.Unit, 40 * job.Unit}) // each level adds its price
	testenv.WantEqual(t, g.claim(offers[1]), "east")

	offers = g.offers(t, g.top.Alice, true, dearest)
	testenv.WantEqual(t, g.lowest.Site().Backends[0].Free, 2)
	testenv.WantEqual(t, g.claim(offers[0]), "east")
	testenv.WantEqual(t, g.lowest.Site().Slots.Free, 8)
}

func (g tree) refusedBelow(t *testing.T) {
	offers := g.offers(t, g.top.Alice, false, dearest)
	testenv.WantEqual(t, offers[0].Backend, "left/lowest/east")
	all := g.lowest.Config.Backends
	g.lowest.Reload(rig.Backends(all[1]))
	defer g.lowest.Reload(rig.Backends(all...))
	testenv.WantEqual(t, g.claim(offers[0]), "west")
}

func (g tree) opaqueNames(t *testing.T) {
	g.top.Reload(func(c *config.Config) { c.Broker.OpaqueNames = true })
	defer g.top.Reload(func(c *config.Config) { c.Broker.OpaqueNames = false })
	offers := g.offers(t, g.top.Alice, false, dearest)
	if names := backendsOf(offers); !regexp.MustCompile(`^(site-\w{8}/site-\w{8} ?){2}$`).MatchString(names) || offers[0].Backend == offers[1].Backend {
		t.Errorf("a user is offered %s", names)
	}
	testenv.WantEqual(t, g.claim(offers[0]), "east")
	testenv.WantEqual(t, backendsOf(g.offers(t, g.top.Admin, false, job.Wishes{})), "left/lowest/west left/lowest/east")
}

func (g tree) fiftyForEight(t *testing.T) {
	g.left.AwaitSlots(8, 8)
	g.right.AwaitSlots(8, 8)
	parents, sites := []*rig.Gateway{g.left, g.right}, []*client.Client{g.left.BES(g.left.Alice), g.right.BES(g.right.Alice)}
	sleeper := job.Spec{Executable: "/bin/sleep", Arguments: []string{"600"}}
	tickets := make([]string, 50)
	var asking sync.WaitGroup
	for i := range tickets {
		asking.Go(func() {
			definition, _ := translators.ToJSDL(&sleeper)
			offers, err := sites[i%2].Offers(t.Context(), definition, true)
			if err != nil {
				t.Error(err)
			}
			for _, offer := range offers {
				tickets[i] += offer.Ticket
			}
		})
	}
	asking.Wait()
	testenv.WantEqual(t, g.lowest.Site().Slots, job.Slots{Total: 8, Used: 8})

	// No job ends, so one that starts has waited for none: not even for this one, which came first.
	first := g.lowest.Submit(sleeper)
	claimed := map[job.ID]*rig.Gateway{}
	for i, ticket := range tickets {
		if sleeper.Wishes.Ticket = ticket; ticket != "" {
			claimed[parents[i%2].Submit(sleeper)] = parents[i%2]
		}
	}
	testenv.WantEqual(t, len(claimed), 8)
	for id, parent := range claimed {
		parent.Await(id, job.Running)
	}
	testenv.WantEqual(t, g.lowest.Job(first).State, job.Waiting)

	claimed[first] = g.lowest
	for id, gateway := range claimed {
		testenv.Must(gateway.BES(gateway.Alice).Terminate(t.Context(), client.Activity(id)))
	}
	g.lowest.AwaitSlots(8, 8)
}

func (g tree) twoStages(t *testing.T) {
	stage := func(name, script string, model config.Model) []config.Application {
		return []config.Application{{Name: name, Executable: "/bin/sh", Arguments: []string{"-c", script}, Model: model}}
	}
	overBES, overGRAM := g.lowest.AsBackend("modern", g.lowest.Stranger), config.Backend{
		Name: "legacy", Type: config.GRAM, Slots: new(8), Poll: config.Duration(200 * time.Millisecond),
		Grid: config.Grid{URL: g.lowest.Gatekeeper, Credential: g.lowest.Stranger.ProxyFile, GASSListen: fmt.Sprint("127.0.0.1:", rig.FreePort(t))},
	}
	overBES.Applications = stage("mesher", `echo "$GRIDGATE_TERM_MESH cells on $GRIDGATE_SLOTS" > mesh`, config.Model{Slots: "mesh / 100", Time: "mesh * 3"})
	overGRAM.Applications = stage("solver", `echo "$(cat mesh), solved on $GRIDGATE_SLOTS" > result`, config.Model{Slots: "mesh / 200"})
	before := g.top.Config.Backends
	testenv.WantEqual(t, g.top.Reload(rig.Backends(overBES, overGRAM)), true)
	defer g.top.Reload(rig.Backends(before...))
	writeJob(t, g.top, "mesh.json", `{"application": "mesher", "stage_out": [{"path": "mesh"}]}`)
	writeJob(t, g.top, "solve.json", `{"application": "solver", "stage_out": [{"path": "result"}]}`)

	offers := command[[]job.Offer](t, g.top, g.top.Alice, "offers", "mesh.json", "--term", "mesh=400")
	testenv.WantEqual(t, backendsOf(offers), "modern/west") // east has 3 slots
	testenv.WantEqual(t, offers[0].Finish.Sub(offers[0].Start), 20*time.Minute)

	first := command[job.Summary](t, g.top, g.top.Alice, "submit", "mesh.json", "--term", "mesh=400", "--no-delegate")
	second := command[job.Summary](t, g.top, g.top.Alice, "submit", "solve.json", "--term", "mesh=400", "--after", string(first.ID), "--wait", "--no-delegate")
	testenv.WantEqual(t, []string{g.top.Job(first.ID).Backend, second.Backend}, []string{"modern", "legacy"})
	testenv.WantEqual(t, g.top.Read(second.ID, "result"), "400 cells on 4, solved on 2\n")
}

func (g tree) silent(t *testing.T) {
	far, backend := startRelay(t, g.right), g.right.AsBackend("right", g.right.Stranger)
	backend.URL, backend.Price = far.url, 100*job.Unit
	g.left.Reload(rig.Backends(append(g.left.Config.Backends, backend)...))
	g.top.AwaitSlots(8, 8)
	ask := func() string {
		return backendsOf(g.offers(t, g.top.Alice, false, job.Wishes{Policy: "cost"}))
	}
	testenv.WantEqual(t, ask(), "left/lowest/west left/lowest/east left/right/lowest/west left/right/lowest/east")

	// Left would wait far longer by itself, so only what top tells it brings its answer in time.
	g.top.Reload(func(c *config.Config) { c.Broker.OfferTimeout = config.Duration(6 * time.Second) })
	far.silent.Store(true)
	testenv.WantEqual(t, ask(), "left/lowest/west left/lowest/east")
}
