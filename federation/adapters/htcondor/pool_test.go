package htcondor_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/cenkalti/backoff/v5"

	"gridgate/federation"
	"gridgate/federation/adapters/htcondor"
	"gridgate/federation/adapters/internal/batchtest"
	"gridgate/federation/job"
	"gridgate/internal/fedtest"
	testbed "gridgate/internal/testbed/htcondor"
	"gridgate/internal/testenv"
)

func TestWhatOnlyHTCondorDoes(t *testing.T) {
	t.Parallel()
	p := pool{testbed.Start(t, "MACHINE_RESOURCE_GPUs = GPU-a, GPU-b")}
	batchtest.Together(t, map[string]func(*testing.T){"Requests": p.requests, "Refusals": p.refusals, "CutShort": p.cutShort})
	t.Run("Slots", p.slots)
}

func (p pool) with(t *testing.T, settings job.Batch) *fedtest.Site {
	backend := batchtest.Settings("site", p.open(t))
	backend.Batch = settings
	return fedtest.New(t).Start(backend)
}

func (p pool) requests(t *testing.T) {
	s := p.with(t, job.Batch{Flags: []string{"-append", "priority = 7"}})
	gate := testenv.NewGate(t, s.Shared, "gate")
	spec := fedtest.Shell(gate.Wait())
	spec.Slots, spec.GPUs, spec.MemoryBytes, spec.DiskBytes, spec.Project = 3, 2, 300<<20+1, 5<<20, "physics"
	id := s.Accept(spec)
	handle := s.Await(id, job.Running).Attempt().Handle
	printed := testenv.Must(p.Run("condor_q", handle, "-af", "RequestCpus", "RequestGPUs", "RequestMemory", "RequestDisk", "AcctGroup", "JobPrio"))
	testenv.WantEqual(t, printed, "3 2 301 5120 physics 7\n")
	gate.Open()
	s.Await(id, job.Finished)

	spec = fedtest.Shell("true")
	spec.Project = "$ENV(HOME)"
	batchtest.Fails(t, s, s.Accept(spec), job.Unsupported, "no accounting group")
}

func (p pool) refusals(t *testing.T) {
	for words, setting := range map[string]string{
		"HTCondor held the job: Error from": `+In = "/no/such/input"`,
		"HTCondor refused the job":          "requirements = ((",
	} {
		s := p.with(t, job.Batch{Flags: []string{"-append", setting}})
		j := s.Await(s.Accept(fedtest.Shell("true")), job.Failed)
		testenv.WantEqual(t, j.Failure.Code, job.Refused)
		testenv.WantError(t, j.Failure, words)
		if handle := j.Attempt().Handle; handle != "" {
			testenv.WantError(t, j.Failure, "/no/such/input")
			eventually(t, "", func() (string, error) { return p.Run("condor_q", handle, "-af", "JobStatus") })
		}
	}
}

func (p pool) cutShort(t *testing.T) {
	s, tests := p.with(t, job.Batch{}), map[string]func(*testing.T){}
	for command, want := range map[string]*job.Error{
		"condor_vacate_job": {Code: job.SiteFailed, Message: "evicted"},
		"condor_hold":       {Code: job.SystemCancelled, Message: "via condor_hold"},
		"condor_rm":         {Code: job.SystemCancelled, Message: "via condor_rm"},
	} {
		tests[command] = func(t *testing.T) {
			gate := testenv.NewGate(t, s.Shared, command)
			spec := fedtest.Shell("echo started; " + gate.Wait())
			spec.NotRerunnable, spec.AppendOutput, spec.WallTime = true, true, 600
			id := s.Accept(spec)
			gate.Reached()
			testenv.Must(p.Run(command, s.Await(id, job.Running).Attempt().Handle))
			batchtest.Fails(t, s, id, want.Code, want.Message)
			testenv.WantEqual(t, s.Read(id, "out"), "started\n")
			testenv.WantEqual(t, gate.Deserted(testenv.Patience), true)
		}
	}
	batchtest.Together(t, tests)
}

// eventually waits for the pool, which has no events to offer.
func eventually(t *testing.T, want string, look func() (string, error)) {
	t.Helper()
	_, err := backoff.Retry(t.Context(), func() (string, error) {
		got, err := look()
		if err == nil && got != want {
			err = fmt.Errorf("got %q, want %q", got, want)
		}
		return got, err
	}, backoff.WithBackOff(backoff.NewConstantBackOff(300*time.Millisecond)), backoff.WithMaxElapsedTime(testenv.Patience))
	testenv.Check(t, err)
}

func (p pool) slots(t *testing.T) {
	options := p.options()
	options.Owner = "another gateway"
	other, own := htcondor.New(options), p.open(t)
	defer other.Close()
	s := batchtest.Start(t, own)
	shows := func(backend federation.Backend, want string) {
		t.Helper()
		eventually(t, want, func() (string, error) {
			site, err := backend.Probe(t.Context())
			return strings.TrimSpace(fmt.Sprintf("%d of %d foreign %s", site.Foreign, site.Slots, site.Trouble)), err
		})
	}
	site := testenv.Must(own.Probe(t.Context()))
	testenv.WantEqual(t, []int64{int64(site.JobSlots), int64(site.GPUs), site.MemoryBytes}, []int64{testbed.Slots, 2, testbed.MemoryBytes})
	gate := testenv.NewGate(t, s.Shared, "gate")
	spec := fedtest.Shell(gate.Wait())
	spec.Slots = 5
	id := s.Accept(spec)
	gate.Reached()
	shows(other, "5 of 16 foreign")
	shows(own, "0 of 16 foreign")
	testenv.WantEqual(t, [][3]float64{batchtest.Local(t, own), batchtest.Local(t, other)}, [][3]float64{{}, {1, 0, 1}})
	gate.Open()
	s.Await(id, job.Finished)

	testenv.Must(p.Run("condor_drain", strings.TrimSpace(testenv.Must(p.Run("condor_status", "-limit", "1", "-af", "MyAddress")))))
	shows(own, "0 of 0 foreign the node slot1@localhost is drained")
	testenv.Must(p.Run("../sbin/condor_off", "-fast", "-daemon", "schedd"))
	eventually(t, "true", func() (string, error) {
		_, err := own.Probe(t.Context())
		return fmt.Sprint(err != nil && strings.Contains(err.Error(), "condor_schedd does not answer")), nil
	})
}
