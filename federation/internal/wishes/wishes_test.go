package wishes

import (
	"strings"
	"testing"

	"gridgate/internal/testenv"
)

var host = Host{Numbers: map[string]int64{"N": 10}, Matches: func(variable, pattern string) Truth {
	if variable != "ARCH" {
		return Unknown
	}
	return TruthOf(pattern == "x86_64")
}}

func TestRequirements(t *testing.T) {
	for text, want := range map[string]Truth{
		``: True, `N = 10;`: True, `N != 10`: False, `N < 10`: False, `N > -1`: True, `ARCH = "x86_64"`: True, `ARCH != "x86_64"`: False,
		`MODE="ws"`: Unknown, `!MODE="ws"`: Unknown, `CPU_MHZ > 1`: Unknown, `MODE="ws" & N > 10`: False, `MODE="a|b" | N > 9`: True,
		`N = 10 | N = 1 & N = 2`: False, `N = 10 | (N = 1 & N = 2)`: True, `!N = 1 & N = 2`: False,
	} {
		if got, err := host.Meets(text); got != want || err != nil {
			t.Errorf("%s = %d, %v, want %d", text, got, err, want)
		}
	}
}

func TestRank(t *testing.T) {
	for text, want := range map[string]int64{``: 0, `N`: 10, `1 + N * 2 - 3;`: 18, `-(N - 4) / 2`: -3, `CPU_MHZ + 1`: 1, `N / CPU_MHZ`: 0} {
		if got, err := host.Rank(text); got != want || err != nil {
			t.Errorf("%s = %d, %v, want %d", text, got, err, want)
		}
	}
}

func TestErrorsNameThePlace(t *testing.T) {
	for text, words := range map[string]string{
		`N >= 1`: `has "=" where a whole number`, `N`: "ends where =", `(N = 1`: "ends where )", `N = 1 N`: `has "N" where an operator`,
		`N = "a`: "a whole number", `& N`: "a variable", strings.Repeat("(", 5000): "longer than",
	} {
		_, err := host.Meets(text)
		testenv.WantError(t, err, words)
	}
	_, err := host.Rank("N +")
	testenv.WantError(t, err, "ends where a whole number")
}
