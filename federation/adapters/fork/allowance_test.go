package fork_test

import (
	"crypto/rand"
	"os"
	"path/filepath"
	"testing"

	"gridgate/federation"
	"gridgate/federation/adapters/adaptertest"
	"gridgate/federation/adapters/fork"
	"gridgate/federation/job"
	"gridgate/internal/fedtest"
	"gridgate/internal/testenv"
)

func TestAllowanceWithoutCgroups(t *testing.T) {
	t.Parallel()
	adaptertest.RunAllowance(t, func(a job.Allowance) federation.Backend { return fork.New(fork.Options{Slots: 8, Allowance: a}) })
}

func TestAllowanceWithCgroups(t *testing.T) {
	t.Parallel()
	dir := "/sys/fs/cgroup/gridgate-test-" + rand.Text()
	if err := fork.CheckCgroup(dir); err != nil {
		t.Skip(err)
	}
	t.Cleanup(func() {
		// A site may stop before it has released its last job.
		left, _ := filepath.Glob(dir + "/job-*")
		if len(left) > 2 {
			t.Errorf("the cgroups %s were not removed", left)
		}
		for _, cgroup := range append(left, dir) {
			testenv.Check(t, os.Remove(cgroup))
		}
	})
	open := func(a job.Allowance) federation.Backend {
		return fork.New(fork.Options{Slots: 8, Allowance: a, Cgroup: dir})
	}
	adaptertest.RunAllowance(t, open)

	s := fedtest.New(t).Start(federation.BackendSettings{Name: "here", Type: "fork", Backend: open(job.Allowance{Processes: 9})})
	id := s.Accept(fedtest.Shell(`ls /proc/$$/fd; cd /sys/fs/cgroup$(sed -n s/^0:://p /proc/self/cgroup); cat pids.max; [ -w pids.max ] || echo kept`))
	s.Await(id, job.Finished)
	testenv.WantEqual(t, s.Read(id, "out"), "0\n1\n2\n9\nkept\n")
}

func TestAFolderThatIsNoCgroupIsNamed(t *testing.T) {
	_, err := fork.New(fork.Options{Cgroup: t.TempDir()}).Probe(t.Context())
	testenv.WantError(t, err, "is no cgroup of version 2")
}
