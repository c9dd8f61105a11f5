package config

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"gridgate/federation/job"
)

// Backend is one site behind the gateway. Which keys apply depends on its type: see kinds.
type Backend struct {
	// Name is also a queue.
	Name string `yaml:"name,omitempty"`
	Type string `yaml:"type,omitempty"`
	// Publish shows the backend as a queue in LDAP and in the MDS4 index, and to strangers over BES.
	Publish bool `yaml:"publish,omitempty"`
	// OnHost is the host whose replicas drive a backend that is bound to one. By default that is the first to have it.
	OnHost string `yaml:"on_host,omitempty"`
	// Env is added to each job's environment.
	Env          map[string]string `yaml:"env,omitempty"`
	Applications []Application     `yaml:"applications,omitempty"`
	// Runtimes gives the file of each runtime environment's script, by its name.
	Runtimes map[string]string `yaml:"runtimes,omitempty"`

	// Slots is the size of a site that does not tell its own.
	Slots *int `yaml:"slots,omitempty"`
	// MaxQueued is how many slots' worth of jobs may wait at a site that has a queue.
	MaxQueued    *int     `yaml:"max_queued,omitempty"`
	MaxQueueTime Duration `yaml:"max_queue_time,omitempty"`
	// Queue is the site's own name for where jobs go.
	Queue string `yaml:"queue,omitempty"`
	// Poll is the rest between two status calls.
	Poll        Duration `yaml:"poll,omitempty"`
	MPILauncher Words    `yaml:"mpi_launcher,omitempty"`

	Limits Admission `yaml:"limits,omitempty"`
	Guard  *Guard    `yaml:"guard,omitempty"`

	JobLimits JobLimits `yaml:"job_limits,omitempty"`

	// Discovered marks one that Config.With has added, and Gone one of those that is no longer listed.
	Discovered bool `yaml:"-"`
	Gone       bool `yaml:"-"`

	Attributes `yaml:",inline"`
	Cluster    `yaml:",inline"`
	Grid       `yaml:",inline"`
}

// Application is a program that a job can ask a backend for by name.
type Application struct {
	Name       string            `yaml:"name"`
	Version    string            `yaml:"version,omitempty"`
	Executable string            `yaml:"executable"`
	Arguments  Words             `yaml:"arguments,omitempty"`
	Env        map[string]string `yaml:"env,omitempty"`
	Model      Model             `yaml:"model,omitempty"`
}

// Fork is the backend type that runs jobs on the gateway's own host.
const Fork = "fork"

// kind is what one type of backend takes beside commonKeys.
type kind struct {
	keys []string
	// check may be nil. Its key is the backend's own, such as backends[1].
	check func(c *Config, b *Backend, key string, f *faults)
}

var (
	commonKeys = append([]string{"name", "type", "publish", "env", "applications", "runtimes", "max_queued", "limits", "guard"}, attributeKeys...)
	queueKeys  = []string{"max_queue_time", "queue", "poll"}
	kinds      = joined(map[string]kind{Fork: {keys: []string{"slots", "mpi_launcher", "job_limits", "on_host"}, check: checkNoQueue}}, clusterKinds, gridKinds)

	// backendName admits what a GRAM service, an RSL literal and an LDAP name can all hold.
	backendName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,62}$`)
)

// HostBound reports whether its jobs can be followed only from the host that started them.
func (b *Backend) HostBound() bool { return slices.Contains(kinds[b.Type].keys, "on_host") }

func joined(all map[string]kind, more ...map[string]kind) map[string]kind {
	for _, some := range more {
		maps.Copy(all, some)
	}
	return all
}

func (c *Config) checkBackends(f *faults) {
	if len(c.Backends)+len(c.Discover) == 0 {
		f.add("backends", "at least one is needed, such as {name: here, type: fork}")
	}
	for i := range c.Backends {
		b, key := &c.Backends[i], fmt.Sprintf("backends[%d]", i)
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
		b.checkCommon(key, f)
		c.checkKind(b, key, f)
	}
}

func (b *Backend) checkCommon(key string, f *faults) {
	if b.Slots != nil {
		f.atLeast(key+".slots", int64(*b.Slots), 1)
	}
	if b.MaxQueued != nil {
		f.atLeast(key+".max_queued", int64(*b.MaxQueued), 0)
	}
	b.check(key, f)
	b.Limits.check(key+".limits", f)
	b.Guard.check(key+".guard", f)
	b.JobLimits.check(b.Type, key+".job_limits", f)
	checkEnv(b.Env, key+".env", f)
	for i, application := range b.Applications {
		key := fmt.Sprintf("%s.applications[%d]", key, i)
		if application.Name == "" || application.Executable == "" {
			f.add(key, "an application needs a name and an executable")
		}
		application.Model.check(key+".model", f)
		checkEnv(application.Env, key+".env", f)
	}
}

func checkEnv(env map[string]string, key string, f *faults) {
	for name, value := range env {
		if name == "" || strings.ContainsAny(name, "=\x00") || strings.Contains(value, "\x00") {
			f.add(key, "%q cannot be set in an environment", name)
		}
	}
}

func (c *Config) checkKind(b *Backend, key string, f *faults) {
	k, known := kinds[b.Type]
	if f.oneOf(key+".type", b.Type, slices.Sorted(maps.Keys(kinds))...); !known {
		return
	}
	for set := range f.lines {
		name, ours := strings.CutPrefix(set, key+".")
		if ours && !strings.ContainsAny(name, ".[") && !slices.Contains(commonKeys, name) && !slices.Contains(k.keys, name) {
			f.add(set, "a backend of type %s does not take this key", b.Type)
		}
	}
	if k.check != nil {
		k.check(c, b, key, f)
	}
}

func checkNoQueue(_ *Config, b *Backend, key string, f *faults) {
	if b.MaxQueued != nil && *b.MaxQueued != 0 {
		f.add(key+".max_queued", "a backend of type %s has no queue, so this can only be 0", b.Type)
	}
}

func (c *Config) backendNames() []string {
	names := make([]string, len(c.Backends))
	for i, b := range c.Backends {
		names[i] = b.Name
	}
	return names
}
