package server

import (
	"time"

	"gridgate/federation"
	"gridgate/federation/adapters/ssh"
	"gridgate/internal/config"
	"gridgate/internal/sshconn"
)

func loginOf(g *generation, l *config.Login) ssh.Login {
	return ssh.Login{
		Options: sshconn.Options{Address: l.Host, User: l.User, KeyFile: l.Key, HostKey: l.HostKey, KnownHosts: l.KnownHosts},
		Dir:     l.Dir, MapAccounts: l.MapAccounts, MaxBytes: int64(g.config.Limits.StagedBytes),
	}
}

func openSSH(g *generation, b config.Backend) (federation.Backend, error) {
	return ssh.New(ssh.Options{
		Login: loginOf(g, b.SSH), Slots: slotsOf(b), MPILauncher: b.MPILauncher, Poll: time.Duration(b.Poll), Allowance: allowanceOf(&b.JobLimits),
	}), nil
}
