package ws_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"gridgate/federation/job"
	"gridgate/gram/jdd"
	"gridgate/internal/testenv"
	"gridgate/soap"
	"gridgate/soap/wsrf"
)

func inBothEditions(t *testing.T, test func(t *testing.T, c *caller)) {
	t.Parallel()
	for name, ed := range map[string]*jdd.Edition{"4.0": jdd.GT40, "4.2": jdd.GT42} {
		t.Run(name, func(t *testing.T) {
			c := start(t, ed)
			test(t, c)
			c.checkSchemas()
		})
	}
}

func TestAJobsLifeThroughAKill(t *testing.T) {
	inBothEditions(t, func(t *testing.T, c *caller) {
		gate, listener := testenv.NewGate(t, c.Shared(), "gate"), c.listen(c.Alice)
		description := with(shell(gate.Wait()+"; echo $SITE; exit 3"), "<queue>east</queue><stdout>${GLOBUS_SCRATCH_DIR}/out</stdout>")
		managed, id := c.create(description, c.Edition.Job.NewText("JobID", "uuid:1"), listener.subscription(c.Types.Name("state")))
		listener.until("Active 0 false")
		testenv.WantEqual(t, c.poll(managed), "Active false")

		c.Kill()
		gate.Open()
		c.Restart()
		listener.until("Done 3 false")
		testenv.WantEqual(t, c.poll(managed), "Done false 3")
		testenv.WantEqual(t, c.Read(id, "out"), "east\n")
		_, again := c.create(description, c.Edition.Job.NewText("JobID", "uuid:1"))
		testenv.WantEqual(t, again, id)
		c.call(managed, c.reading(c.Description.Name("serviceLevelAgreement"), c.Exec.Name("stdoutURL"), c.WSRF.Lifetime.Name("TerminationTime")))

		c.as(c.Bob).refused(managed, c.WSRF.Lifetime.New("Destroy"), "ResourceUnknownFault", "there is no job")
		c.call(managed, c.WSRF.Lifetime.New("Destroy"))
		c.refused(managed, c.reading(c.Types.Name("state")), "ResourceUnknownFault", string(id))
		c.Until("the job's removal", func() bool { return len(c.Jobs()) == 0 })
	})
}

func TestEachHoldStateWaitsForItsRelease(t *testing.T) {
	c := start(t, jdd.GT40)
	source := filepath.Join(c.Shared(), "in")
	testenv.Check(t, os.WriteFile(source, nil, 0o644))
	for i, hold := range []string{"StageIn", "Pending", "StageOut", "CleanUp"} {
		listener, steps := c.listen(c.Alice), filepath.Join(c.Shared(), hold)
		copying := func(element, from, to string) string {
			return fmt.Sprintf("<%s><transfer><sourceUrl>file://%s</sourceUrl><destinationUrl>file://%s</destinationUrl></transfer></%[1]s>", element, from, to)
		}
		managed, _ := c.create(with(shell("touch "+steps+".2"), "<holdState>"+hold+"</holdState>"+
			copying("fileStageIn", source, steps+".1")+copying("fileStageOut", steps+".2", steps+".3")+
			"<fileCleanUp><deletion><file>file://"+steps+".1</file></deletion></fileCleanUp>"), listener.subscription(c.Types.Name("state")))
		listener.until(hold + " 0 true")
		c.Restart()
		if done := testenv.Must(filepath.Glob(steps + ".*")); len(done) != i || !strings.HasPrefix(c.poll(managed), hold+" true") {
			t.Errorf("held at %s, the job is %s and has made %v", hold, c.poll(managed), done)
		}
		c.call(managed, c.Edition.Job.New("release"))
		listener.until("Done 0 false")
		testenv.WantEqual(t, testenv.Must(filepath.Glob(steps+".*")), []string{steps + ".2", steps + ".3"})
	}
	c.checkSchemas()
}

