package batch_test

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"gridgate/federation/job"
	"gridgate/federation/reservation"
	"gridgate/internal/config"
	"gridgate/internal/e2e/rig"
	"gridgate/internal/testbed/slurm"
	"gridgate/internal/testenv"
)

// Each booking has the whole cluster. The first one's program has to be ended to make way for the second's.
func TestMPIRunsInBookingsThatFollowEachOther(t *testing.T) {
	t.Parallel()
	const ranks = 4
	program := filepath.Join(testenv.Dir(t), "sum")
	if printed, err := exec.Command(testenv.Program(t, "mpicc.mpich", "mpich"), "-o", program, "testdata/sum.c").CombinedOutput(); err != nil {
		t.Fatalf("compiling needs libmpich-dev: %v: %s", err, printed)
	}
	cluster := slurm.StartWith(t, ranks)
	g := rig.Start(t, over(cluster, func(b *config.Backend) {
		b.MPILauncher = config.Words{"srun", "--mpi=pmi2", "--ntasks={processes}"}
		b.Env = map[string]string{"UCX_TLS": "self,posix"} // the ranks share a host, and open no port
	}), func(c *config.Config) { c.Identity.Rules[0].Reserve = true })
	site := g.BES(g.Alice)
	defer site.Close()

	var bookings []*reservation.Reservation
	var jobs []job.ID
	for i, length := range []job.Seconds{25, 25, 600} {
		request := reservation.Request{Duration: length, Slots: ranks}
		r := testenv.Must(site.Order(t.Context(), reservation.Order{Reservation: job.ID(fmt.Sprint("turn", i)), Command: "book", Action: reservation.Reserve, Request: request, Commit: true}))
		if r.State != reservation.Reserved || (i > 0 && !r.Start.Equal(bookings[i-1].End)) {
			t.Fatalf("booking %d does not follow the last at once: %+v", i, r)
		}
		bookings = append(bookings, r)
	}
	for i, r := range bookings {
		spec := job.Spec{Executable: program, Launch: job.LaunchMPI, Slots: ranks, Stdout: "out", Stderr: "err", Wishes: job.Wishes{Reservation: r.ID}}
		if i == 0 {
			spec.Arguments = []string{"stay"}
		}
		jobs = append(jobs, g.Submit(spec))
	}

	names := map[string]bool{}
	for i, r := range bookings {
		if i == 0 {
			testenv.WantEqual(t, g.Await(jobs[i], job.Failed).Reason, "its reservation ended at "+r.End.UTC().Format(time.RFC3339))
		} else {
			g.Await(jobs[i], job.Finished)
		}
		var started int64
		var name string
		if _, err := fmt.Sscanf(g.Read(jobs[i], "out"), "4 6 n[1-2] %d %s", &started, &name); err != nil {
			t.Fatalf("job %d printed %q and %q: %v", i, g.Read(jobs[i], "out"), g.Read(jobs[i], "err"), err)
		}
		delay := time.Unix(started, 0).Sub(r.Start)
		if t.Logf("job %d started %s into its booking", i, delay); delay < 0 || delay >= r.Length() || names[name] {
			t.Errorf("job %d did not run in its own booking, but in %s", i, name)
		}
		names[name] = true
	}
	testenv.Must(site.Order(t.Context(), reservation.Order{Reservation: bookings[2].ID, Command: "end", Action: reservation.Release, Commit: true}))
	g.Until("Slurm to have no reservation", func() bool {
		return cluster.Run("scontrol", "show", "reservation") == "No reservations in the system\n"
	})
}
