package translators_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"gridgate/federation/job"
	"gridgate/jsdl"
	"gridgate/translators"
)

// jsdlText wraps the children of a JobDescription. The reader takes POSIX elements in JSDL's own namespace.
func jsdlText(description string) []byte {
	return []byte(`<JobDefinition xmlns="` + jsdl.Namespace.URI + `"><JobDescription>` + description + `</JobDescription></JobDefinition>`)
}

func application(kind, children string) string {
	return "<Application><" + kind + "><Executable>p</Executable>" + children + "</" + kind + "></Application>"
}

func posixJob(children string) string { return application("POSIXApplication", children) }

func mpiJob(children string) string {
	return application("SPMDApplication", children+"<SPMDVariation>"+jsdl.VariationMPI+"</SPMDVariation>")
}

func asking(resources ...string) string {
	return "<Resources>" + strings.Join(resources, "") + "</Resources>"
}

func amount(name, kind, value string) string {
	return "<" + name + "><" + kind + ">" + value + "</" + kind + "></" + name + ">"
}

func exact(name, value string) string { return amount(name, "Exact", value) }

func TestFromJSDL(t *testing.T) {
	plain := posixJob("")
	for name, c := range map[string]struct {
		description string
		want        job.Spec
	}{
		"words stay as they are": {
			posixJob(`<Argument> a b </Argument><Argument/><Environment name="E"> $HOME</Environment><Output> out </Output>`),
			job.Spec{Arguments: []string{" a b ", ""}, Environment: map[string]string{"E": " $HOME"}, Stdout: "out"},
		},
		"file systems": {
			posixJob(`<Environment name="HOME" filesystemName="HOME"/><Input filesystemName="DATA">in</Input>`+
				`<Argument filesystemName="ROOT">etc</Argument>`) +
				asking(`<FileSystem name="DATA"><MountPoint>/data/</MountPoint>`+exact("DiskSpace", "5")+`</FileSystem>`),
			job.Spec{Environment: map[string]string{"HOME": job.HomeDir}, Stdin: "/data/in", Arguments: []string{"/etc"}, DiskBytes: 5},
		},
		"limits": {
			posixJob("<WallTimeLimit>60</WallTimeLimit><CoreDumpLimit>0</CoreDumpLimit><MemoryLimit>2048</MemoryLimit>"),
			job.Spec{WallTime: 60, MemoryBytes: 2048, Limits: map[job.Limit]uint64{job.LimitCoreSize: 0}},
		},
		"GridWay's memory is in KiB": {
			posixJob(`<Environment name="GW_JOB_ID">0</Environment><MemoryLimit>2048</MemoryLimit>`),
			job.Spec{Environment: map[string]string{"GW_JOB_ID": "0"}, MemoryBytes: 2 << 20},
		},
		"amounts for each host are multiplied": {
			plain + asking(exact("TotalResourceCount", "3"), exact("IndividualCPUCount", "4"),
				amount("IndividualPhysicalMemory", "LowerBoundedRange", "100"), exact("IndividualDiskSpace", "10")),
			job.Spec{Slots: 12, Hosts: 3, SlotsPerHost: 4, MemoryBytes: 300, DiskBytes: 30},
		},
		"ceilings": {
			plain + asking(amount("TotalCPUCount", "UpperBoundedRange", "8"), amount("TotalPhysicalMemory", "UpperBoundedRange", "512"),
				amount("IndividualCPUTime", "UpperBoundedRange", "90"), amount("IndividualCPUSpeed", "LowerBoundedRange", "0")),
			job.Spec{Slots: 1, MemoryBytes: 512, CPUTime: 90},
		},
		"ranks share the total CPU time": {
			mpiJob("<NumberOfProcesses>4</NumberOfProcesses><ThreadsPerProcess>2</ThreadsPerProcess>") + asking(exact("TotalCPUTime", "10")),
			job.Spec{Launch: job.LaunchMPI, Processes: 4, Slots: 8, CPUTime: 3},
		},
		"ranks raise the CPU count within its range": {
			mpiJob("<NumberOfProcesses>6</NumberOfProcesses><ProcessesPerHost>8</ProcessesPerHost>") +
				asking(amount("TotalCPUCount", "LowerBoundedRange", "2")),
			job.Spec{Launch: job.LaunchMPI, Processes: 6, Slots: 6, SlotsPerHost: 8},
		},
		"staging": {
			plain + `<DataStaging><FileName>./p</FileName><Source><URI>http://h/p</URI></Source></DataStaging>
			<DataStaging><FileName>kept</FileName></DataStaging>
			<DataStaging><FileName>log</FileName><CreationFlag>append</CreationFlag><DeleteOnTermination>true</DeleteOnTermination>
			<Target><URI>ftp://h/log</URI></Target>
			<Credential><UsernameToken><Username>u</Username><Password>w</Password></UsernameToken></Credential></DataStaging>`,
			job.Spec{
				StageIn: []job.Transfer{{Path: "./p", URL: "http://h/p", Executable: true}},
				StageOut: []job.Transfer{
					{Path: "kept"}, {Path: "log", URL: "ftp://h/log", Creation: job.Append, Login: &job.Login{User: "u", Password: "w"}},
				},
				CleanUp: []string{"log"},
			},
		},
	} {
		c.want.Executable = "p"
		got, err := translators.Read(jsdlText(c.description), translators.RSLOptions{})
		if diff := cmp.Diff([]job.Spec{c.want}, got.Specs); err != nil || diff != "" {
			t.Errorf("%s: %v\n%s", name, err, diff)
		}
	}
}

