package config

import (
	"path"
	"slices"

	"gridgate/federation/job"
)

// The types of batch system.
const (
	Slurm      = "slurm"
	GridEngine = "gridengine"
	HTCondor   = "htcondor"
	PBS        = "pbs"
)

// Cluster holds the keys of batch systems and plain hosts.
type Cluster struct {
	job.Batch `yaml:",inline"`

	SSH *Login `yaml:"ssh,omitempty"`
	// ToolsDir and ToolsEnv are the folder and the environment of the batch system's commands.
	ToolsDir string            `yaml:"tools_dir,omitempty"`
	ToolsEnv map[string]string `yaml:"tools_env,omitempty"`
	// SharedFS says that workers see the session directory. It defaults to true.
	SharedFS *bool `yaml:"shared_fs,omitempty"`
	// ClusterID replaces the name under which backends share a cluster's slots.
	ClusterID      string   `yaml:"cluster_id,omitempty"`
	CommandTimeout Duration `yaml:"command_timeout,omitempty"`
	// ExitWait is how long a job may be gone from the queue with no exit record.
	ExitWait Duration `yaml:"exit_wait,omitempty"`

	// These are the names that a Grid Engine site chooses for itself.
	ParallelEnvironment string `yaml:"parallel_environment,omitempty"`
	MPIEnvironment      string `yaml:"mpi_environment,omitempty"`
	MemoryResource      string `yaml:"memory_resource,omitempty"`
	GPUResource         string `yaml:"gpu_resource,omitempty"`
}

var batchKeys = slices.Concat(queueKeys, []string{
	"charge_account", "qos", "flags", "prologue", "mpi_launcher",
	"ssh", "tools_dir", "tools_env", "shared_fs", "cluster_id", "command_timeout", "exit_wait",
})

var clusterKinds = map[string]kind{
	Slurm: {keys: batchKeys, check: checkBatch},
	GridEngine: {
		keys:  slices.Concat(batchKeys, []string{"parallel_environment", "mpi_environment", "memory_resource", "gpu_resource"}),
		check: checkBatch,
	},
	HTCondor: {keys: batchKeysBut("queue", "qos"), check: checkBatch},
	PBS:      {keys: batchKeysBut("qos"), check: checkBatch},
	SSH:      {keys: []string{"ssh", "slots", "poll", "prologue", "mpi_launcher", "job_limits"}, check: checkPlainHost},
}

func batchKeysBut(lacking ...string) []string {
	return slices.DeleteFunc(slices.Clone(batchKeys), func(key string) bool { return slices.Contains(lacking, key) })
}

// IsBatch reports whether the backend is a batch system.
func (b *Backend) IsBatch() bool { return slices.Contains(kinds[b.Type].keys, "shared_fs") }

// Unshared reports whether the job's script must carry its files.
func (c *Cluster) Unshared() bool { return c.SharedFS != nil && !*c.SharedFS }

func checkBatch(c *Config, b *Backend, key string, f *faults) {
	b.SSH.check(key+".ssh", f)
	checkEnv(b.ToolsEnv, key+".tools_env", f)
	if b.ToolsDir != "" && !path.IsAbs(b.ToolsDir) {
		f.add(key+".tools_dir", "%q must be an absolute path, as it may be on another host", b.ToolsDir)
	}
	if b.Unshared() && len(c.Listen.HTTPS) == 0 {
		f.add(key+".shared_fs", "workers fetch and return a job's files over HTTPS, so listen.https is needed")
	}
}

// files lists the paths on the gateway's host, which Load makes absolute.
func (c *Cluster) files() []*string {
	if c.SSH == nil {
		return nil
	}
	return []*string{&c.SSH.Key, &c.SSH.KnownHosts}
}
