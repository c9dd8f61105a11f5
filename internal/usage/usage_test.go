package usage_test

import (
	"context"
	"encoding/csv"
	"encoding/json"
	"errors"
	"io"
	"iter"
	"net/url"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"gridgate/certs"
	"gridgate/federation/job"
	"gridgate/internal/testenv"
	"gridgate/internal/usage"
)

// ledger gives its records, and then its error if it has one.
type ledger struct {
	records []usage.Record
	err     error
}

func (l ledger) Usage(context.Context, certs.Identity, usage.Filter) iter.Seq2[*usage.Record, error] {
	return func(yield func(*usage.Record, error) bool) {
		for _, r := range l.records {
			if !yield(&r, nil) {
				return
			}
		}
		if l.err != nil {
			yield(nil, l.err)
		}
	}
}

func (l ledger) Balances(context.Context, certs.Identity, usage.Filter) ([]usage.Balance, error) {
	return nil, l.err
}

var (
	march   = time.Date(2026, 3, 31, 23, 59, 0, 0, time.UTC)
	april   = march.Add(time.Minute)
	awkward = "<a>&\"]]>\x00\x1b\n%%%\nSite: other"
	samples = []usage.Record{
		{
			ID: "a.1", Kind: usage.Attempt, Recorded: march, Job: "a", Name: "=1+1", Owner: "/CN=alice", VO: "testvo", Account: "alice", Backend: "east",
			Via: []string{"top", "middle"}, Agent: "/CN=parent", Started: march.Add(-100 * time.Second), Ended: march, QueueSeconds: 0.1, WallSeconds: 99.6,
			CPUSeconds: new(180.25), PeakMemoryBytes: 1 << 20, Slots: 2, Cost: job.Unit / 10, Outcome: "finished", ExitCode: new(0),
		},
		{
			ID: "b.1", Kind: usage.Attempt, Recorded: april, Job: "b", Name: awkward, Owner: "/CN=alice", Backend: "west", Ended: april,
			QueueSeconds: 0.2, Slots: 1, Cost: job.Unit / 5, Outcome: usage.Moved, Code: job.Refused,
		},
		{ID: "r", Kind: usage.Booking, Recorded: april, Reservation: "r", Owner: "@bob", Started: march, Ended: april, WallSeconds: 60, Slots: 4, Outcome: "finished"},
		{ID: "c.1", Kind: usage.Attempt, Recorded: april, Job: "c", Owner: awkward, Started: march, Ended: april, Slots: 1, Outcome: "finished", ExitCode: new(3)},
	}
)

func parse(text string) (usage.Query, error) {
	return usage.ParseQuery(testenv.Must(url.ParseQuery(text)))
}

func write(t *testing.T, to io.Writer, l ledger, hostname, query string) error {
	return usage.Reporter{Ledger: l, Site: usage.Site{Name: "EXAMPLE", Hostname: hostname}}.Write(t.Context(), to, certs.Identity{}, testenv.Must(parse(query)))
}

func report(t *testing.T, query string, records ...usage.Record) string {
	t.Helper()
	var text strings.Builder
	testenv.Check(t, write(t, &text, ledger{records: records}, "gate.example.org", query))
	return text.String()
}

func TestURPassesItsSchema(t *testing.T) {
	xmllint, schema := testenv.Program(t, "xmllint", "libxml2-utils"), testenv.Shared(t, "data/schemas/ogf/ur.xsd")
	for hostname, records := range map[string][]usage.Record{"gate.example.org": samples, "127.0.0.1": samples, "::1": samples, "a_b": samples, "empty": nil} {
		var text strings.Builder
		testenv.Check(t, write(t, &text, ledger{records: records}, hostname, "format=ur"))
		lint := exec.Command(xmllint, "--noout", "--nonet", "--schema", schema, "-")
		lint.Stdin = strings.NewReader(text.String())
		if out, err := lint.CombinedOutput(); err != nil {
			t.Errorf("at %s: %v\n%s", hostname, err, out)
		}
	}
}

