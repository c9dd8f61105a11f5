package translators_test

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"gridgate/federation/job"
	"gridgate/translators"
)

func everyWish() job.Wishes {
	return job.Wishes{
		Requirements: `os == "LINUX" && price < 3`, Rank: "-cost * $(x)", Policy: "cost", Priority: -7, Within: 5400, Budget: new(job.Money(12_500_000)),
		Estimate: 600, Terms: map[string]float64{"mesh": 400, "steps": 0.5}, Ticket: "a.b-c", Checkpoints: []string{"state", "a b/"}, After: []job.ID{"a-1", "b-2"},
		Reservation: "c-3", Together: job.Together{Name: "run7", Part: 2, Parts: 3},
	}
}

func readOne(t *testing.T, text string) job.Spec {
	t.Helper()
	read, err := translators.Read([]byte(text), translators.RSLOptions{})
	if err != nil {
		t.Fatalf("%v in:\n%s", err, text)
	}
	return read.Specs[0]
}

func wantRefusal(t *testing.T, text, words string) {
	t.Helper()
	if _, err := translators.Read([]byte(text), translators.RSLOptions{}); err == nil || !strings.Contains(err.Error(), words) {
		t.Errorf("got %v, want a refusal with %q, for:\n%s", err, words, text)
	}
}

func TestWishesSurviveEachLanguageOrAreWarnedOf(t *testing.T) {
	if wishes := everyWish(); len(wishes.Texts()) != len(job.WishNames()) {
		t.Fatal("the test lacks a wish")
	}
	for _, language := range translators.Languages() {
		text, warnings, err := translators.Write(language, []job.Spec{{Executable: "/bin/true", Wishes: everyWish()}})
		if err != nil {
			t.Fatal(err)
		}
		got := readOne(t, string(text)).Wishes
		if diff := cmp.Diff(everyWish(), got); diff != "" && language != translators.GridWay {
			t.Errorf("%s: %s", language, diff)
		}
		if language != translators.JSON && !strings.Contains(strings.ToLower(strings.Join(warnings, "\n")), "budget") {
			t.Errorf("%s does not warn of the budget: %q", language, warnings)
		}
	}
}

func TestARCsPriorityIsOursPlusFifty(t *testing.T) {
	for text, want := range map[string]int{`(priority=50)`: 0, `(priority=100)`: 50, `(priority=1)`: -49, `(environment=("GRIDGATE_WISH_PRIORITY" "-80"))`: -80} {
		if got := readOne(t, `&(executable=/bin/true)(jobname=x)`+text); got.Wishes.Priority != want || got.Environment != nil {
			t.Errorf("%s gives %d and %v, want %d", text, got.Wishes.Priority, got.Environment, want)
		}
	}
	for language, want := range map[translators.Language]int{translators.ADL: 90, translators.XRSL: 50} {
		text, warnings, _ := translators.Write(language, []job.Spec{{Executable: "/bin/true", Wishes: job.Wishes{Priority: 90}}})
		if got := readOne(t, string(text)).Wishes.Priority; got != want || len(warnings) == 0 {
			t.Errorf("%s gives %d, want %d, and warns %q", language, got, want, warnings)
		}
	}
}

func TestABadWishIsRefusedByName(t *testing.T) {
	inJSDL := func(wishes string) string {
		return `<JobDefinition xmlns="http://schemas.ggf.org/jsdl/2005/11/jsdl" xmlns:gg="urn:gridgate:1"><JobDescription>
			<Application><ApplicationName>a</ApplicationName></Application>` + wishes + `</JobDescription></JobDefinition>`
	}
	for text, words := range map[string]string{
		inJSDL(`<gg:Deadline>60</gg:Deadline>`):                                                                 `Deadline is wrong: "60" is neither`,
		inJSDL(`<gg:Rank>1</gg:Rank><gg:Rank>2</gg:Rank>`):                                                      "given twice",
		inJSDL(`<gg:Budgit>1</gg:Budgit>`):                                                                      "Budgit in JobDescription is not supported",
		inJSDL(`<gg:Priority>101</gg:Priority>`):                                                                "from -100 to 100",
		`&(executable=a)(budget=lots)`:                                                                          "budget is wrong",
		`&(executable=a)(jobname=a)(priority=101)`:                                                              "from 1 to 100",
		`&(executable=a)(jobname=a)(environment=(GRIDGATE_WISH_POLCY cost))`:                                    `"polcy" is none of`,
		`<job><extensions><Terms xmlns="urn:gridgate:1">a</Terms></extensions><executable>a</executable></job>`: "not a name and a number",
	} {
		wantRefusal(t, text, words)
	}
}
