package api_test

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"gridgate/federation/job"
	"gridgate/internal/api/protocol"
	"gridgate/internal/e2e/rig"
	"gridgate/internal/fedtest"
	"gridgate/internal/testenv"
)

// filled is a gateway, and the calls that the console's pages make of it.
type filled struct {
	admin, user caller
	paths       map[string]string
}

// fill stores so many jobs. The oldest 75 are the same at any size, so that each search has the same page to give: 25 that
// have finished, 25 that have failed, and 25 of Bob's that wait. Of the rest, 2% finish, and the others wait or are cancelled.
func fill(b *testing.B, jobs int) filled {
	b.Helper()
	g := rig.Start(b)
	plain := func(c caller, client *http.Client) caller { c.client = client; return c }
	alice := plain(caller{Gateway: g, t: b}, g.Client(g.Alice))
	bob, admin := plain(alice, g.Client(g.Bob)), plain(alice, g.Client(g.Admin))
	var made int
	submit := func(owner caller, spec job.Spec, queue string, n int) (ids []job.ID) {
		for ; n > 0; n -= min(n, 5000) {
			specs := slices.Repeat([]job.Spec{spec}, min(n, 5000))
			for i := range specs {
				made++
				specs[i].Name, specs[i].Queues = fmt.Sprintf("run-%d.", made), []string{queue}
			}
			ids = append(ids, owner.submitAll("", specs)...)
		}
		return ids
	}
	finish := func(ids []job.ID) []job.ID {
		for len(ids) > 0 && !post[protocol.Waited](alice, "/wait", protocol.Wait{IDs: ids}).Done {
			b.Log("the jobs are still running")
		}
		return ids
	}
	finished := finish(submit(alice, fedtest.Shell("echo hello"), "west", 25))[0]
	finish(submit(alice, job.Spec{Executable: "/absent"}, "east", 25))
	admin.want(http.StatusOK, "POST /backends/west/drain", nil)
	waiting := submit(bob, nothing, "west", 25)[0]
	rest := jobs - made
	finish(submit(alice, nothing, "east", rest/50))
	post[protocol.Outcome](alice, "/control", protocol.Control{Action: protocol.Cancel, IDs: submit(alice, nothing, "west", rest/2)})
	submit(alice, nothing, "west", jobs-made)
	testenv.WantEqual(b, g.Site().Jobs, jobs)

	const page = "/jobs?limit=25&scan=100"
	return filled{admin, bob, map[string]string{
		"site": "/site", "newest": page, "deep-page": page + "&cursor=" + string(waiting),
		"unfinished": page + "&state=held,waiting,staging-in,queued,running,suspended,staging-out", "failed": page + "&state=failed",
		"backend": page + "&backend=west", "owner": page + "&owner=" + url.QueryEscape(g.Bob.DN), "user:own": page, "user:own-waiting": page + "&state=waiting",
		"whole-id": page + "&q=" + string(finished), "whole-name": page + "&q=run-1.", "part-of-name": page + "&q=run", "no-match": page + "&q=absent",
		"job": at(finished, ""), "description": at(finished, "/description"), "output": at(finished, "/output/stdout?offset=-65536"),
		"files": at(finished, "/files/"), "why": at(waiting, "/why"), "usage-totals": "/usage/totals", "reservations": "/reservations", "availability": "/availability",
	}}
}

// BenchmarkConsoleCalls times each call over HTTPS at two gateways in turn, one with 100 jobs and one with 100,000, and gives
// the ratio of the medians. Run it with -benchtime 200x.
func BenchmarkConsoleCalls(b *testing.B) {
	sites := [2]filled{fill(b, 100), fill(b, 100_000)}
	times := map[string]*[2][]time.Duration{}
	for name := range sites[0].paths {
		times[name] = new([2][]time.Duration)
	}
	for b.Loop() {
		for name, taken := range times {
			var listed [2]int
			for i, site := range sites {
				who := site.admin
				if strings.HasPrefix(name, "user:") {
					who = site.user
				}
				began := time.Now()
				r := who.want(http.StatusOK, "GET "+site.paths[name], nil)
				taken[i], listed[i] = append(taken[i], time.Since(began)), strings.Count(r.body, `"owner"`)
			}
			if listed[0] != listed[1] {
				b.Fatalf("%s lists %d jobs of the few, and %d of the many", name, listed[0], listed[1])
			}
		}
	}
	median := func(all []time.Duration) float64 { return slices.Sorted(slices.Values(all))[len(all)/2].Seconds() }
	for name, taken := range times {
		b.ReportMetric(median(taken[1])/median(taken[0]), name+"-ratio")
		b.ReportMetric(median(taken[1])*1e3, name+"-ms")
	}
}
