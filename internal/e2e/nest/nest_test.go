// Package nest_test drives gateways that stand behind each other.
package nest_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"gridgate/federation/job"
	"gridgate/internal/config"
	"gridgate/internal/e2e/rig"
	"gridgate/internal/fedtest"
	"gridgate/internal/pki"
	"gridgate/internal/testenv"
)

func TestMain(m *testing.M) { rig.Main(m) }

var sleeper = job.Spec{Executable: "/bin/sleep", Arguments: []string{"600"}}

// startLowest starts a gateway over east and west that believes Stranger, whom all parents use.
func startLowest(t *testing.T, edits ...func(*config.Config)) *rig.Gateway {
	t.Helper()
	t.Parallel()
	g := rig.New(t, edits...)
	g.Restart(rig.Believes(g.Stranger))
	return g
}

func above(lower *rig.Gateway) *rig.Gateway {
	return lower.Sibling(rig.Believes(lower.Stranger), rig.Backends(lower.AsBackend("lower", lower.Stranger)))
}

func TestAJobKeepsItsOwnerFilesAndProxyThroughThreeGateways(t *testing.T) {
	lowest := startLowest(t)
	middle := above(lowest)
	top := above(middle)
	testenv.Check(t, os.WriteFile(filepath.Join(top.Dir, "in"), []byte("input\n"), 0o644))
	result := top.Run(top.Bob, rig.Gridgate, "run", top.URL, "--json", "-i", "in", "--", "/bin/sh", "-c",
		`cat in; echo $SITE $GRIDGATE_VIA$GRIDGATE_OWNER; grep -c 'BEGIN CERT' "$X509_USER_PROXY"; mkdir d; echo $GRIDGATE_JOB_ID > d/undeclared; exit 3`)
	var printed struct {
		job.Summary
		Stdout string
	}
	testenv.Check(t, json.Unmarshal([]byte(result.Stdout), &printed))
	// Bob's own rule at the lowest gateway sends him west. His proxy has gained a link at each gateway.
	if result.Code != 3 || printed.Stdout != "input\nwest\n5\n" || top.Read(printed.ID, "d/undeclared") != string(printed.ID)+"\n" {
		t.Errorf("got %+v", result)
	}
	if !strings.Contains(lowest.Log(), `"owner":"`+top.Bob.DN) {
		t.Error("the lowest gateway did not know the job as Bob's")
	}
	for _, g := range []*rig.Gateway{middle, lowest} {
		g.Until("the removal of its copy", func() bool { return len(g.Jobs()) == 0 })
	}
}

func TestAnOwnerIsBelievedOnlyFromAGateway(t *testing.T) {
	lower := startLowest(t, func(c *config.Config) {
		c.Limits.JobsPerIdentity = 1
		c.Identity.Rules = c.Identity.Rules[:3] // so that carol has no mapping of her own
	})
	ownerVia := func(parent, user *pki.User, args ...string) string {
		upper := lower.Sibling(rig.Backends(lower.AsBackend("lower", parent)))
		submit := upper.Command(user, rig.Gridgate, append([]string{"submit", upper.URL, "-"}, args...)...)
		submit.Stdin, submit.Env = strings.NewReader("&(executable=/bin/sleep)(arguments=600)"), append(submit.Env, "GRIDGATE_PASSWORD="+rig.Password)
		id := job.ID(strings.TrimSpace(string(testenv.Must(submit.Output()))))
		if got := upper.Await(id, job.Running, job.Failed); got.State == job.Failed {
			return got.Reason
		}
		jobs := lower.Jobs()
		return jobs[len(jobs)-1].Owner
	}
	testenv.WantEqual(t, ownerVia(lower.Alice, lower.Bob), lower.Alice.DN)
	testenv.WantEqual(t, ownerVia(lower.Stranger, lower.Bob), lower.Bob.DN)
	testenv.WantEqual(t, ownerVia(lower.Stranger, nil, "--user", rig.Username), rig.Username)
	if refusal := ownerVia(lower.Stranger, lower.Bob); !strings.Contains(refusal, "limits.jobs_per_identity") {
		t.Errorf("Bob's second job gave %q", refusal)
	}
}

func TestASiteReachedByTwoPathsIsCountedOnce(t *testing.T) {
	lowest := startLowest(t)
	left, right := above(lowest), above(lowest)
	top := lowest.Sibling(rig.Backends(left.AsBackend("left", lowest.Stranger), right.AsBackend("right", lowest.Stranger), rig.Fork("own", 3)))
	top.AwaitSlots(35, 35)
	for _, queue := range []string{"left", "right", "right"} {
		spec := sleeper
		spec.Queues = []string{queue}
		top.Await(top.Submit(spec), job.Running)
	}
	lowest.Await(lowest.Submit(sleeper), job.Running)
	top.AwaitSlots(31, 35)

	lowest.Run(nil, rig.Gridgate, "admin", "-c", lowest.ConfigFile, "drain", "east")
	top.AwaitSlots(21, 25)
}

