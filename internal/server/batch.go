package server

import (
	"fmt"
	"time"

	"gridgate/federation"
	"gridgate/federation/adapters/gridengine"
	"gridgate/federation/adapters/htcondor"
	"gridgate/federation/adapters/pbs"
	"gridgate/federation/adapters/slurm"
	"gridgate/federation/adapters/ssh"
	"gridgate/internal/config"
)

// batchOptions serves every batch system, since their Options are one type.
func batchOptions(g *generation, b config.Backend) slurm.Options {
	options := slurm.Options{
		Owner: fmt.Sprintln(g.config.Hostname, g.config.SessionDir, b.Name), ClusterID: b.ClusterID,
		ToolsDir: b.ToolsDir, ToolsEnv: b.ToolsEnv, MPILauncher: b.MPILauncher, Unshared: b.Unshared(),
		Poll: time.Duration(b.Poll), CommandTimeout: time.Duration(b.CommandTimeout), ExitWait: time.Duration(b.ExitWait),
	}
	if b.SSH != nil {
		options.Host = ssh.NewHost(loginOf(g, b.SSH))
	}
	return options
}

func openSlurm(g *generation, b config.Backend) (federation.Backend, error) {
	return slurm.New(b.Queue, batchOptions(g, b)), nil
}

func openGridEngine(g *generation, b config.Backend) (federation.Backend, error) {
	return gridengine.New(gridengine.Cell{
		Queue: b.Queue, ParallelEnvironment: b.ParallelEnvironment, MPIEnvironment: b.MPIEnvironment,
		MemoryResource: b.MemoryResource, GPUResource: b.GPUResource,
	}, batchOptions(g, b)), nil
}

func openHTCondor(g *generation, b config.Backend) (federation.Backend, error) {
	return htcondor.New(batchOptions(g, b)), nil
}

func openPBS(g *generation, b config.Backend) (federation.Backend, error) {
	return pbs.New(b.Queue, batchOptions(g, b)), nil
}
