package ssh_test

import (
	"testing"
	"time"

	"gridgate/federation"
	"gridgate/federation/adapters/adaptertest"
	"gridgate/federation/adapters/internal/batchtest"
	"gridgate/federation/adapters/slurm"
	"gridgate/federation/adapters/ssh"
	"gridgate/federation/job"
	testbed "gridgate/internal/testbed/slurm"
	"gridgate/internal/testbed/sshd"
	"gridgate/internal/testenv"
)

// This takes up to 90 s, as Slurm's shortest limit is a minute. The nodes cannot see the gateway's files.
func TestSuiteOnRealSlurmThroughItsLoginNode(t *testing.T) {
	t.Parallel()
	server := sshd.Start(t)
	cluster := testbed.StartWith(t, 48)
	open := func(partition, toolsDir string) federation.Backend {
		host := ssh.NewHost(optionsFor(server).Login)
		return slurm.New(partition, slurm.Options{Host: host, ToolsDir: toolsDir, ToolsEnv: cluster.Env, Poll: 500 * time.Millisecond})
	}
	for words, backend := range map[string]federation.Backend{"nope": open("nope", ""), "set tools_dir": open("main", "/no/such/folder")} {
		_, err := backend.Probe(t.Context())
		testenv.WantError(t, err, words)
		backend.Close()
	}
	// Only Slurm knows that one process cannot have the slots of two nodes.
	s := batchtest.Start(t, open("main", ""))
	_, err := s.Offers(t.Context(), s.Alice, federation.Inquiry{Spec: job.Spec{Executable: "true", Slots: 30}})
	testenv.WantError(t, err, "node configuration is not available")
	// It also knows when the other user's GPUs come free.
	gate := testenv.NewGate(t, s.Shared, "gpus")
	cluster.Run("sbatch", "--gpus=2", "--time=90", "--output=/dev/null", "--wrap="+gate.Wait())
	gate.Reached()
	offers := testenv.Must(s.Offers(t.Context(), s.Alice, federation.Inquiry{Spec: job.Spec{Executable: "true", GPUs: 1}}))
	testenv.WantEqual(t, time.Until(offers[0].Start).Round(10*time.Minute), 90*time.Minute)
	gate.Open()

	adaptertest.Run(t, adaptertest.Harness{Open: func(*testing.T) federation.Backend {
		return batchtest.Before(open("main", ""), func(task *federation.Task) error { return cluster.Hide(task.Account.Sessions) })
	}})
}
