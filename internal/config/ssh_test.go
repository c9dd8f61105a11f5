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

func TestJobLimits(t *testing.T) {
	for keys, want := range map[string]string{
		"type: fork, job_limits: {cpu_time: 2h, memory: 4GiB, processes: 64, nice: 0, disk: 10GB, cgroup: none}": "",
		"type: slurm, job_limits: {nice: 5}":     "a backend of type slurm does not take this key",
		"type: fork, job_limits: {memory: 512}":  "job_limits.memory: must be from 1MiB",
		"type: fork, job_limits: {processes: 0}": "job_limits.processes: must be from 1",
		"type: fork, job_limits: {nice: -5}":     "job_limits.nice: must be from 0 to 19",
		"type: ssh, job_limits: {cgroup: /x}":    "job_limits.cgroup: is for fork backends",
	} {
		_, _, err := load(t, least+"  - {name: b, "+keys+"}\n")
		testenv.WantError(t, err, want)
	}
}