func TestURSaysWhatWasUsed(t *testing.T) {
	lines := strings.Split(report(t, "format=ur", samples...), "\n")[2:]
	for i, parts := range [][]string{
		{
			`recordId="gate.example.org:a.1"`, "<GlobalUserName>/CN=alice<", "<LocalUserId>alice<", "<Charge>0.1<", "<Status>completed<", `"physical">1048576<`,
			"<WallDuration>PT99.6S<", "<CpuDuration>PT180.25S<", "<Processors>2<", "<MachineName>gate.example.org<", "<Queue>east<", `"vo">testvo<`, `"via">middle<`,
		},
		{"<Status>aborted<", `"code">refused<`}, {"<UsageRecord>", `"reservation">r<`}, {"<Status>failed<", `"exit_code">3<`},
	} {
		for _, part := range parts {
			if !strings.Contains(lines[i], part) {
				t.Errorf("%s lacks %s", lines[i], part)
			}
		}
	}
}

func TestAPELHoldsTheJobsThatStarted(t *testing.T) {
	parts := strings.Split(report(t, "format=apel", samples...), "%%")
	testenv.WantEqual(t, strings.Split(parts[0], "\n"), []string{
		"APEL-individual-job-message: v0.3", "Site: EXAMPLE", "SubmitHost: gate.example.org", "MachineName: gate.example.org", "Queue: east",
		"LocalJobId: a.1", "LocalUserId: alice", "GlobalUserName: /CN=alice", "FQAN: /testvo", "VO: testvo", "WallDuration: 100", "CpuDuration: 180",
		"Processors: 2", "StartTime: 1775001440", "EndTime: 1775001540", "InfrastructureType: grid", "MemoryReal: 1024", "",
	})
	if len(parts) != 3 || strings.Count(parts[1], "\nSite: ") != 1 {
		t.Errorf("a name has changed the message's structure: %q", parts[1:])
	}
}

func TestTextStaysTextInCSV(t *testing.T) {
	for name, want := range map[string]string{
		"=1+1": "'=1+1", "+1": "'+1", "-1": "'-1", "@A1": "'@A1", "\t=1": "' =1", "\r=1": "' =1", "a,\"=1\"\n=2": "a,\"=1\" =2", "1+1=2": "1+1=2", "": "",
	} {
		r := usage.Record{Name: name, Owner: name, VO: name, Account: name, Backend: name, Via: []string{name}, Agent: name}
		rows := testenv.Must(csv.NewReader(strings.NewReader(report(t, "format=csv", r))).ReadAll())
		first := slices.Index(rows[0], "name")
		testenv.WantEqual(t, rows[1][first:first+7], slices.Repeat([]string{want}, 7))
	}
}

func TestCSVAndJSONHoldWholeRecords(t *testing.T) {
	testenv.WantEqual(t, strings.Split(report(t, "format=csv", samples[0]), "\n")[1],
		"a.1,attempt,2026-03-31T23:59:00.000Z,a,,'=1+1,/CN=alice,testvo,alice,east,top middle,/CN=parent,"+
			"2026-03-31T23:57:20.000Z,2026-03-31T23:59:00.000Z,0.1,99.6,180.25,1048576,2,0.1,finished,,0")
	for _, records := range [][]usage.Record{samples, {}} {
		var read []usage.Record
		testenv.Check(t, json.Unmarshal([]byte(report(t, "", records...)), &read))
		testenv.WantEqual(t, read, records)
	}
}

func TestSums(t *testing.T) {
	const figures = ",attempts,bookings,queue_time_s,wall_time_s,slot_time_s,cpu_time_s,peak_memory_bytes,cost\n"
	for by, want := range map[string]string{
		"user":          "/CN=alice,2,0,0.3,99.6,199.2,180.25,1048576,0.3\n'@bob,0,1,0,0,240,0,0,0\n",
		"vo":            ",1,1,0.2,0,240,0,0,0.2\ntestvo,1,0,0.1,99.6,199.2,180.25,1048576,0.1\n",
		"month,backend": "2026-03,east,1,0,0.1,99.6,199.2,180.25,1048576,0.1\n2026-04,,0,1,0,0,240,0,0,0\n2026-04,west,1,0,0.2,0,0,0,0,0.2\n",
	} {
		testenv.WantEqual(t, report(t, "format=csv&by="+by, samples[:3]...), by+figures+want)
	}
}

