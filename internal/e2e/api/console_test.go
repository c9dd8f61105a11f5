package api_test

import (
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"gridgate/internal/admin"
	"gridgate/internal/api/protocol"
	"gridgate/internal/testbed/chromium"
	"gridgate/internal/testenv"
)

// consolePages are their addresses after #/. The mapping tester is left out, since it reads no job.
func (f filled) consolePages() map[string]string {
	return map[string]string{
		"overview": "", "jobs": "jobs", "search": "jobs?q=run", "failed": "jobs?state=failed", "reservations": "reservations", "usage": "usage?period=all",
		"ended-job": strings.TrimPrefix(f.paths["job"], "/"), "waiting-job": strings.TrimSuffix(strings.TrimPrefix(f.paths["why"], "/"), "/why"),
	}
}

// show opens a page, and returns the calls of the API that it has made by the time it is drawn.
func (f filled) show(browser *chromium.Browser, page string) (calls []string) {
	browser.Open(f.admin.URL + "/console/#/" + page)
	browser.Until(`() => document.querySelector('main .card') && !document.querySelector('[aria-busy]')`)
	browser.Miss("main .problem", ".")
	return chromium.Call[[]string](browser, `root => performance.getEntriesByType('resource').flatMap(({ name }) => name.split(root).slice(1))`, protocol.Root)
}

func (f filled) signIn(b *testing.B) *chromium.Browser {
	browser := chromium.Start(b, f.admin.CA.CertFile, nil)
	browser.Open(testenv.Must(admin.Client{Socket: f.admin.Config.AdminSocket()}.ConsoleLink(b.Context(), "")).URL)
	browser.See("header", "Sign out")
	return browser
}

// BenchmarkConsole has a browser find out which calls each page makes. Then "pages" times those without the browser, whose own
// work would hide the gateway's, as BenchmarkConsoleCalls does. And "open" gives the larger gateway's share of a core while
// each page stays open, and with none. Run it with -benchtime 1x.
func BenchmarkConsole(b *testing.B) {
	sites := [2]filled{fill(b, 100), fill(b, 100_000)}
	browsers := [2]*chromium.Browser{sites[0].signIn(b), sites[1].signIn(b)}
	b.Run("pages", func(b *testing.B) {
		for name := range sites[0].consolePages() {
			var calls [2][]string
			for i, site := range sites {
				calls[i] = site.show(browsers[i], site.consolePages()[name])
				browsers[i].Open("about:blank")
			}
			if len(calls[0]) == 0 || len(calls[0]) != len(calls[1]) {
				b.Fatalf("the page %s made the calls %q", name, calls)
			}
			few, many := timeInTurn(sites, calls)
			b.ReportMetric(many/few, name+"-ratio")
			b.ReportMetric(many*1e3, name+"-ms")
		}
	})
	b.Run("open", func(b *testing.B) {
		const watched = 30 * time.Second
		site, browser := sites[1], browsers[1]
		percent := func() float64 {
			before := site.admin.CPU()
			<-time.After(watched)
			return 100 * float64(site.admin.CPU()-before) / float64(watched)
		}
		for _, name := range []string{"overview", "jobs", "waiting-job"} { // those that ask most often
			first := site.show(browser, site.consolePages()[name])
			b.ReportMetric(percent(), name+"-%")
			if all := chromium.Call[int](browser, `root => performance.getEntriesByType('resource').filter(({ name }) => name.includes(root)).length`, protocol.Root); all < len(first)+5 {
				b.Fatalf("the page %s made only %d calls, so it was not live", name, all)
			}
		}
		browser.Open("about:blank")
		b.ReportMetric(percent(), "closed-%")
	})
}

// timeInTurn gives the median seconds that each gateway takes for all of its calls, one after another.
func timeInTurn(sites [2]filled, calls [2][]string) (few, many float64) {
	const rounds = 200
	var seconds [2][]float64
	for range rounds {
		for i, site := range sites {
			began := time.Now()
			for _, call := range calls[i] {
				site.admin.want(http.StatusOK, "GET "+call, nil)
			}
			seconds[i] = append(seconds[i], time.Since(began).Seconds())
		}
	}
	return slices.Sorted(slices.Values(seconds[0]))[rounds/2], slices.Sorted(slices.Values(seconds[1]))[rounds/2]
}
