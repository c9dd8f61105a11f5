package api_test

import (
	"fmt"
	"math/rand/v2"
	"net/url"
	"slices"
	"strings"
	"testing"

	"gridgate/federation/job"
	"gridgate/internal/api/protocol"
	"gridgate/internal/testenv"
)

// pages follows a search to its end.
func (c caller) pages(query url.Values) (ids []job.ID, cursors []string) {
	c.t.Helper()
	for query.Del("cursor"); ; {
		page := get[protocol.Page](c, "/jobs?"+query.Encode())
		if ids = append(ids, idsOf(page.Jobs)...); page.Next == "" {
			return ids, cursors
		}
		if slices.Contains(cursors, page.Next) {
			c.t.Fatalf("the search %v does not get past %s", query, page.Next)
		}
		cursors = append(cursors, page.Next)
		query.Set("cursor", page.Next)
	}
}

func picker(random *rand.Rand) func(...string) string {
	return func(choices ...string) string { return choices[random.IntN(len(choices))] }
}

// mixedJobs gives Alice and Bob jobs that are held, cancelled, finished, running and failed, and that stay so.
func mixedJobs(alice caller, random *rand.Rand) {
	pick := picker(random)
	for range 16 {
		owner, queue := alice, pick("east", "west")
		if random.IntN(3) == 0 {
			owner, queue = alice.as(alice.Bob), "west"
		}
		fate, specs := random.IntN(5), make([]job.Spec, 8)
		if fate > 1 {
			specs = specs[:1]
		}
		for i := range specs {
			specs[i] = []job.Spec{nothing, nothing, nothing, sleeper, {Executable: "/absent"}}[fate]
			specs[i].Name, specs[i].Queues = pick("", "Ocean", "ocean-2", "air"), []string{queue}
		}
		switch ids := owner.submitAll(fmt.Sprintf("?hold=%t", fate < 2), specs); fate {
		case 1:
			post[protocol.Outcome](owner, "/control", protocol.Control{Action: protocol.Cancel, IDs: ids})
		case 3:
			owner.Await(ids[0], job.Running)
		case 2, 4:
			owner.Await(ids[0])
		}
	}
	alice.submitAll("?hold=true", slices.Repeat([]job.Spec{nothing}, 70)) // more than is read of an index at once
}

// The indexes must find what a look at every job would, however the pages are cut.
func TestASearchFindsEachJobOnceAndInOrder(t *testing.T) {
	alice := start(t)
	bob, admin, random := alice.as(alice.Bob), alice.as(alice.Admin), rand.New(rand.NewPCG(1, 2))
	pick := picker(random)
	mixedJobs(alice, random)
	all := alice.Jobs()
	slices.Reverse(all)

	var found int
	for range 60 {
		who, owner := admin, ""
		if random.IntN(2) == 0 {
			who, owner = bob, alice.Bob.DN
		}
		query := url.Values{"limit": {pick("3", "50")}, "scan": {pick("5", "20", "1000")}}
		for _, filter := range [][]string{
			{"q", "ocean", "OCE", "cn=bob", "absent"}, {"name", "air", "-2"}, {"owner", alice.Alice.DN, alice.Bob.DN}, {"backend", "east", "west"},
			{"state", "held", "running", "waiting,running", "held,running", "finished,failed,cancelled"}, {"id", string(all[100].ID[:8])},
		} {
			if random.IntN(4) == 0 {
				query.Set(filter[0], pick(filter[1:]...))
			}
		}
		got, cursors := who.pages(query)
		if want := matching(all, owner, query); !slices.Equal(got, want) {
			t.Errorf("%v for %q found\n%v, want\n%v", query, owner, got, want)
		}
		found += len(got)
		for _, j := range all {
			if owner != "" && j.Owner != owner && strings.Contains(strings.Join(cursors, " "), string(j.ID)) {
				t.Errorf("a cursor of %v names another's job", query)
			}
		}
	}
	if found < 500 {
		t.Errorf("the searches found only %d jobs in all", found)
	}

	oldest := all[len(all)-1]
	testenv.WantEqual(t, idsOf(get[protocol.Page](admin, "/jobs?scan=1&q="+strings.ToUpper(string(oldest.ID))).Jobs), []job.ID{oldest.ID})
	for _, query := range []string{"q=AIR", "state=cancelled", "state=running", "backend=west"} {
		if page := get[protocol.Page](admin, "/jobs?scan=1&"+query); len(page.Jobs) != 1 {
			t.Errorf("%s did not go straight to its job: %+v", query, page)
		}
	}
	alice.Verify()
}

func matching(all []job.Summary, caller string, query url.Values) []job.ID {
	var namesakes, others []job.ID
	is := func(wanted, value string) bool {
		return wanted == "" || slices.Contains(strings.Split(wanted, ","), value)
	}
	holds := func(name, text string) bool {
		return strings.Contains(strings.ToLower(text), strings.ToLower(query.Get(name)))
	}
	whole := query.Get("name")
	if whole == "" {
		whole = query.Get("q")
	}
	for _, j := range all {
		switch {
		case !is(caller, j.Owner), !is(query.Get("owner"), j.Owner), !is(query.Get("backend"), j.Backend), !is(query.Get("state"), string(j.State)):
		case !holds("name", j.Name), !holds("q", string(j.ID)+" "+j.Name+" "+j.Owner), !strings.HasPrefix(string(j.ID), query.Get("id")):
		case whole != "" && strings.EqualFold(whole, j.Name):
			namesakes = append(namesakes, j.ID)
		default:
			others = append(others, j.ID)
		}
	}
	return append(namesakes, others...)
}
