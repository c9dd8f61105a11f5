package speed_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"gridgate/arc/client"
	"gridgate/certs"
	"gridgate/internal/config"
	"gridgate/internal/e2e/rig"
	"gridgate/internal/testbed/arex"
	"gridgate/internal/testbed/gram5"
	"gridgate/internal/testbed/slurm"
	"gridgate/internal/testenv"
)

// clients is how many submit a burst at once.
const clients = 8

// BenchmarkGRAM has globusrun, with its own start-up and RSA work, drive a gateway and Globus's gatekeeper.
func BenchmarkGRAM(b *testing.B) {
	testenv.Program(b, "globusrun", "globus-gram-client-tools")
	const trips = 11
	jobs, s := scaled(*gramJobs), start(b)
	peer := gram5.Start(b, s.CA, s.Host(), s.Alice.DN)
	accepted, trip := newRow(b, "gram-accept", jobs, "jobs"), newRow(b, "gram-round-trip", trips, "jobs")
	for range *rounds {
		trip.add(s.roundTrip(s.Gatekeeper, trips), s.roundTrip(peer.Contact, trips))
		stop := s.profile("gram-accept")
		ours := s.burstOverGRAM(s.Gatekeeper, jobs)
		stop()
		accepted.add(ours, s.burstOverGRAM(peer.Contact, jobs))
	}
}

const trivialRSL = "&(executable=/bin/true)"

func (s site) globusrun(args ...string) string {
	result := s.Run(s.Alice, "globusrun", args...)
	if result.Code != 0 {
		s.b.Fatalf("globusrun %q: %+v", args, result)
	}
	return strings.TrimSpace(result.Stdout)
}

// roundTrip is the median, in milliseconds.
func (s site) roundTrip(contact string, trips int) float64 {
	s.globusrun("-q", "-r", contact, trivialRSL) // the first job may have to start a job manager
	times := make([]float64, trips)
	for i := range times {
		began := time.Now()
		s.globusrun("-o", "-r", contact, trivialRSL)
		times[i] = time.Since(began).Seconds() * 1000
	}
	return median(times)
}

// burstOverGRAM returns the jobs accepted a second, once the last of them have ended.
func (s site) burstOverGRAM(contact string, count int) float64 {
	jobs := make([]string, count)
	accepted := rate(s.b, count, clients, func(i int) error {
		printed, err := s.Command(s.Alice, "globusrun", "-q", "-F", "-r", contact, trivialRSL).Output()
		if jobs[i] = strings.TrimSpace(string(printed)); err != nil || !strings.HasPrefix(jobs[i], "https://") {
			return fmt.Errorf("globusrun printed %q, and ended with %w", printed, err)
		}
		return nil
	})
	for _, job := range jobs[max(0, count-2*clients):] {
		poll(s.b, "the end of "+job, func() bool {
			state := s.globusrun("-status", job)
			ended := strings.HasPrefix(state, "DONE")
			if !ended && !slices.Contains([]string{"UNSUBMITTED", "STAGE_IN", "PENDING", "ACTIVE", "STAGE_OUT"}, state) {
				s.b.Fatalf("%s is %s", job, state)
			}
			return ended
		})
	}
	return accepted
}

// BenchmarkARC gives each side a burst that keeps it busy for some seconds.
func BenchmarkARC(b *testing.B) {
	const lone = 5
	jobs, peerJobs, queries, s := scaled(3000), scaled(200), scaled(10_000), start(b)
	peer := arex.Start(b, s.CA, s.Host(), s.Alice.DN)
	burst := fmt.Sprintf("jobs; %d at A-REX", peerJobs)
	rows := []*row{
		newRow(b, "arc-accept", jobs, burst), newRow(b, "arc-completion", jobs, burst),
		newRow(b, "arc-latency", lone, "jobs"), newRow(b, "arc-status", queries, "queries"),
	}
	measure := func(url string, jobs int) []float64 {
		generator := s.generator(url, clients, trivial)
		latency := s.whole(generator.Lone(b.Context(), lone))
		accepted, completed := s.whole(generator.Accept(b.Context(), jobs)), s.whole(generator.Complete(b.Context()))
		answered := s.whole(generator.Query(b.Context(), queries))
		s.whole(generator.Clean(b.Context()))
		lister := testenv.Must(client.New(client.Options{URL: url, Trust: s.Trust(), Credential: func() *certs.Credential { return s.Alice.Proxy }}))
		defer lister.Close()
		poll(b, "the jobs to be removed", func() bool {
			left, err := lister.States(b.Context())
			if err != nil {
				b.Log(err) // A-REX now and then garbles a handshake
			}
			return err == nil && len(left) == 0
		})
		return []float64{accepted.PerSecond, completed.PerSecond, latency.MedianMS, answered.PerSecond}
	}
	for range *rounds {
		stop := s.profile("arc")
		ours := measure(s.URL+"/arex", jobs)
		stop()
		for i, theirs := range measure(peer.URL, peerJobs) {
			rows[i].add(ours[i], theirs)
		}
	}
}

// BenchmarkSlurm times the same short jobs on 8 slots, from the first submit until the last is known to have ended.
// With backfill, Slurm starts jobs on the ticks of two schedulers that drift apart, which scatters both rates.
func BenchmarkSlurm(b *testing.B) {
	for _, scheduler := range []string{"builtin", "backfill"} {
		b.Run(scheduler, func(b *testing.B) {
			cluster, jobs := slurm.StartWith(b, 8, "SchedulerType=sched/"+scheduler), scaled(*slurmJobs)
			s := start(b, rig.Backends(config.Backend{Name: backend, Type: config.Slurm, Cluster: config.Cluster{ToolsEnv: cluster.Env}}))
			completed, ours := newRow(b, "slurm-"+scheduler, jobs, "jobs"), s.generator(s.URL, 1, trivial)
			for range *rounds {
				began := time.Now()
				for range jobs {
					cluster.Run("sbatch", "--output=/dev/null", "--wrap=/bin/true")
				}
				for cluster.Run("squeue", "-h") != "" {
					<-time.After(100 * time.Millisecond) // each look starts a process
				}
				direct := float64(jobs) / time.Since(began).Seconds()
				s.whole(ours.Accept(b.Context(), jobs))
				completed.add(s.whole(ours.Complete(b.Context())).PerSecond, direct)
			}
		})
	}
}
