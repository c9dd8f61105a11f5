package slurm

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

var listItem = regexp.MustCompile(`(?:\[[^\]]*\]|[^,\[])+`)

// expand spells out a list such as "n[01-03,07],rack[1-2]gpu[1-4]".
func expand(list string) (names []string) {
	if list == "(null)" {
		return nil
	}
	for _, item := range listItem.FindAllString(list, -1) {
		head, rest, hasRanges := strings.Cut(item, "[")
		if !hasRanges {
			names = append(names, item)
			continue
		}
		ranges, tail, _ := strings.Cut(rest, "]")
		for numbers := range strings.SplitSeq(ranges, ",") {
			low, high, _ := strings.Cut(numbers, "-")
			first, _ := strconv.Atoi(low)
			last, _ := strconv.Atoi(high) // zero for a single number
			for n := first; n <= max(first, last); n++ {
				names = append(names, expand(fmt.Sprintf("%s%0*d%s", head, len(low), n, tail))...)
			}
		}
	}
	return names
}
