package translators_test

import (
	"testing"

	"gridgate/federation/job"
	"gridgate/internal/testenv"
	"gridgate/translators"
)

func TestXRSLAndADLSayTheSame(t *testing.T) {
	got := testenv.Must(translators.Read([]byte(`(* a comment *) &(JobName='it''s')(executable=run.sh)(arguments="a b" "" "$HOME\n")
(stdout=out)(join=yes)(environment=("A" "b c"))(count=4)(countpernode=2)(memory=100)(disk=2)(walltime="1 hour, 30 minutes")(cputime=2)
(queue=short)(runtimeenvironment>="APPS/X-1.2" "option")(runtimeenvironment="ENV/Y-3")(executables=tool)
(inputfiles=("run.sh" "")("tool" "https://far;cache=no/tool:checksumtype=ADLER32:checksumvalue=AB12"))
(outputfiles=("kept/" "")("sent" "gsiftp://far/sent")("@more" "")("./@one" ""))`), translators.RSLOptions{}))
	want := []job.Spec{{
		Name: "it's", Executable: "run.sh", Arguments: []string{"a b", "", `$HOME\n`}, Stdout: "out", Stderr: "out", Environment: map[string]string{"A": "b c"},
		Slots: 4, SlotsPerHost: 2, MemoryBytes: 400 << 20, DiskBytes: 2 << 20, WallTime: 5400, CPUTime: 120, Queues: []string{"short"},
		Runtimes: []job.Runtime{{Name: "APPS/X-1.2", AtLeast: true, Options: []string{"option"}}, {Name: "ENV/Y-3"}},
		StageIn: []job.Transfer{
			{Path: "run.sh", Executable: true},
			{Path: "tool", URL: "https://far/tool", Executable: true, Uncached: true, Checksum: "adler32:ab12"},
		},
		StageOut: []job.Transfer{
			{Path: "kept/"}, {Path: "sent", URL: "gsiftp://far/sent", IfSuccessful: true}, {Path: "more", List: true, IfSuccessful: true}, {Path: "./@one"},
		},
	}}
	testenv.WantEqual(t, got.Language, translators.XRSL)
	testenv.WantEqual(t, got.Specs, want)
	for _, language := range []translators.Language{translators.XRSL, translators.ADL, translators.JSDL} {
		text, warnings, err := translators.Write(language, want)
		if err != nil || (len(warnings) > 0 && language != translators.JSDL) { // JSDL needs our extensions
			t.Fatal(language, warnings, err)
		}
		again := testenv.Must(translators.Read(text, translators.RSLOptions{}))
		testenv.WantEqual(t, again.Language, language)
		testenv.WantEqual(t, again.Specs, want)
	}
}

func TestBareTimesAreSecondsAtAServer(t *testing.T) {
	requests := testenv.Must(translators.ReadARC([]byte(`&(executable=a)(walltime=5)(inputfiles=(a "/home/me/a"))`), translators.RSLOptions{}))
	testenv.WantEqual(t, requests[0].Spec, job.Spec{Executable: "a", WallTime: 5, StageIn: []job.Transfer{{Path: "a", Executable: true}}})
}

func TestARCRefusalsNameTheCause(t *testing.T) {
	adl := func(resources string) string {
		return `<ActivityDescription xmlns="http://www.eu-emi.eu/es/2010/12/adl"><Application><Executable><Path>a</Path></Executable></Application>
			<Resources>` + resources + `</Resources></ActivityDescription>`
	}
	const start = "&(jobname=x)(executable=a)"
	for text, words := range map[string]string{
		start + `(walltime="soon")`:                            `walltime (line 1) is "soon"`,
		start + `(memory="2 GB")`:                              "a number of megabytes",
		start + `(count=1.5)`:                                  "a whole number",
		start + `(count>=2)`:                                   "does not take the operator",
		start + `(executable=b)`:                               "given twice",
		start + `(|(queue=a)(queue=b))`:                        "offers a choice",
		start + `(starttime="2030-01-01")`:                     "starttime",
		start + `(environment="A")`:                            `("NAME" "value")`,
		`&(jobname=x)`:                                         "no executable",
		adl(`<WallTime>soon</WallTime>`):                       "WallTime",
		adl(`<NetworkInfo>myrinet</NetworkInfo>`):              "NetworkInfo",
		adl(`<QueueName>a</QueueName><QueueName/>`):            "given twice",
		adl(`<NodeAccess>inbound</NodeAccess>`):                "NodeAccess",
		adl(`<DiskSpaceRequirement>-1</DiskSpaceRequirement>`): "DiskSpaceRequirement",
	} {
		_, err := translators.Read([]byte(text), translators.RSLOptions{})
		testenv.WantError(t, err, words)
	}
}
