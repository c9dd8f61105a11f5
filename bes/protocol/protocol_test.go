package protocol_test

import (
	"testing"
	"time"

	"github.com/beevik/etree"
	"github.com/google/go-cmp/cmp"

	"gridgate/bes/protocol"
	"gridgate/federation/job"
	"gridgate/internal/testenv"
	"gridgate/soap"
)

func parse(text string) *etree.Element { return testenv.Must(soap.Parse([]byte(text), soap.Limits{})) }

// overTheWire writes into an element, and returns its first child as the other side reads it.
func overTheWire(write func(*etree.Element)) *etree.Element {
	root := protocol.Factory.New("Reply")
	write(root)
	return parse(string(soap.Marshal(root))).ChildElements()[0]
}

func TestEveryStateHasAStatus(t *testing.T) {
	inBES := []string{"Pending", "Pending", "Pending", "Pending", "Running", "Running", "Running", "Finished", "Failed", "Cancelled"}
	for i, state := range job.States() {
		want := job.Summary{
			State: state, Name: "<n>", Owner: "/CN=o", Backend: "b", ExitCode: new(0), Reason: "r", Code: job.Lost, Submitted: time.Unix(1, 5).UTC(),
		}
		status := overTheWire(func(e *etree.Element) { protocol.AddStatus(e, want) })
		got, err := protocol.ReadStatus(status)
		if diff := cmp.Diff(want, got); err != nil || diff != "" || status.SelectAttrValue("state", "") != inBES[i] {
			t.Errorf("%s: %v\n%s%s", state, err, diff, soap.Marshal(status))
		}
	}
}

func TestOtherSitesStatuses(t *testing.T) {
	for text, want := range map[string]job.State{
		`<s state="Pending"/>`:                  job.Waiting,
		`<s state="Running"/>`:                  job.Running,
		`<s state="Running"><Queued/></s>`:      job.Queued,
		`<s state="Running"><Staging-Out/></s>`: job.StagingOut,
		`<s state="Failed"><Staging-In/></s>`:   job.Failed,
		`<s state="Asleep"/>`:                   "",
	} {
		if got, err := protocol.ReadStatus(parse(text)); got.State != want || (err != nil) != (want == "") {
			t.Errorf("%s: got %q, %v", text, got.State, err)
		}
	}
}

func TestARefusalKeepsItsCodeAndIsNotTheServersFault(t *testing.T) {
	for _, code := range []job.Code{
		job.Invalid, job.Unsupported, job.UnknownQueue, job.Denied, job.NotFound, job.WrongState, job.OverLimit, job.Closed, job.Internal,
	} {
		want := job.Errorf(code, "because")
		fault := soap.ReadFault(overTheWire(func(e *etree.Element) {
			protocol.Refusal{Error: want}.Fault(protocol.CreateActivity).Fill(protocol.Factory.Add(e, "Fault"))
		}))
		if got := protocol.ReadFault(fault); *got != *want || (fault.Code == soap.Server) != (code == job.Internal) {
			t.Errorf("%s: got %+v from %+v", code, got, fault)
		}
	}
}

func TestReadReference(t *testing.T) {
	for text, want := range map[string]job.ID{
		`<r><Address>https://h/bes?res=b</Address><P><ID> a </ID></P></r>`:       "a",
		`<r><P><u:ResourceId xmlns:u="urn:u">a</u:ResourceId></P></r>`:           "a",
		`<r><Address>https://h//S/services/BESActivity?res=a</Address><ID/></r>`: "a",
		`<r><Address>https://h/gridsam/services/bes?wsdl/a</Address></r>`:        "a",
		`<r><Address>https://h/bes</Address></r>`:                                "",
		`<r><Address>::</Address></r>`:                                           "",
	} {
		if got := protocol.ReadReference(parse(text)); got != want {
			t.Errorf("%s: got %q", text, got)
		}
	}
}

func TestASiteSurvivesTheWire(t *testing.T) {
	want := &protocol.Site{
		Name: "s", Accepting: true, Jobs: 9, CPUs: 32, Slots: &job.Slots{Total: 32, Free: 26, Used: 6, Running: 5, Waiting: 1},
		Backends: []protocol.Resource{
			{Name: "b", Total: 22, Free: 16, OS: "LINUX", Architecture: "arm", MemoryBytes: 1 << 40, Type: "fork", Health: "healthy"},
		},
	}
	got := protocol.ReadSite(overTheWire(func(e *etree.Element) { protocol.AddSite(e, want, protocol.Lists{Resources: true}) }))
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}
