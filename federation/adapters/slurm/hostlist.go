package slurm

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

var listItem = regexp.MustCompile(`(?:\[[^\]]*\]|[^,\[])+`)

// mostNames is beyond any cluster, and bounds what a garbled range costs.
const mostNames = 1 << 17

// expand spells out a list such as "n[01-03,07],rack[1-2]gpu[1-4]".
func expand(list string) (names []string) {
	if list == "(null)" {
		return nil
	}
	for _, item := range listItem.FindAllString(list, -1) {
		names = appendNames(names, "", item)
	}
	return names
}

func appendNames(names []string, start, rest string) []string {
	head, rest, hasRanges := strings.Cut(rest, "[")
	if !hasRanges {
		return append(names, start+head)
	}
	ranges, tail, _ := strings.Cut(rest, "]")
	for numbers := range strings.SplitSeq(ranges, ",") {
		low, high, _ := strings.Cut(numbers, "-")
		first, _ := strconv.Atoi(low)
		last, _ := strconv.Atoi(high) // zero for a single number
		for n := first; n <= max(first, last) && len(names) < mostNames; n++ {
			names = appendNames(names, fmt.Sprintf("%s%s%0*d", start, head, len(low), n), tail)
		}
	}
	return names
}
