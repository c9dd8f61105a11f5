package federation

import (
	"slices"
	"strings"

	"gridgate/federation/job"
)

// transferWidth is how many of one job's transfers are under way at once, where their order cannot matter.
const transferWidth = 4

// widthOf is 1 if a transfer could meet another's result: where two write to one place, or one below the
// other, or where a local one may read what another has written. written gives the end that a transfer writes.
func widthOf(transfers []job.Transfer, written func(job.Transfer) string) int {
	var places []string
	for _, t := range transfers {
		if !hasURL(t) {
			continue
		}
		if scheme, _, found := strings.Cut(t.URL, "://"); !found || strings.EqualFold(scheme, "file") {
			return 1
		}
		places = append(places, strings.TrimSuffix(written(t), "/")+"/")
	}
	slices.Sort(places)
	for i := 1; i < len(places); i++ {
		if strings.HasPrefix(places[i], places[i-1]) {
			return 1
		}
	}
	return transferWidth
}
