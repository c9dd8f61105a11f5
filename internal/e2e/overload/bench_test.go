package overload_test

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"gridgate/federation/job"
	"gridgate/gram/client"
	"gridgate/gram/protocol"
	"gridgate/internal/e2e/rig"
	"gridgate/internal/pki"
	"gridgate/internal/testenv"
)

const memoryCap = 512e6

// capped starts a gateway whose collector has the goal that it takes from a cgroup's cap, and fails if it ever passes the cap.
// The function reports its peak and the processor time that it has used since.
func capped(b *testing.B) (g *rig.Gateway, id job.ID, report func()) {
	b.Setenv("GOMEMLIMIT", fmt.Sprint(int64(0.8*memoryCap)))
	g = rig.Start(b)
	id = heldJob(g, "held")
	before, mapped := processorTime(g), g.Memory("RssFile")
	return g, id, func() {
		peak := float64(g.Memory("VmHWM"))
		// The kernel takes back pages of the store's file before it enforces a cap.
		store := float64(max(g.Memory("RssFile")-mapped, 0))
		b.ReportMetric(peak/1e6, "peak-MB")
		b.ReportMetric(store/1e6, "mapped-MB")
		b.ReportMetric((processorTime(g)-before).Seconds()/float64(b.N), "cpu-s/op")
		if g.Kill(); peak-store > memoryCap {
			b.Errorf("the gateway took %.0f MB", peak/1e6)
		}
	}
}

func processorTime(g *rig.Gateway) time.Duration {
	stat := string(testenv.Must(os.ReadFile(fmt.Sprintf("/proc/%d/stat", g.PID()))))
	var user, system time.Duration
	testenv.Must(fmt.Sscan(strings.Join(strings.Fields(stat[strings.LastIndexByte(stat, ')'):])[12:14], " "), &user, &system))
	return (user + system) * 10 * time.Millisecond
}

func patient(g *rig.Gateway, user *pki.User) *http.Client {
	c := g.Client(user)
	c.Timeout = 0
	return c
}

const (
	mostIDs = 100_000
	// mostBytes leaves room for what surrounds the filling.
	mostBytes = 16<<20 - 1000
)

// An input is made at n of its limit's units. The reply to one within the limit holds done.
var inputs = []struct {
	name, limit, path, done string
	most                    int
	make                    func(id job.ID, n int) string
}{
	{"bes-ids", "ids_per_query", "/bes", `state="Pending"`, mostIDs, statusQuery},
	{"bes-unknown-ids", "ids_per_query", "/bes", "UnknownActivity", mostIDs, func(_ job.ID, n int) string { return statusQuery("a", n) }},
	{"arc-ids", "ids_per_query", arcJobs + "status", "PREPARING", mostIDs, arcQuery},
	{"arc-info", "ids_per_query", arcJobs + "info", "ComputingActivity", mostIDs, arcQuery},
	{"bes-text", "body_bytes", "/bes", "200 ", mostBytes, func(_ job.ID, n int) string { return envelope(strings.Repeat("x", n)) }},
	{"bes-elements", "body_bytes", "/bes", "200 ", mostBytes, manyElements},
	{"wsrf-elements", "body_bytes", wsrfSubmit, "no operation", mostBytes, manyElements},
	{"bes-nesting", "nesting", "/bes", "200 ", 97, func(_ job.ID, n int) string {
		return envelope(strings.Repeat(strings.Repeat("<a>", n)+strings.Repeat("</a>", n), 1000))
	}},
	{"arc-substitution", "description_bytes", arcJobs + "new", "Created", mostBytes - 20_000, func(_ job.ID, n int) string {
		return `&(rsl_substitution=(A "` + strings.Repeat("x", 10_000) + `"))(executable=/bin/true)(inputFiles=(a ""))(arguments=` + strings.Repeat("$(A) ", n/10_000) + ")"
	}},
	{"arc-jobs", "jobs_per_request", arcJobs + "new", "Created", 100_000, func(_ job.ID, n int) string {
		return "+" + strings.Repeat(`(&(executable=/bin/true)(inputFiles=(a "")))`, n)
	}},
	{"offers-values", "body_bytes", "/offers", "200 ", mostBytes, func(_ job.ID, n int) string { return manyValues(n) }},
	{"gram-text", "body_bytes", "", "dry", mostBytes, func(_ job.ID, n int) string {
		return "&(executable=/bin/true)(dry_run=yes)(arguments=" + strings.Repeat("x", n) + ")"
	}},
	{"gram-relations", "body_bytes", "", "GRAM error", mostBytes, func(_ job.ID, n int) string { return "&" + strings.Repeat("(aaaaaaaaaaaa=b)", n/16) }},
	{"gram-values", "body_bytes", "", "dry", mostBytes, func(_ job.ID, n int) string { return manyValues(n) + "(dry_run=yes)" }},
}

