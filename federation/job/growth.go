package job

import (
	"maps"
	"slices"
)

// maxMemberBytes stops a short description from becoming a huge job, with many words that each stand for a long value.
const maxMemberBytes = 4 << 20

// byteCount is a writer that keeps nothing.
type byteCount int64

func (n *byteCount) Write(p []byte) (int, error) {
	*n += byteCount(len(p))
	return len(p), nil
}

func (n *byteCount) WriteString(text string) (int, error) {
	*n += byteCount(len(text))
	return len(text), nil
}

// longestMember bounds the bytes of any member's texts, without making them.
func (s *Spec) longestMember() int64 {
	const longestNumber = "-0.000000000000000001"
	longest := map[string]string{}
	maps.Copy(longest, s.Sweep.Defaults)
	byLength := func(a, b string) int { return len(a) - len(b) }
	for loops := slices.Clone(s.Sweep.Loops); len(loops) > 0; loops = append(loops[1:], loops[0].Within...) {
		for _, series := range loops[0].Series {
			value := slices.MaxFunc(append([]string{longestNumber}, series.Values...), byLength)
			for _, word := range series.Words {
				longest[word] = slices.MaxFunc([]string{longest[word], value}, byLength)
			}
		}
	}
	var total byteCount
	replacer := replacerOf(longest)
	measure := func(text string) string {
		_, _ = replacer.WriteString(&total, text) // counting cannot fail
		return text
	}
	s.replaced(measure)
	measure(s.Name)
	return int64(total)
}