func TestFromJSDLRefusesByElement(t *testing.T) {
	plain := posixJob("")
	for _, c := range []struct {
		description string
		code        job.Code
		elements    string
	}{
		{"", job.Invalid, "JobDescription"},
		{plain + asking("<GPUCount>1</GPUCount>", exact("IndividualCPUSpeed", "3e9")), job.Unsupported, "GPUCount IndividualCPUSpeed"},
		{plain + asking(amount("OperatingSystem", "OperatingSystemVersion", "5")), job.Unsupported, "OperatingSystemVersion"},
		{plain + asking(`<FileSystem name="DATA"/>`), job.Unsupported, "FileSystem"},
		{plain + asking(exact("TotalCPUCount", "0")), job.Invalid, "TotalCPUCount"},
		{plain + asking(exact("TotalCPUCount", "1e12")), job.Invalid, "TotalCPUCount"},
		{plain + asking(exact("TotalPhysicalMemory", "-1")), job.Invalid, "TotalPhysicalMemory"},
		{plain + asking(exact("TotalCPUTime", "0")), job.Invalid, "TotalCPUTime"},
		{posixJob("<ThreadCountLimit>1</ThreadCountLimit>"), job.Unsupported, "ThreadCountLimit"},
		{posixJob("<WallTimeLimit>18446744073709551615</WallTimeLimit>"), job.Invalid, "WallTimeLimit"},
		{posixJob(`<Input filesystemName="DATA">in</Input>`), job.Invalid, "Input"},
		{posixJob(`<Environment name="a=b"/>`), job.Invalid, "Environment"},
		{application("SPMDApplication", "<SPMDVariation>urn:PVM</SPMDVariation>"), job.Unsupported, "SPMDVariation"},
		{mpiJob("<NumberOfProcesses>4</NumberOfProcesses>") + asking(exact("TotalCPUCount", "2")), job.Invalid, "TotalCPUCount"},
	} {
		_, err := translators.Read(jsdlText(c.description), translators.RSLOptions{})
		refusal, ok := errors.AsType[*translators.JSDLError](err)
		want := strings.Fields(c.elements)
		if !ok || !job.HasCode(err, c.code) || !slices.Equal(refusal.Elements, want) || !strings.Contains(err.Error(), want[0]) {
			t.Errorf("%s: got %v, want %s in %s", c.description, err, c.code, c.elements)
		}
	}
}

func TestRelativeURLsAreTheClientsFiles(t *testing.T) {
	spec := job.Spec{
		StageIn: []job.Transfer{
			{Path: "a"}, {Path: "b", URL: "in/b"}, {Path: "c", URL: "file://./c%20d"},
			{Path: "d", URL: "file:///tmp/d"}, {Path: "e", URL: "file:" + job.HomeDir + "/e"},
		},
		StageOut: []job.Transfer{{Path: "x", URL: "out/x"}, {Path: "y", URL: "ftp://h/y"}},
		CleanUp:  []string{"x", "y"},
	}
	want := []translators.LocalFile{
		{Path: "a", Local: "a"}, {Path: "b", Local: "in/b"}, {Path: "c", Local: "c d"}, {Path: "x", Local: "out/x"},
	}
	if diff := cmp.Diff(want, append(translators.TakeUploads(&spec), translators.TakeDownloads(&spec)...)); diff != "" {
		t.Error(diff)
	}
	if spec.StageIn[2].URL != "" || spec.StageIn[3].URL == "" || !slices.Equal(spec.CleanUp, []string{"y"}) {
		t.Errorf("the job became %+v", spec)
	}
}