func TestAReportThatFailsSaysSo(t *testing.T) {
	broken := errors.New("the store is broken")
	for _, query := range []string{"format=json", "format=csv", "format=ur", "format=apel", "by=user", "by=user&format=csv", "budgets"} {
		var text strings.Builder
		testenv.WantError(t, write(t, &text, ledger{err: broken}, "", query), "broken")
		testenv.WantEqual(t, text.String(), "")
	}
	gone, to := io.Pipe()
	gone.Close()
	for _, format := range []string{"json", "csv", "ur", "apel"} {
		testenv.WantError(t, write(t, to, ledger{slices.Repeat(samples, 1000), broken}, "", "format="+format), "closed pipe")
	}
}

func TestQueries(t *testing.T) {
	day := func(year, month, day int) time.Time {
		return time.Date(year, time.Month(month), day, 0, 0, 0, 0, time.UTC)
	}
	for text, want := range map[string]usage.Filter{
		"from=2026-12&to=2026-12": {From: day(2026, 12, 1), Before: day(2027, 1, 1)}, "from=2026&to=2026": {From: day(2026, 1, 1), Before: day(2027, 1, 1)},
		"to=2026-02-28": {Before: day(2026, 3, 1)}, "to=2026-03-01T01:00:00%2B01:00": {Before: day(2026, 3, 1)},
	} {
		testenv.WantEqual(t, testenv.Must(parse(text)).Filter, want)
	}
	testenv.WantEqual(t, testenv.Must(parse("by=VO,+month,vo,vo,vo")).By, []string{"vo", "month"})
	for text, words := range map[string]string{
		"by=colour": "but by backend, month, user, vo", "by=": "cannot be summed", "format=xml": "apel, csv, json, ur", "by=vo&format=ur": "holds records",
		"from=march": "such as 2026", "to=2026-02-30": "2026-02-30", "to=0001": "such as", "from=2026-04&to=2026-03": "before", "user=x": "no parameter",
		"vo=a&vo=b": "more than once", "budgets&from=2026": "take only", "budgets&by=vo": "take only",
	} {
		_, err := parse(text)
		testenv.WantError(t, err, words)
	}
}

func TestTheFirstBudgetThatMatchesApplies(t *testing.T) {
	budgets := []usage.Budget{{Identity: "/CN=Alice"}, {Identity: "/O=a*a/*x"}, {VO: "test*"}, {Identity: "/CN=*"}}
	for holder, want := range map[usage.Holder]*usage.Budget{
		{Identity: "/CN=alice"}: &budgets[0], {Identity: "/CN=alice2"}: &budgets[3], {Identity: "/O=aa/CN=x"}: &budgets[1], {Identity: "/O=a/x"}: nil,
		{VO: "testvo"}: &budgets[2], {Identity: "testvo"}: nil, {VO: "/CN=x"}: nil,
	} {
		testenv.WantEqual(t, holder.BudgetOf(budgets), want)
	}
}

func TestABudgetCountsItsPeriod(t *testing.T) {
	counters := map[string]int64{}
	for _, at := range []time.Time{march.AddDate(-1, 0, 1), march, april} {
		for name, n := range (&usage.Record{Recorded: at, Slots: 2, WallSeconds: 1800, CPUSeconds: new(1.0)}).Charges() {
			counters[name] += n
		}
	}
	for per, want := range map[string]usage.Balance{"": {Period: "2026-04", Used: 1}, usage.Year: {Period: "2026", Used: 2, Spent: true}, usage.Ever: {Period: "ever", Used: 3, Spent: true}} {
		want.Measure, want.Limit = "slot_hours", 2
		testenv.WantEqual(t, (&usage.Budget{Per: per, SlotHours: new(2.0)}).Balances(usage.Holder{}, counters, april), []usage.Balance{want})
	}
}
