package expression

import (
	"strings"
	"testing"

	"gridgate/internal/testenv"
)

var facts = &Facts{
	OS: "LINUX", Slots: 8, Free: 2, Price: 0.5, Applications: []string{"blast"}, Job: Job{Slots: 4, Terms: map[string]float64{"mesh": 40}},
	Labels: Labels(map[string]string{"ssd": "true", "mhz": "2400", "region": "eu"}),
}

func TestTheUnmetPartIsNamed(t *testing.T) {
	for text, want := range map[string]string{
		`os == "LINUX" && "blast" in applications and labels.ssd && labels.mhz > 2000`:            "",
		`(slots > 100 || price < 1) && !(job.terms.mesh > 40 || labels.region matches "^us")`:     "",
		`(slots - 2) * 2 == 12 && slots - (4 - 2) == 6 && labels.none != "x" && 0.000001 < price`: "",
		`slots >= job.slots && labels.region == "us"`:                                             `labels.region == "us"`,
		`labels.none > 1`: `labels.none > 1`,
		`labels.region`:   `labels.region`,
		`applications` + ` == applications && labels.none`: `labels.none`,
	} {
		var got string
		if unmet := Unmet(testenv.Must(Require(text)).Lasting, facts); unmet != nil {
			got = unmet.Text
		}
		testenv.WantEqual(t, got, want)
	}
	mixed := testenv.Must(Require(`free > 4 && os == "LINUX"`))
	testenv.WantEqual(t, []string{mixed.Changing[0].Text, mixed.Lasting[0].Text}, []string{"free > 4", `os == "LINUX"`})
}

func TestRanks(t *testing.T) {
	for text, want := range map[string]float64{`free - price`: 1.5, `labels.ssd`: 1, `labels.none * 2`: 0, `1 / (free - 2)`: 0, `max(slots, 10)`: 10} {
		testenv.WantEqual(t, testenv.Must(Ranking(text)).Rank(facts), want)
	}
	_, err := Ranking("os")
	testenv.WantError(t, err, "must be a number")
}

func TestBadExpressionsAreRefusedWithTheirPosition(t *testing.T) {
	for text, words := range map[string]string{
		`slots > 1 && colour == "red"`: "column 14: unknown name colour", "slots > 1 &&\n  (free": "line 2", `os = "LINUX"`: "column 4", `os > 1`: "column 4",
		`slots + 1`: "true or false", `5 in 1..1000000000`: "column 7: ranges", `all(applications, # == "a")`: "loops", `let a = os + os; a == a`: "let",
		`repeat(os, 1000000000) == ""`: "column 1", strings.Repeat("(", 20000): "longer than", strings.Repeat("1+", 3000) + "1 > 0": "nodes",
		`os matches job.name`: "in quotes", `lower(os + os) matches "a"`: "one variable", `os matches "(a?){1000}(b?){1000}"`: "too large", `os matches "("`: "missing closing",
	} {
		_, err := Require(text)
		testenv.WantError(t, err, words)
	}
}

func TestFormulas(t *testing.T) {
	formula := testenv.Must(Formula("ceil(mesh ** 2 / 100)"))
	testenv.WantEqual(t, testenv.Must(formula.Of(map[string]float64{"mesh": 25})), 7.0)
	_, err := formula.Of(nil)
	testenv.WantError(t, err, "needs the term mesh")
	_, err = testenv.Must(Formula("1 - mesh")).Of(map[string]float64{"mesh": 25})
	testenv.WantError(t, err, "cannot size")
}
