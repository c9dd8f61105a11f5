package reserving_test

import (
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"testing"

	"gridgate/federation/job"
	"gridgate/internal/testenv"
)

// script reports what a part is told. It needs no quoting in any language.
const script = "echo $SITE $GRIDGATE_PART of $GRIDGATE_PARTS: $GRIDGATE_HOSTS"

// booked is a site with a reservation of two slots on each backend.
type booked struct {
	site
	id string
}

func (b booked) subtest(name string, test func(booked)) {
	b.site.subtest(name, func(s site) { test(booked{s, b.id}) })
}

func (b booked) rsl(queue, more string) string {
	return fmt.Sprintf(`&(executable="/bin/sh")(arguments="-c" "%s")(stdout="out-%s")(queue="%[2]s")%s`, script, queue, more)
}

func (b booked) named() string { return `(reservation="` + b.id + `")` }

// wantTogether is for a job on east and one on west, in that order.
func (b booked) wantTogether(ids []job.ID) {
	b.t.Helper()
	if len(ids) != 2 {
		b.t.Fatalf("there are %d new jobs, want 2", len(ids))
	}
	host := testenv.Must(os.Hostname())
	for i, queue := range []string{"east", "west"} {
		testenv.WantEqual(b.t, b.Await(ids[i], job.Finished).Spec.Wishes.Reservation, job.ID(b.id))
		testenv.WantEqual(b.t, b.Read(ids[i], "out-"+queue), fmt.Sprintf("%s %d of 2: %s %[3]s\n", queue, i+1, host))
	}
}

func (b booked) post(path, body string) string {
	response, err := b.Client(b.user).Post(b.URL+path, "text/xml", strings.NewReader(body))
	testenv.Check(b.t, err)
	defer response.Body.Close()
	return string(testenv.Must(io.ReadAll(response.Body)))
}

func TestJobsFromEveryFrontUseAReservation(t *testing.T) {
	testenv.Program(t, "curl", "curl")
	s := start(t)
	b := booked{s, s.do("reserve URL --start earliest --duration 1h --slots east=2,west=2")}
	b.subtest("each language", eachLanguageNamesIt)
	b.subtest("several files", severalFilesStartTogether)
	b.subtest("a part that cannot start", aPartThatCannotStartCancelsAll)
	b.subtest("WS-GRAM", aMultiJobOfWSGRAMStartsTogether)
	b.subtest("globusrun", globusrunNamesEachPart)
	b.subtest("ARC", aRequestToARCStartsTogether)
}

func eachLanguageNamesIt(b booked) {
	const program = "/bin/true"
	wish := `<Reservation xmlns="urn:gridgate:1">` + b.id + `</Reservation>`
	descriptions := map[string]string{
		"job.rsl": "&(executable=" + program + ")" + b.named(), "job.xrsl": "&(executable=" + program + ")(join=no)" + b.named(),
		"job.jt":   "EXECUTABLE = " + program + "\nRESERVATION = " + b.id,
		"job.json": `[{"executable": "` + program + `", "wishes": {"reservation": "` + b.id + `"}}]`,
		"job.jdd":  "<job><executable>" + program + "</executable><extensions>" + wish + "</extensions></job>",
		"job.adl": `<ActivityDescription xmlns="http://www.eu-emi.eu/es/2010/12/adl"><Application><Executable><Path>` + program +
			`</Path></Executable></Application><Resources>` + wish + `</Resources></ActivityDescription>`,
		"job.jsdl": `<JobDefinition xmlns="http://schemas.ggf.org/jsdl/2005/11/jsdl"><JobDescription><Application>
			<POSIXApplication xmlns="http://schemas.ggf.org/jsdl/2005/11/jsdl-posix"><Executable>` + program +
			`</Executable></POSIXApplication></Application>` + wish + `</JobDescription></JobDefinition>`,
	}
	for name, text := range descriptions {
		id := job.ID(b.do("submit URL", b.write(name, text)))
		testenv.WantEqual(b.t, b.Await(id, job.Finished).Spec.Wishes, job.Wishes{Reservation: job.ID(b.id)})
	}
	testenv.WantEqual(b.t, b.do("run URL -q west --reservation "+b.id+" -- printenv SITE"), "west")
	b.refused(1, "has no part that can run the job", "run URL --slots 3 --reservation "+b.id+" -- true")
}

func severalFilesStartTogether(b booked) {
	// JSDL is sent as it is unless something has changed it, and its part's place must count as a change.
	b.write("east.jsdl", b.do("translate --to jsdl", b.write("east.rsl", b.rsl("east", b.named()))))
	line := "submit URL --key once east.jsdl " + b.write("west.rsl", b.rsl("west", b.named()))
	var printed string
	ids := b.newJobs(func() { printed = b.do(line) })
	b.wantTogether(ids)
	testenv.WantEqual(b.t, printed, string(ids[0]+"\n"+ids[1]))
	testenv.WantEqual(b.t, b.do(line), printed)

	b.write("both.rsl", "+("+b.rsl("east", "")+")("+b.rsl("west", "")+")")
	b.wantTogether(b.newJobs(func() { b.do("submit URL both.rsl --wait --reservation", b.id) }))
	for _, id := range b.newJobs(func() { b.do("submit URL both.rsl --wait") }) {
		testenv.WantEqual(b.t, b.Job(id).Spec.Wishes, job.Wishes{})
	}
}

