package config

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"gridgate/federation/job"
)

// Backend is one site behind the gateway.
type Backend struct {
	// Name is also a queue.
	Name string `yaml:"name"`
	Type string `yaml:"type"`
	// Env is added to each job's environment.
	Env map[string]string `yaml:"env,omitempty"`
	// Slots defaults to the number of CPUs.
	Slots *int `yaml:"slots,omitempty"`
	// MaxQueued is how many slots' worth of jobs may wait at a site that has a queue.
	MaxQueued   *int  `yaml:"max_queued,omitempty"`
	MPILauncher Words `yaml:"mpi_launcher,omitempty"`
}

// Fork is the backend type that runs jobs on the gateway's own host.
const Fork = "fork"

var (
	backendTypes = []string{Fork}
	// backendName admits what a GRAM service, an RSL literal and an LDAP name can all hold.
	backendName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,62}$`)
)

func (c *Config) checkBackends(f *faults) {
	if len(c.Backends) == 0 {
		f.add("backends", "at least one is needed, such as {name: here, type: fork}")
	}
	for i, b := range c.Backends {
		key := fmt.Sprintf("backends[%d]", i)
		switch {
		case b.Name == "":
			f.add(key, "a backend needs a name")
		case !backendName.MatchString(b.Name):
			f.add(key+".name", "%q must start with a letter or digit, and hold at most 63 of those, dots, hyphens and underscores", b.Name)
		case b.Name == job.AnyQueue:
			f.add(key+".name", "%q is the queue that means any backend", b.Name)
		case slices.ContainsFunc(c.Backends[:i], func(other Backend) bool { return other.Name == b.Name }):
			f.add(key+".name", "another backend is already named %q", b.Name)
		}
		f.oneOf(key+".type", b.Type, backendTypes...)
		if b.Slots != nil {
			f.atLeast(key+".slots", int64(*b.Slots), 1)
		}
		if b.MaxQueued != nil && *b.MaxQueued != 0 {
			f.add(key+".max_queued", "a fork backend has no queue, so this can only be 0")
		}
		for name, value := range b.Env {
			if name == "" || strings.ContainsAny(name, "=\x00") || strings.Contains(value, "\x00") {
				f.add(key+".env", "%q cannot be set in an environment", name)
			}
		}
	}
}

func (c *Config) backendNames() []string {
	names := make([]string, len(c.Backends))
	for i, b := range c.Backends {
		names[i] = b.Name
	}
	return names
}
