package translators_test

import (
	"os"
	"path/filepath"
	"testing"

	"gridgate/federation/job"
	"gridgate/internal/testenv"
	"gridgate/translators"
)

func TestJDDIsReadInAnyOrderAndWrittenBack(t *testing.T) {
	got := testenv.Must(translators.Read([]byte(`<job>
  <count>4</count> <maxMemory>100</maxMemory> <maxWallTime>2</maxWallTime> <queue>short</queue>
  <argument> a </argument> <argument/> <argument>${SHELLS}</argument>
  <executable> run.sh </executable> <directory>${GLOBUS_USER_HOME}/work</directory> <stdin>/dev/null</stdin> <stdout>out</stdout>
  <environment><value>/a</value><name>LD_LIBRARY_PATH</name></environment> <libraryPath>/b</libraryPath>
  <fileStageIn><maxAttempts>3</maxAttempts>
    <transfer><sourceUrl>gsiftp://far/run.sh</sourceUrl><destinationUrl>file:///${GLOBUS_USER_HOME}/work/run.sh</destinationUrl></transfer>
  </fileStageIn>
  <fileStageOut><transfer><sourceUrl>file:///tmp/d/</sourceUrl><destinationUrl>gsiftp://far/d/</destinationUrl></transfer></fileStageOut>
  <extensions><gw>
INPUT_FILES=a, b
REQUIREMENTS=ARCH="x86_64"
</gw></extensions>
</job>`), translators.RSLOptions{})).Specs
	want := []job.Spec{{
		Executable: "run.sh", Arguments: []string{" a ", "", "${SHELLS}"}, Directory: job.HomeDir + "/work", Stdout: "out", AppendOutput: true,
		Environment: map[string]string{"LD_LIBRARY_PATH": "/b:/a"}, Queues: []string{"short"},
		Slots: 4, Launch: job.LaunchMultiple, MemoryBytes: 400 << 20, WallTime: 120,
		StageIn:  []job.Transfer{{Path: job.HomeDir + "/work/run.sh", URL: "gsiftp://far/run.sh", Executable: true}},
		StageOut: []job.Transfer{{Path: "/tmp/d/", URL: "gsiftp://far/d/"}},
		GridWay:  &job.GridWay{Requirements: `ARCH="x86_64"`, InputFiles: []string{"a", "b"}},
	}}
	testenv.WantEqual(t, got, want)
	text, warnings, err := translators.Write(translators.JDD, got)
	if err != nil || len(warnings) > 0 {
		t.Fatal(warnings, err)
	}
	testenv.WantEqual(t, testenv.Must(translators.Read(text, translators.RSLOptions{})).Specs, want)
}

func TestJDDRefusalsNameTheElement(t *testing.T) {
	for children, words := range map[string]string{
		"<count>0</count>":                     `count is "0"`,
		"<maxTime>1.5</maxTime>":               `maxTime is "1.5"`,
		"<executable>again</executable>":       "executable is given twice",
		"<jobtype>single</jobtype>":            "jobtype must be spelt jobType",
		"<jobType>condor</jobType>":            `jobType is "condor"`,
		"<environment>A=b</environment>":       "environment needs a name and a value",
		"<extensions><nodes/></extensions>":    "extensions holds nodes",
		"<holdState>CleanUp</holdState>":       "holdState means something only",
		"<stdout>${GLOBUS_USER_NAME}</stdout>": "has a value only at a WS-GRAM service",
		"<fileCleanUp><deletion><file>gsiftp://far/x</file></deletion></fileCleanUp>": "fileCleanUp has gsiftp://far/x",
	} {
		_, err := translators.Read([]byte("<job><executable>x</executable>"+children+"</job>"), translators.RSLOptions{})
		testenv.WantError(t, err, words)
	}
}

func TestTheToolkitsOwnDescriptions(t *testing.T) {
	refused := map[string]string{"gt40-extensions.xml": "myData", "gt42-holdstate.xml": "holdState"}
	for _, file := range testenv.Must(filepath.Glob(filepath.Join(testenv.Shared(t, "data/wsgram"), "gt4*.xml"))) {
		description, err := translators.Read(testenv.Must(os.ReadFile(file)), translators.RSLOptions{})
		if testenv.WantError(t, err, refused[filepath.Base(file)]); err == nil && description.Specs[0].Executable == "" {
			t.Errorf("%s has lost its executable", file)
		}
	}
}
