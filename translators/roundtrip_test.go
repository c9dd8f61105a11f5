package translators_test

import (
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"pgregory.net/rapid"

	"gridgate/federation/job"
	"gridgate/internal/testenv"
	"gridgate/translators"
)

// anySpec draws valid jobs, whose texts are made of awkward pieces and the given ones.
func anySpec(more ...string) *rapid.Generator[job.Spec] {
	pieces := append([]string{"a", "/", " ", "\n", "\r", "%41", "<&>", `"'\`, "${HOME}", "é", "\x01", job.HomeDir, job.SessionDir}, more...)
	text := rapid.Map(rapid.SliceOfN(rapid.SampledFrom(pieces), 0, 3), func(parts []string) string { return strings.Join(parts, "") })
	name := text.Filter(func(s string) bool { return s != "" })
	transfers := func(input bool) *rapid.Generator[[]job.Transfer] {
		return rapid.SliceOfN(rapid.Custom(func(t *rapid.T) job.Transfer {
			return job.Transfer{
				Path: name.Draw(t, "path"), URL: text.Draw(t, "url"), GASS: rapid.Bool().Draw(t, "gass"),
				Creation:   rapid.SampledFrom([]job.Creation{job.Overwrite, job.Append, job.DontOverwrite}).Draw(t, "creation"),
				Executable: input && rapid.Bool().Draw(t, "executable"), Live: !input && rapid.Bool().Draw(t, "live"),
			}
		}), 0, 2)
	}
	return rapid.Custom(func(t *rapid.T) job.Spec {
		word := func() string { return text.Draw(t, "text") }
		upTo := func(most int) int { return rapid.IntRange(0, most).Draw(t, "number") }
		yes := func() bool { return rapid.Bool().Draw(t, "flag") }
		slots := 1 + upTo(15)
		spec := job.Spec{
			Name: word(), Project: word(), Application: word(), ApplicationVersion: word(), Executable: name.Draw(t, "executable"),
			Arguments: rapid.SliceOfN(text, 0, 3).Draw(t, "arguments"), Environment: map[string]string{"A B": word(), "C": word()},
			Directory: word(), Scratch: word(), Stdin: word(), Stdout: word(), Stderr: word(),
			StartInHome: yes(), AppendOutput: yes(), Exclusive: yes(), NotRerunnable: yes(),
			Launch: []job.Launch{job.LaunchSingle, job.LaunchMultiple, job.LaunchMPI}[upTo(2)],
			Slots:  slots, Processes: upTo(slots), Hosts: upTo(slots), SlotsPerHost: upTo(20),
			WallTime: job.Seconds(upTo(99)), CPUTime: job.Seconds(upTo(99)), MemoryBytes: int64(upTo(1 << 30)), DiskBytes: int64(upTo(1 << 30)),
			Limits: map[job.Limit]uint64{job.LimitOpenFiles: rapid.Uint64().Draw(t, "limit")},
			OS:     word(), Architecture: word(), Account: word(), Group: word(), Queues: rapid.SliceOfN(name, 0, 2).Draw(t, "queues"),
			StageIn: transfers(true).Draw(t, "in"), StageOut: transfers(false).Draw(t, "out"), CleanUp: rapid.SliceOfN(name, 0, 2).Draw(t, "clean"),
		}
		if spec.Hosts*spec.SlotsPerHost < slots { // the hosts could not hold the job
			spec.Hosts = 0
		}
		return spec
	})
}

func TestAJobSurvivesTheRoundTrip(t *testing.T) {
	if seed := flag.Lookup("rapid.seed"); seed.Value.String() == "0" {
		if err := seed.Value.Set("1"); err != nil {
			t.Fatal(err)
		}
	}
	for language, specs := range map[translators.Language]*rapid.Generator[job.Spec]{
		translators.JSDL: anySpec("\xff"), translators.JSON: anySpec(),
	} {
		t.Run(string(language), rapid.MakeCheck(func(t *rapid.T) {
			want := []job.Spec{specs.Draw(t, "spec")}
			text, _, err := translators.Write(language, want)
			if err != nil {
				t.Fatal(err)
			}
			got, err := translators.Read(text, translators.RSLOptions{})
			if diff := cmp.Diff(want, got.Specs, cmpopts.EquateEmpty()); err != nil || diff != "" || got.Language != language {
				t.Fatalf("%v\n%s\n%s", err, diff, text)
			}
		}))
	}
}

func TestWrittenJSDLIsValidAndWarnsOfExtensions(t *testing.T) {
	spec := job.Spec{
		Name: "n", Project: "p", Executable: "run", Arguments: []string{job.HomeDir + "/x"}, Environment: map[string]string{"A": "b"},
		Directory: "d", Stdin: "i", Stdout: job.SessionDir + "/o", Stderr: "e", Slots: 4, Hosts: 2, SlotsPerHost: 2, Exclusive: true,
		WallTime: 5, CPUTime: 6, MemoryBytes: 7, DiskBytes: 8, OS: "LINUX", Architecture: "x86_64", Queues: []string{"q"},
		Account: "a", Group: "g", NotRerunnable: true, CleanUp: []string{"c"}, StageOut: []job.Transfer{{Path: "o"}},
		StageIn: []job.Transfer{{Path: "run", URL: "ftp://h/run", Executable: true, Login: &job.Login{User: "u", Password: "w"}}},
	}
	for _, spec.Launch = range []job.Launch{job.LaunchSingle, job.LaunchMPI} {
		text, warnings, err := translators.Write(translators.JSDL, []job.Spec{spec})
		if err != nil || len(warnings) != 1 || !strings.Contains(warnings[0], "gg:NotRerunnable") {
			t.Fatalf("got %q, %v", warnings, err)
		}
		file := filepath.Join(t.TempDir(), "job.jsdl")
		if err := os.WriteFile(file, text, 0o600); err != nil {
			t.Fatal(err)
		}
		xmllint := exec.Command(testenv.Program(t, "xmllint", "libxml2-utils"), "--nonet", "--noout",
			"--schema", testenv.Shared(t, "data/schemas/ogf/all.xsd"), file)
		if out, err := xmllint.CombinedOutput(); err != nil {
			t.Errorf("%s\n%s", out, text)
		}
	}
}

func TestJSONTakesWholeNumbersWithAPoint(t *testing.T) {
	got, err := translators.Read([]byte(`{"executable": "\"1.0", "slots": 20.00}`), translators.RSLOptions{})
	if diff := cmp.Diff([]job.Spec{{Executable: `"1.0`, Slots: 20}}, got.Specs); err != nil || diff != "" {
		t.Errorf("%v\n%s", err, diff)
	}
}

func TestReadTellsTheLanguagesApart(t *testing.T) {
	for text, want := range map[string]translators.Language{
		"\ufeff\n" + string(jsdlText(posixJob(""))): translators.JSDL,
		"(* note *) &(executable=p)":                translators.RSL,
		"\ufeff {\"executable\": \"p\"}":            translators.JSON,
	} {
		if got, err := translators.Read([]byte(text), translators.RSLOptions{}); err != nil || got.Language != want || got.Specs[0].Executable != "p" {
			t.Errorf("%q: got %+v, %v", text, got, err)
		}
	}
	for text, want := range map[string]string{
		" ":                                    "empty",
		"executable = p":                       "not JSDL",
		"[]":                                   "no job",
		"{\n\"executable\": }":                 "line 2",
		`{"executable": "p", "slots": 2.05}`:   "2.05",
		`{"executabel": "p"}`:                  "executabel",
		`{"executable": "p", "slots": "2"}`:    `"slots" cannot be a JSON string`,
		`{"executable": "p", "slots": -1}`:     "slots is -1",
		`{"executable":"p","limits":{"x": 1}}`: `no limit "x"`,
	} {
		if _, err := translators.Read([]byte(text), translators.RSLOptions{}); !job.HasCode(err, job.Invalid) || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}