func TestDestroyALifetimeAndTerminateEndTheProgram(t *testing.T) {
	c := start(t, jdd.GT42)
	soon := c.WSRF.Lifetime.New("SetTerminationTime")
	c.WSRF.Lifetime.AddText(soon, "RequestedLifetimeDuration", "PT0.2S")
	for name, request := range map[string]*soap.Message{"destroy": {Body: c.WSRF.Lifetime.New("Destroy")}, "lifetime": {Body: soon}, "terminate": {Body: c.Edition.Job.New("terminate")}} {
		gate := testenv.NewGate(t, c.Shared(), name)
		managed, id := c.create(with(shell(gate.Wait()), "<holdState>CleanUp</holdState>"))
		gate.Reached()
		if c.call(managed, request.Body); !gate.Deserted(testenv.Patience) {
			t.Errorf("after %s the program runs on", name)
		}
		if name == "terminate" {
			c.Await(id, job.Cancelled)
			testenv.WantEqual(t, c.poll(managed), "UserTerminateDone false 143")
		}
	}
	c.Until("the removal of the other two", func() bool { return len(c.Jobs()) == 1 })
}

func TestAMultiJobStartsWholeOrNotAtAll(t *testing.T) {
	inBothEditions(t, func(t *testing.T, c *caller) {
		listener := c.listen(c.Alice)
		part := func(factoryType, script string) string {
			return with(shell(script), `<factoryEndpoint><Address>`+c.URL+`/x</Address><ReferenceProperties><ResourceID>`+factoryType+`</ResourceID></ReferenceProperties></factoryEndpoint>`)
		}
		const defaults = "<multiJob><stdout>${GLOBUS_SCRATCH_DIR}/out</stdout>"
		c.refused(c.factory("Multi"), c.creation(defaults+part("east", "true")+with(shell("true"), "<count>99</count>")+"</multiJob>"), "BaseFault", "asks for 99")
		testenv.WantEqual(t, len(c.Jobs()), 0)

		description := defaults + part("east", "echo $SITE") + part("west", "echo $SITE; exit 2") + "</multiJob>"
		multi, _ := c.create(description, c.Edition.Job.NewText("JobID", "uuid:m"), listener.subscription(c.Types.Name("state")))
		listener.until("Done 2 false")
		c.create(description, c.Edition.Job.NewText("JobID", "uuid:m"))
		var printed string
		for _, e := range c.call(multi, c.reading(c.Multi.Name("subJobEndpoint"))).ChildElements() {
			printed += c.Read(job.ID(wsrf.Key(wsrf.ReadReference(e).Parameters, "ResourceID")), "out")
		}
		testenv.WantEqual(t, printed, "east\nwest\n")
		testenv.WantEqual(t, len(c.Jobs()), 2)
		c.call(multi, c.WSRF.Lifetime.New("Destroy"))
		c.Until("the parts' removal", func() bool { return len(c.Jobs()) == 0 })
	})
}

func TestFailuresComeWithTheirFault(t *testing.T) {
	c := start(t, jdd.GT40)
	for description, want := range map[string]string{
		"<job><executable>/absent</executable></job>":     "Failed false invalidPathFault",
		"<job><executable>/etc/passwd</executable></job>": "Failed false filePermissionsFault",
		with(shell("true"), "<fileStageIn><transfer><sourceUrl>file://"+c.Shared()+"/absent</sourceUrl><destinationUrl>file:///${GLOBUS_SCRATCH_DIR}/a</destinationUrl></transfer></fileStageIn>"): "Failed false stagingFault",
	} {
		listener := c.listen(c.Alice)
		managed, _ := c.create(description, listener.subscription(c.Types.Name("state")))
		listener.until(strings.Replace(want, " false", "", 1) + " 0 false")
		testenv.WantEqual(t, c.poll(managed), want)
	}
	c.refused(c.factory("LSF"), c.creation(shell("true")), "ResourceUnknownFault", `no factory type "LSF"`)
	c.refused(c.factory("GW"), c.creation("<job><program>x</program></job>"), "BaseFault", "program is not an element")
	c.refused(c.factory("GW"), c.reading(c.Types.Name("state")), "InvalidResourcePropertyQNameFault", "state")
	c.as(c.Stranger).refused(c.factory("GW"), c.creation(shell("true")), "BaseFault", "is not mapped")
	if _, fault := c.post(c.factory("").Address, []byte("<Envelope")); fault == nil {
		t.Error("a truncated message was taken")
	}
	c.checkSchemas()
}