// manyElements and manyValues have the largest trees that so many bytes may make.
func manyElements(_ job.ID, n int) string {
	return envelope(strings.Repeat("<aaaaaaaaaaaaa/>", n/16))
}

func manyValues(n int) string {
	return "&(executable=/bin/true)(arguments=" + strings.Repeat("aaaaaaaaaaaaaaa ", n/16) + ")"
}

// BenchmarkLimits sends input at a tenth of each limit, at the limit, and a tenth past it. Run it with -benchtime 1x.
func BenchmarkLimits(b *testing.B) {
	for _, input := range inputs {
		for _, tenths := range []int{1, 10, 11} {
			b.Run(fmt.Sprintf("%s/%d0%%", input.name, tenths), func(b *testing.B) {
				g, id, report := capped(b)
				body, reply := input.make(id, input.most*tenths/10), ""
				for b.Loop() {
					if input.path != "" {
						reply = post(g, patient(g, g.Alice), input.path, body)
					} else {
						reply = fmt.Sprint((&client.Client{Credential: g.Alice.Proxy, Trust: g.Trust()}).Submit(b.Context(), g.Gatekeeper, protocol.JobRequest{RSL: body}))
					}
				}
				if report(); tenths > 10 {
					wantWords(b, reply, "limits."+input.limit)
				} else {
					wantWords(b, reply, input.done)
				}
			})
		}
	}
}

// BenchmarkCrowd sends 40 of the costliest requests at once, from three identities and from strangers.
func BenchmarkCrowd(b *testing.B) {
	g, id, report := capped(b)
	bodies, served := []string{manyElements(id, mostBytes), statusQuery(id, mostIDs)}, make(chan bool, 40*b.N)
	for range b.N {
		var all sync.WaitGroup
		for i, user := range slices.Repeat([]*pki.User{g.Alice, g.Bob, g.Admin, g.Stranger, nil}, 8) {
			all.Go(func() {
				if reply := post(g, patient(g, user), "/bes", bodies[i%2]); strings.HasPrefix(reply, "200 ") || strings.Contains(reply, "NotAuthorizedFault") {
					served <- true
				} else {
					wantWords(b, reply, "limits.concurrent_body_bytes")
				}
			})
		}
		all.Wait()
	}
	report()
	b.ReportMetric(float64(len(served))/float64(b.N), "served/op")
}

// BenchmarkFlood times Bob's queries while Alice asks on 500 connections, as a part of the time that hers take.
func BenchmarkFlood(b *testing.B) {
	g, id, report := capped(b)
	flooding, stop := context.WithCancel(b.Context())
	var flood, ready sync.WaitGroup
	var mu sync.Mutex
	var hers []time.Duration
	query := statusQuery(id, 20)
	for range 500 {
		alice := patient(g, g.Alice)
		ready.Add(1)
		flood.Go(func() {
			post(g, alice, "/bes", query)
			ready.Done()
			for ready.Wait(); flooding.Err() == nil; {
				start := time.Now()
				post(g, alice, "/bes", query)
				mu.Lock()
				hers = append(hers, time.Since(start))
				mu.Unlock()
			}
		})
	}
	bob := patient(g, g.Bob)
	ready.Wait()
	for b.Loop() {
		wantWords(b, post(g, bob, "/bes", query), "200 ")
	}
	stop()
	flood.Wait()
	report()
	slices.Sort(hers)
	b.ReportMetric(float64(b.Elapsed())/float64(b.N)/float64(hers[len(hers)/2]), "of-flooder's-time")
}
