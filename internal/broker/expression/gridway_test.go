package expression

import (
	"strings"
	"testing"

	"gridgate/internal/testenv"
)

var host = &Facts{GridWay: Host{Numbers: map[string]int64{"N": 10}, Fits: func(variable, pattern string) int {
	if variable != "ARCH" {
		return Unknown
	}
	return TruthOf(pattern == "x86_64")
}}}

func TestGridWayRequirements(t *testing.T) {
	for text, want := range map[string]bool{
		``: true, `N = 10;`: true, `N != 10`: false, `N < 10`: false, `N > -1`: true, `ARCH = "x86_64"`: true, `ARCH != "x86_64"`: false,
		`MODE="ws"`: true, `!MODE="ws"`: true, `CPU_MHZ > 1`: true, `MODE="ws" & N > 10`: false, `MODE="a\|b" | N > 9`: true,
		`N = 10 | N = 1 & N = 2`: false, `N = 10 | (N = 1 & N = 2)`: true, `!N = 1 & N = 2`: false, `!N != 10`: true,
	} {
		if got := Unmet(testenv.Must(Require(testenv.Must(FromRequirements(text)))).Lasting, host) == nil; got != want {
			t.Errorf("%s is %t", text, got)
		}
	}
}

func TestGridWayRank(t *testing.T) {
	for text, want := range map[string]float64{`N`: 10, `1 + N * 2 - 3;`: 18, `-(N - 3) / 2`: -3, `CPU_MHZ + 1`: 1, `N / CPU_MHZ`: 0, `1 - -N`: 11} {
		if got := testenv.Must(Ranking(testenv.Must(FromRank(text)))).Rank(host); got != want {
			t.Errorf("%s = %v, want %v", text, got, want)
		}
	}
}

func TestGridWayErrorsNameThePlace(t *testing.T) {
	for text, words := range map[string]string{
		`N >= 1`: `has "=" where a whole number`, `N`: "ends where =", `(N = 1`: "ends where )", `N = 1 N`: `has "N" where an operator`,
		`N = "a`: "a whole number", `& N`: "a variable", strings.Repeat("(", 5000): "longer than",
	} {
		_, err := FromRequirements(text)
		testenv.WantError(t, err, words)
	}
	_, err := FromRank("N +")
	testenv.WantError(t, err, "ends where a whole number")
}
