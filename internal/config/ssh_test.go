package config_test

import (
	"testing"

	"gridgate/internal/testenv"
)

func TestSSHSettings(t *testing.T) {
	c, dir, err := load(t, least+"  - {name: b, type: pbs, ssh: {host: '[::1]:2222', user: grid, key: id, known_hosts: hosts, dir: jobs}}\n")
	testenv.Check(t, err)
	login := c.Backends[1].SSH
	testenv.WantEqual(t, []string{login.Key, login.KnownHosts, login.Dir}, []string{dir + "/id", dir + "/hosts", "jobs"})

	for keys, want := range map[string]string{
		"type: ssh":                          "a backend of type ssh needs ssh:",
		"type: fork, ssh: {host: h}":         "a backend of type fork does not take this key",
		"type: htcondor, queue: q":           "a backend of type htcondor does not take this key",
		"type: ssh, ssh: {host: me@h}":       `ssh.host: "me@h" must be a host's name`,
		"type: slurm, ssh: {user: root}":     "ssh.user: name an ordinary account",
		"type: ssh, ssh: {host: h}":          "give either host_key or known_hosts",
		"type: ssh, ssh: {key: /etc/passwd}": "run chmod o= on it",
		"type: ssh, ssh: {host_key: x}":      "ssh.host_key: must be a public key",
		"type: ssh, ssh: {dir: ~/jobs}":      "leave out the ~",
	} {
		_, _, err := load(t, least+"  - {name: b, "+keys+"}\n")
		testenv.WantError(t, err, want)
	}
}
