package guard

import (
	"math"
	"strings"
	"testing"
)

func FuzzReport(f *testing.F) {
	f.Add("noise\nBEGIN\n# a note\nload = 12.5\nidle = true\nEND\n")
	f.Fuzz(func(t *testing.T, report string) {
		variables, _ := parse(strings.NewReader(report))
		for name, value := range variables {
			if name == "" || math.IsNaN(value) || math.IsInf(value, 0) {
				t.Fatalf("%q = %v", name, value)
			}
		}
	})
}
