package ssh_test

import (
	"testing"
	"time"

	"gridgate/federation"
	"gridgate/federation/adapters/adaptertest"
	"gridgate/federation/adapters/ssh"
	"gridgate/federation/job"
	"gridgate/internal/testbed/sshd"
)

func optionsFor(server *sshd.Server) ssh.Options {
	// The folder's name is as awkward as an admin's may be.
	login := ssh.Login{Options: server.Login(), Dir: server.Dir + "/it's $jobs"}
	return ssh.Options{Login: login, Slots: 8, Poll: 200 * time.Millisecond}
}

func TestSuiteOnRealSSHD(t *testing.T) {
	t.Parallel()
	server := sshd.Start(t)
	adaptertest.Run(t, adaptertest.Harness{Open: func(*testing.T) federation.Backend { return ssh.New(optionsFor(server)) }})
}

func TestAllowance(t *testing.T) {
	t.Parallel()
	options := optionsFor(sshd.Start(t))
	adaptertest.RunAllowance(t, func(allowance job.Allowance) federation.Backend {
		options.Allowance = allowance
		return ssh.New(options)
	})
}
