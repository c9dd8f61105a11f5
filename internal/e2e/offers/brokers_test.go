package offers_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"gridgate/bes/protocol"
	"gridgate/federation/job"
	"gridgate/internal/config"
	"gridgate/internal/e2e/rig"
	"gridgate/internal/fedtest"
	"gridgate/internal/testenv"
)

func brokersOf(t *testing.T, g *rig.Gateway) []string {
	t.Helper()
	response, err := g.Client(nil).Get(g.URL + "/brokers")
	testenv.Check(t, err)
	defer response.Body.Close()
	var registry protocol.Registry
	testenv.Check(t, json.NewDecoder(response.Body).Decode(&registry))
	return registry.Brokers
}

func TestClientsAndParentsFailOverAlongTheRegistry(t *testing.T) {
	t.Parallel()
	lower := rig.New(t)
	front, port := startRelay(t, lower), rig.FreePort(t)
	second := fmt.Sprint("https://localhost:", port)
	lower.Restart(rig.Believes(lower.Stranger), func(c *config.Config) {
		c.Listen.HTTPS, c.Broker.Addresses = append(c.Listen.HTTPS, fmt.Sprint("127.0.0.1:", port)), []string{front.url + "/", lower.URL}
	})
	backend := lower.AsBackend("lower", lower.Stranger)
	backend.URL = front.url
	parent := lower.Sibling(rig.Backends(backend))
	testenv.WantEqual(t, brokersOf(t, parent), []string{parent.URL})

	gate := testenv.NewGate(t, lower.Shared(), "gate")
	id := parent.Submit(fedtest.Shell(gate.Wait() + "; echo done"))
	parent.Await(id, job.Running)
	list := brokersOf(t, lower)
	testenv.WantEqual(t, slices.Sorted(slices.Values(list)), slices.Sorted(slices.Values([]string{lower.URL, second, front.url})))
	testenv.WantEqual(t, brokersOf(t, lower), append(list[1:], list[0]))

	writeJob(t, lower, "input", "carried\n")
	file := writeJob(t, lower, "cat.json", `{"executable": "/bin/cat", "stdin": "input", "stdout": "out"}`)
	var offers []job.Offer
	testenv.Check(t, json.Unmarshal([]byte(lower.Run(lower.Alice, rig.Gridgate, "offers", front.url, file, "--firm", "--json").Stdout), &offers))

	front.stop()
	gate.Open()
	parent.Await(id, job.Finished)
	testenv.WantEqual(t, parent.Read(id, "out"), "done\n")
	parent.Await(parent.Submit(fedtest.Shell("true")), job.Finished)

	result := lower.Run(lower.Alice, rig.Gridgate, "submit", front.url, file, "--ticket", offers[0].Ticket, "--wait")
	if result.Code != 0 || lower.Read(job.ID(strings.TrimSpace(result.Stdout)), "out") != "carried\n" {
		t.Errorf("a command that had seen the list gave %+v", result)
	}
	// The parent's folder is a home with no list.
	if result = parent.Run(lower.Alice, rig.Gridgate, "list", front.url); !strings.Contains(result.Stderr, "no answer from") {
		t.Errorf("a command that had not gave %+v", result)
	}

	// The last check stands for a moment, and its end raises no event.
	for deadline, ticks := time.Now().Add(rig.Patience), time.Tick(200*time.Millisecond); slices.Contains(brokersOf(t, lower), front.url); <-ticks {
		if time.Now().After(deadline) {
			t.Fatal("the address that has stopped is still listed")
		}
	}
	lower.Reload(func(c *config.Config) { c.Broker.Addresses = []string{parent.URL} })
	testenv.WantEqual(t, brokersOf(t, lower), []string{lower.URL, second})
	lower.Until("its warning", func() bool { return strings.Contains(lower.Log(), "it is another site") })
}
