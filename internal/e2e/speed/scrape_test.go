package speed_test

import (
	"fmt"
	"io"
	"net/http"
	"testing"

	"gridgate/internal/testenv"
)

func BenchmarkScrape(b *testing.B) {
	most := scaled(*heldJobs) / 10
	scraped, full, few := newRow(b, "scrape", most, "held"), newHeldSite(b, most), newHeldSite(b, most/1000)
	milliseconds := func(s heldSite) float64 {
		return 1000 / rate(b, 500, 1, func(int) error {
			reply, err := http.DefaultClient.Do(testenv.Must(http.NewRequestWithContext(b.Context(), http.MethodGet, s.Ops+"/metrics", nil)))
			if err != nil {
				return err
			}
			defer reply.Body.Close()
			if _, err = io.Copy(io.Discard, reply.Body); reply.StatusCode != http.StatusOK {
				return fmt.Errorf("the scrape was answered with %s", reply.Status)
			}
			return err
		})
	}
	full.start()
	few.start()
	for range *rounds {
		scraped.add(milliseconds(full), milliseconds(few))
	}
}
