package reservationws

import (
	"testing"
	"time"

	"gridgate/federation/reservation"
	"gridgate/internal/testenv"
	"gridgate/jsdl"
	"gridgate/soap"
)

func read(content string) (reservation.Request, error) {
	return readRequest(testenv.Must(soap.Parse([]byte(`<reserve xmlns="`+rsv.URI+`">`+content+`</reserve>`), soap.Limits{})))
}

func resources(content string) string {
	return `<Resources xmlns="` + jsdl.Namespace.URI + `">` + content + `</Resources>`
}

const (
	four  = `<TotalCPUCount><LowerBoundedRange>3.5</LowerBoundedRange></TotalCPUCount>`
	onA   = `<CandidateHosts><HostName>a</HostName></CandidateHosts>`
	needs = `<OperatingSystem><OperatingSystemType><OperatingSystemName>LINUX</OperatingSystemName></OperatingSystemType></OperatingSystem>
		<CPUArchitecture><CPUArchitectureName>x86_64</CPUArchitectureName></CPUArchitecture>
		<TotalPhysicalMemory><LowerBoundedRange>1e9</LowerBoundedRange></TotalPhysicalMemory><ExclusiveExecution>false</ExclusiveExecution>`
)

func TestAllOfARequestIsRead(t *testing.T) {
	got, err := read(`<Bandwidth>1Gbit</Bandwidth><MaxSites>3</MaxSites><Queue>big</Queue>` + resources(onA+four+needs) + resources(needs+four) +
		`<Link><Name>wire</Name><Bandwidth>5</Bandwidth></Link><Link><From>a</From><To>b</To><Bandwidth>6</Bandwidth></Link>
		<Window><Start>2030-01-31T19:00:00+01:00</Start><End>2030-01-31T18:10:00</End></Window>`)
	testenv.Check(t, err)
	start := time.Date(2030, 1, 31, 18, 0, 0, 0, time.UTC)
	testenv.WantEqual(t, got, reservation.Request{
		Start: start, EndBy: start.Add(10 * time.Minute), Duration: 600, Sites: []reservation.Site{{Backend: "a", Slots: 4}},
		Slots: 4, Queue: "big", MaxSites: 3, OS: "LINUX", Architecture: "x86_64", MemoryBytes: 1e9, Bandwidth: 1e9,
		Paths: []reservation.Path{{Link: "wire", Bandwidth: 5}, {From: "a", To: "b", Bandwidth: 6}},
	})
}

func TestNoRequirementIsDropped(t *testing.T) {
	for _, c := range [][2]string{
		{`<Colour/>`, "Colour in reserve is not supported"},
		{`<Window/><Window/>`, "Window in reserve is given twice"},
		{`<Window><Start>soon</Start></Window>`, `Start is "soon"`},
		{`<Window><Duration>600</Duration></Window>`, `Duration is "600"`},
		{`<Window><Start>2030-01-02T00:00:00Z</Start><End>2030-01-01T00:00:00Z</End></Window>`, "too short"},
		{`<Link><Bandwidth>1GB</Bandwidth></Link>`, "not a bandwidth"},
		{`<MaxSites>0</MaxSites>`, "above zero"},
		{`<Queue>big</Queue>` + resources(onA+four), "with no CandidateHosts"},
		{`<Resources/>`, "must be in the namespace"},
		{resources(onA), "needs a TotalCPUCount"},
		{resources(`<TotalCPUCount><Exact>1e18</Exact></TotalCPUCount>`), "needs a TotalCPUCount"},
		{resources(four + `<GPUs xmlns="urn:gridgate:1">1</GPUs>`), "GPUs in Resources"},
		{resources(four + `<CandidateHosts><Rack>7</Rack></CandidateHosts>`), "Rack"},
		{resources(four + `<ExclusiveExecution>true</ExclusiveExecution>`), "cannot be promised"},
		{resources(four + `<CandidateHosts><HostName>a</HostName><HostName>b</HostName></CandidateHosts>`), "one backend"},
		{resources(four+onA) + resources(four+needs), "the same in all"},
		{resources(four) + resources(four), "only one Resources"},
	} {
		_, err := read(c[0])
		testenv.WantError(t, err, c[1])
	}
}
