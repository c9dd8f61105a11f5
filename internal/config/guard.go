package config

import "gridgate/internal/broker/expression"

// Admission is how much of a backend the grid may have.
type Admission struct {
	MaxUsers     int64 `yaml:"max_users,omitempty"`
	MaxJobs      int64 `yaml:"max_jobs,omitempty"`
	MaxGridUsers int64 `yaml:"max_grid_users,omitempty"`
	MaxGridJobs  int64 `yaml:"max_grid_jobs,omitempty"`
	// WhenFull is wait, or Refuse.
	WhenFull string `yaml:"when_full,omitempty"`
}

// Refuse is a value of Admission.WhenFull.
const Refuse = "refuse"

// Guard closes a backend while its owner needs it.
type Guard struct {
	Probe   Words    `yaml:"probe,omitempty"`
	Every   Duration `yaml:"every,omitempty"`
	Cancel  string   `yaml:"cancel,omitempty"`
	Suspend string   `yaml:"suspend,omitempty"`
	Resume  string   `yaml:"resume,omitempty"`
}

func (a *Admission) check(key string, f *faults) {
	for name, limit := range map[string]int64{"max_users": a.MaxUsers, "max_jobs": a.MaxJobs, "max_grid_users": a.MaxGridUsers, "max_grid_jobs": a.MaxGridJobs} {
		// A 0 that was meant as "none" must not be taken for "no limit".
		if _, set := f.lines[key+"."+name]; set && limit < 1 {
			f.add(key+"."+name, "must be at least 1: leave it out for no limit, or drain the backend")
		}
	}
	if a.WhenFull != "" {
		f.oneOf(key+".when_full", a.WhenFull, "wait", Refuse)
	}
}

func (g *Guard) check(key string, f *faults) {
	if g == nil {
		return
	}
	if g.Cancel+g.Suspend == "" && (g.Resume != "" || len(g.Probe) == 0) {
		f.add(key, "a guard needs cancel or suspend")
	}
	for name, text := range map[string]string{"cancel": g.Cancel, "suspend": g.Suspend, "resume": g.Resume} {
		if text != "" {
			_, err := expression.Condition(text)
			f.check(key+"."+name, err)
		}
	}
}
