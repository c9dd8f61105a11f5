package federation

import (
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"gridgate/federation/job"
	"gridgate/internal/broker/expression"
)

// Application is a program that a job can ask for by name.
type Application struct {
	Name, Version string
	Executable    string
	// Arguments go before the job's own, and Env under its own.
	Arguments []string
	Env       map[string]string
	Model     Model
}

// Model sizes a job on one backend, by expressions over the job's terms. An empty one leaves the job's own figure.
type Model struct {
	Slots, MemoryBytes string
	// Time is the run time that is expected and WallTime its limit, both in seconds.
	Time, WallTime string
}

// sized is a job as it would run on one backend. Its Spec is not to be changed.
type sized struct {
	*job.Spec
	// modelled is the run time by the model, or zero.
	modelled time.Duration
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

// sized applies the model of the job's application. Its error follows the backend's name.
func (m *member) sized(spec *job.Spec) (sized, error) {
	if known := m.application(spec); known != nil && known.Model != (Model{}) {
		return known.Model.apply(spec)
	}
	return sized{Spec: spec}, nil
}

func (model *Model) apply(spec *job.Spec) (sized, error) {
	size := sized{Spec: new(*spec)}
	for _, part := range []struct {
		formula string
		set     func(n float64)
	}{
		{model.Slots, func(n float64) { size.Slots = int(min(math.Ceil(n), math.MaxInt32)) }},
		{model.MemoryBytes, func(n float64) { size.MemoryBytes = int64(min(math.Ceil(n), 1<<62)) }},
		{model.WallTime, func(n float64) { size.WallTime = job.Seconds(min(math.Ceil(n), math.MaxInt32)) }},
		{model.Time, func(n float64) { size.modelled = time.Duration(min(n, math.MaxInt32) * float64(time.Second)) }},
	} {
		if part.formula == "" {
			continue
		}
		formula, err := expression.Formula(part.formula)
		var n float64
		if err == nil {
			n, err = formula.Of(spec.Wishes.Terms)
		}
		if err != nil {
			return sized{Spec: spec}, err
		}
		part.set(n)
	}
	size.Processes, size.Hosts = min(size.Processes, size.SlotCount()), min(size.Hosts, size.SlotCount())
	return size, nil
}

// resolve gives a job that names only an application this backend's program for it, and tells that the job's terms.
func (m *member) resolve(spec *job.Spec) {
	known := m.application(spec)
	if spec.Executable != "" || known == nil {
		return
	}
	env := map[string]string{"GRIDGATE_SLOTS": strconv.Itoa(spec.SlotCount())}
	for name, value := range spec.Wishes.Terms {
		env["GRIDGATE_TERM_"+strings.ToUpper(name)] = strconv.FormatFloat(value, 'f', -1, 64)
	}
	maps.Copy(env, known.Env)
	maps.Copy(env, spec.Environment)
	spec.Executable, spec.Arguments, spec.Environment = known.Executable, slices.Concat(known.Arguments, spec.Arguments), env
}
