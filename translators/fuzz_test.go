package translators_test

import (
	"errors"
	"os"
	"testing"

	"gridgate/federation/job"
	"gridgate/internal/testenv"
	"gridgate/translators"
)

const fuzzedJob = `{"name": "n", "project": "p", "executable": "bin/run", "arguments": ["-n", "a b", "${TASK_ID}"], "environment": {"A": "${PARAM}"},
 "runtimes": [{"name": "ENV/X"}], "directory": "work", "stdin": "in", "stdout": "out", "stderr": "err", "slots": 4, "hosts": 2,
 "wall_time_s": 600, "cpu_time_s": 120, "memory_bytes": 1048576, "disk_bytes": 2097152, "queues": ["east"], "not_rerunnable": true,
 "stage_in": [{"path": "in", "url": "gsiftp://store.example.org/in"}], "stage_out": [{"path": "out", "url": "https://store.example.org/out"}],
 "clean_up": ["in"], "wishes": {"requirements": "slots > 1", "priority": 3, "within_s": 60, "budget": 1.5}}`

func FuzzJSDL(f *testing.F) {
	sweep := testenv.Must(translators.ReadArray([]byte(fuzzedJob), translators.RSLOptions{}, translators.Array{Tasks: 3, Start: 5, Step: 2}))
	text, _, err := translators.Write(translators.JSDL, sweep.Specs)
	testenv.Check(f, err)
	f.Add(text)
	fuzzLanguages(f, translators.JSDL)
}

func FuzzADLAndJDD(f *testing.F) { fuzzLanguages(f, translators.ADL, translators.JDD) }

func FuzzRSLAndXRSL(f *testing.F) {
	f.Add([]byte(`+(&(rsl_substitution=(D $(HOME)/x))(executable=$(D)/a)(count=2)(jobtype=mpi)(scratch_dir=s))(&(executable=b)(max_wall_time=5))`))
	f.Add([]byte(`&(executable=a)(inputFiles=("a" ""))(wallTime="1 hour, 30 minutes")(runTimeEnvironment>=X-1.0)(|(queue=a)(queue=b))`))
	fuzzLanguages(f, translators.RSL, translators.XRSL)
}

func FuzzGridWayAndJSON(f *testing.F) {
	f.Add(testenv.Must(os.ReadFile("testdata/sum.jt")))
	fuzzLanguages(f, translators.GridWay, translators.JSON)
}

// fuzzLanguages holds that a file is refused with a reason, or gives valid jobs that its own language can say again.
func fuzzLanguages(f *testing.F, languages ...translators.Language) {
	options := translators.RSLOptions{MaxBytes: 1 << 20, MaxJobs: 100}
	sample := testenv.Must(translators.Read([]byte(fuzzedJob), options))
	for _, language := range languages {
		text, _, err := translators.Write(language, sample.Specs)
		testenv.Check(f, err)
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		_, _ = translators.ReadARC(data, options) // a site reads xRSL by other rules than a client
		d, err := translators.Read(data, options)
		if err != nil {
			if refusal, ok := errors.AsType[*job.Error](err); !ok || refusal.Code == job.Internal || refusal.Message == "" {
				t.Fatalf("the refusal gives no reason: %#v", err)
			}
			return
		}
		for _, spec := range d.Specs {
			testenv.Check(t, spec.Validate())
			if spec.Sweep == nil {
				wantSaidAgain(t, d.Language, spec)
			} else if last := spec.Member(spec.Sweep.Size() - 1); last.Sweep != nil {
				t.Fatal("a sweep's member is a sweep")
			}
		}
	})
}

func wantSaidAgain(t *testing.T, language translators.Language, spec job.Spec) {
	text, warnings, err := translators.Write(language, []job.Spec{spec})
	if testenv.Check(t, err); len(warnings) > 0 {
		return
	}
	if again, err := translators.Read(text, translators.RSLOptions{Extended: language == translators.XRSL}); err != nil || len(again.Specs) != 1 {
		t.Fatalf("what was written with no warning cannot be read: %v\n%s", err, text)
	}
}
