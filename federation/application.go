package federation

import (
	"maps"
	"slices"
	"strings"

	"gridgate/federation/job"
)

// Application is a program that a job can ask for by name.
type Application struct {
	Name, Version string
	Executable    string
	// Arguments go before the job's own, and Env under its own.
	Arguments []string
	Env       map[string]string
}

// application finds the first that a job's name and version admit.
func (m *member) application(spec *job.Spec) *Application {
	for i, known := range m.Applications {
		if strings.EqualFold(known.Name, spec.Application) && (spec.ApplicationVersion == "" || spec.ApplicationVersion == known.Version) {
			return &m.Applications[i]
		}
	}
	return nil
}

// resolve gives a job that names only an application this backend's program for it.
func (m *member) resolve(spec *job.Spec) {
	known := m.application(spec)
	if spec.Executable != "" || known == nil {
		return
	}
	env := map[string]string{}
	maps.Copy(env, known.Env)
	maps.Copy(env, spec.Environment)
	spec.Executable, spec.Arguments, spec.Environment = known.Executable, slices.Concat(known.Arguments, spec.Arguments), env
}