func TestACycleIsRefusedAndAddsNoSlots(t *testing.T) {
	first := startLowest(t, rig.Backends(rig.Fork("west", 2)))
	second := first.Sibling(rig.Believes(first.Stranger), rig.Backends(rig.Fork("own", 1), first.AsBackend("back", first.Stranger)))
	first.Reload(rig.Backends(rig.Fork("west", 2), second.AsBackend("second", first.Stranger)))
	first.AwaitSlots(3, 3)
	second.AwaitSlots(3, 3)

	// With its own slot taken, the second gateway can only send the job back.
	own, tied := sleeper, sleeper
	own.Queues, tied.Queues = []string{"own"}, []string{"second"}
	second.Await(second.Submit(own), job.Running)
	first.AwaitSlots(2, 3)
	id := first.Submit(tied)
	second.Until("the refusal", func() bool { return strings.Contains(second.Log(), "form a cycle") })
	second.Run(nil, rig.Gridgate, "admin", "-c", second.ConfigFile, "cancel", string(second.Jobs()[0].ID))
	first.Await(id, job.Running)
	testenv.WantEqual(t, len(first.Jobs()), 1)
	first.Run(first.Alice, rig.Gridgate, "cancel", first.URL, string(id))
	first.Await(id, job.Cancelled)
}

func TestEitherGatewayMayBeKilled(t *testing.T) {
	lower := startLowest(t)
	upper := above(lower)
	gate := testenv.NewGate(t, lower.Shared(), "gate")
	id := upper.Await(upper.Submit(fedtest.Shell("echo ran >> "+lower.Shared()+"/runs; "+gate.Wait()+"; echo out; exit 5")), job.Running).ID
	lower.Kill()
	upper.AwaitSlots(0, 0)
	upper.Restart()
	gate.Open()
	lower.Restart()
	testenv.WantEqual(t, *upper.Await(id, job.Finished).ExitCode, 5)
	testenv.WantEqual(t, upper.Read(id, "out")+string(testenv.Must(os.ReadFile(lower.Shared()+"/runs"))), "out\nran\n")
}

func TestAWrongCredentialOrQueueSaysWhatToDo(t *testing.T) {
	lower := startLowest(t)
	unmapped := testenv.Must(lower.CA.User("unmapped"))
	queued, limited := lower.AsBackend("queued", lower.Bob), lower.AsBackend("limited", testenv.Must(lower.Bob.Limited()))
	queued.Queue = "east"
	upper := lower.Sibling(rig.Backends(lower.AsBackend("unmapped", unmapped), queued, limited))
	for _, verb := range [][]string{{"check"}, {"admin", "backends"}} {
		printed := upper.Run(nil, rig.Gridgate, append(verb, "-c", upper.ConfigFile)...)
		for _, words := range []string{"is not mapped", "have the site map it", `no queue "east"`, "set queue to one", "limited proxy"} {
			if !strings.Contains(printed.Stdout, words) {
				t.Errorf("%s does not say %q:\n%+v", verb, words, printed)
			}
		}
	}
	// The file is read again, with no reload.
	testenv.Check(t, os.WriteFile(unmapped.ProxyFile, testenv.Must(os.ReadFile(lower.Bob.ProxyFile)), 0o600))
	upper.AwaitSlots(22, 22)
}

func TestAJobQueuedTooLongBelowMoves(t *testing.T) {
	lower := startLowest(t, rig.Backends(rig.Fork("west", 1)))
	lower.Await(lower.Submit(sleeper), job.Running)
	busy := lower.AsBackend("busy", lower.Stranger)
	busy.MaxQueueTime = config.Duration(100 * time.Millisecond)
	upper := lower.Sibling(rig.Backends(busy))
	id := upper.Await(upper.Submit(fedtest.Shell("echo $SITE")), job.Queued).ID
	upper.Reload(rig.Backends(busy, rig.Fork("added", 1)))
	upper.Await(id, job.Finished)
	status := upper.Run(upper.Alice, rig.Gridgate, "status", upper.URL, string(id), "--json").Stdout
	if upper.Read(id, "out") != "added\n" || !strings.Contains(status, "busy kept the job queued") {
		t.Errorf("the job ran on %q, and its status is %s", upper.Read(id, "out"), status)
	}
}
