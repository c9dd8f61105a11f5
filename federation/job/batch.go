package job

import (
	"cmp"
	"slices"
	"strings"
)

// Batch is what a site's admin adds to a job's submission to a batch system.
type Batch struct {
	ChargeAccount string `json:"charge_account,omitempty" yaml:"charge_account,omitempty"`
	QOS           string `json:"qos,omitempty" yaml:"qos,omitempty"`
	// Flags go to the submit command as they are, one word each.
	Flags []string `json:"flags,omitempty" yaml:"flags,omitempty"`
	// Prologue is shell text that runs before the program, and can change its environment.
	Prologue string `json:"prologue,omitempty" yaml:"prologue,omitempty"`
}

// BatchRule is an identity's Batch on some backends.
type BatchRule struct {
	Batch `yaml:",inline"`
	// Backends is empty where it holds on all.
	Backends []string `json:"backends,omitempty" yaml:"backends,omitempty"`
}

// BatchOn settles a job's Batch on a backend that has its own. The owner's rules beat the job's project,
// which beats the backend's account. Flags and prologues add up.
func (j *Job) BatchOn(backend string, own Batch) Batch {
	own.ChargeAccount = cmp.Or(j.Spec.Project, own.ChargeAccount)
	for _, rule := range j.Grant.Batch {
		if len(rule.Backends) == 0 || slices.Contains(rule.Backends, backend) {
			own = Batch{
				ChargeAccount: cmp.Or(rule.ChargeAccount, own.ChargeAccount), QOS: cmp.Or(rule.QOS, own.QOS),
				Flags: slices.Concat(own.Flags, rule.Flags), Prologue: strings.Trim(own.Prologue+"\n"+rule.Prologue, "\n"),
			}
		}
	}
	return own
}