func aPartThatCannotStartCancelsAll(b booked) {
	line := "submit URL --wait --reservation " + b.id + " " + b.write("good.rsl", b.rsl("east", ""))
	testenv.WantEqual(b.t, b.newJobs(func() { b.refused(1, "absent.rsl", line, "absent.rsl") }), nil)
	for description, words := range map[string]string{
		b.rsl("west", "(count=3)"):           "has no part that can run the job",
		"&(executable=/no/such)(queue=west)": "its multi-job cannot start",
		b.rsl("west", "(ticket=forged)"):     "ticket",
	} {
		ids := b.newJobs(func() { b.refused(1, words, line, b.write("bad.rsl", description)) })
		if good := b.Await(ids[0]); good.State != job.Cancelled {
			b.t.Errorf("beside %s, the other part is %s (%s)", description, good.State, good.Reason)
		}
	}
}

// wantReported reads what the parts wrote, for a front whose jobs start in the account's home.
func (b booked) wantReported(ids []job.ID, folder string) {
	b.t.Helper()
	host := testenv.Must(os.Hostname())
	for _, id := range ids {
		b.Await(id, job.Finished)
	}
	for i, queue := range []string{"east", "west"} {
		testenv.WantEqual(b.t, string(testenv.Must(os.ReadFile(folder+"/out-"+queue))), fmt.Sprintf("%s %d of 2: %s %[3]s\n", queue, i+1, host))
	}
}

func aMultiJobOfWSGRAMStartsTogether(b booked) {
	folder := testenv.OpenDir(b.t, b.Dir, "ws")
	var jobs string
	for _, queue := range []string{"east", "west"} {
		jobs += fmt.Sprintf(`<job><executable>/bin/sh</executable><argument>-c</argument><argument>%s</argument><stdout>%s/out-%s</stdout>
			<queue>%[3]s</queue></job>`, script, folder, queue)
	}
	b.wantReported(b.newJobs(func() {
		b.t.Log(b.post("/wsrf/services/ManagedJobFactoryService", `<s:Envelope xmlns:s="http://schemas.xmlsoap.org/soap/envelope/"><s:Body>
			<g:createManagedJob xmlns:g="http://www.globus.org/namespaces/2004/10/gram/job"><multiJob>
			<extensions><Reservation xmlns="urn:gridgate:1">`+b.id+`</Reservation></extensions>`+jobs+`</multiJob></g:createManagedJob></s:Body></s:Envelope>`))
	}), folder)
}

func globusrunNamesEachPart(b booked) {
	testenv.Program(b.t, "globusrun", "globus-gram-client-tools")
	folder := testenv.OpenDir(b.t, b.Dir, "gram")
	part := func(queue, place string) string {
		return b.rsl(queue, b.named()+`(directory="`+folder+`")(together="run7 `+place+`")`)
	}
	b.wantReported(b.newJobs(func() {
		// The manual says that the client sends no multi-request.
		whole := b.Run(b.user, "globusrun", "-b", "-r", b.Gatekeeper, "+("+part("east", "1/2")+")("+part("west", "2/2")+")")
		if whole.Code == 0 || !strings.Contains(strings.ToLower(whole.Stderr+whole.Stdout), "multi") {
			b.t.Errorf("globusrun gave %+v", whole)
		}
		for _, rsl := range []string{part("east", "1/2"), part("west", "2/2")} {
			testenv.WantEqual(b.t, b.Run(b.user, "globusrun", "-F", "-r", b.Gatekeeper, rsl).Code, 0)
		}
	}), folder)
}

func aRequestToARCStartsTogether(b booked) {
	post := func(second string) (reply string, ids []job.ID) {
		ids = b.newJobs(func() {
			reply = b.post("/arex/rest/1.0/jobs?action=new", "+("+b.rsl("east", b.named())+")("+second+")")
		})
		return reply, ids
	}
	_, ids := post(b.rsl("west", b.named()))
	b.wantTogether(ids)
	for _, wrong := range []string{"(colour=red)", "(lifetime=99999999)"} {
		reply, ids := post(b.rsl("west", b.named()+wrong))
		if !strings.Contains(reply, "job 2 of the request was refused") || strings.Contains(reply, "Created") ||
			slices.ContainsFunc(ids, func(id job.ID) bool { return b.Await(id).State != job.Cancelled }) {
			b.t.Errorf("%s left the jobs %s: %s", wrong, ids, reply)
		}
	}

	// The client splits a multi-request, so each part must give its place.
	part := func(queue, place string) string {
		return strings.Replace(b.rsl(queue, fmt.Sprintf(`(environment=("GRIDGATE_WISH_RESERVATION" "%s")("GRIDGATE_WISH_TOGETHER" "run8 %s")
			("GRIDGATE_WISH_REQUIREMENTS" 'name == "%s"'))`, b.id, place, queue)), `(queue="`+queue+`")`, "", 1)
	}
	arc := b.NewARC(b.t, b.user)
	b.wantTogether(b.newJobs(func() { arc.Submit("+(" + part("east", "1/2") + ")(" + part("west", "2/2") + ")") }))
}
