package federation

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strings"

	"gridgate/certs"
	"gridgate/federation/job"
)

// idVariable holds the id by which the job's owner knows it, at the first gateway.
const idVariable = "GRIDGATE_JOB_ID"

// A job carries its route in its environment, which every protocol has and any site in between passes on.
const (
	viaVariable   = "GRIDGATE_VIA"
	ownerVariable = "GRIDGATE_OWNER"
	voVariable    = "GRIDGATE_VO"
	// These hold what a job from GridWay asks of the backends at each level.
	requirementsVariable = "GRIDGATE_REQUIREMENTS"
	rankVariable         = "GRIDGATE_RANK"
	// SenderVariable holds the word under which a parent asks for its Share.
	SenderVariable = "GRIDGATE_SENDER"
)

// takeRoute moves the route out of a new job's environment, and returns whose job it is. The claim of an
// owner counts only from a gateway that the site believes.
func (f *Federation) takeRoute(j *job.Job, caller certs.Identity) (certs.Identity, error) {
	env := j.Spec.Environment
	via, owner := strings.Fields(env[viaVariable]), env[ownerVariable]
	if len(via) == 0 && owner == "" {
		return caller, nil
	}
	j.Spec.Environment = maps.Clone(env)
	delete(j.Spec.Environment, viaVariable)
	delete(j.Spec.Environment, ownerVariable)
	delete(j.Spec.Environment, voVariable)
	delete(j.Spec.Environment, SenderVariable)
	delete(j.Spec.Environment, requirementsVariable)
	delete(j.Spec.Environment, rankVariable)
	if requirements, rank := env[requirementsVariable], env[rankVariable]; j.Spec.GridWay == nil && requirements+rank != "" {
		j.Spec.GridWay = &job.GridWay{Requirements: requirements, Rank: rank}
	}
	if slices.Contains(via, f.id) {
		return caller, job.Errorf(job.Unsupported, "the job has passed this gateway before: the gateways' backends form a cycle")
	}
	j.Via, j.Sender = via, env[SenderVariable]
	var err error
	caller, j.Agent, err = f.actingFor(caller, owner, env[voVariable])
	return caller, err
}

// actingFor is the owner whom a parent gateway names, and the parent's own name. Anybody else acts for itself.
func (f *Federation) actingFor(caller certs.Identity, owner, vo string) (who certs.Identity, agent string, err error) {
	if !caller.Gateway || owner == "" || owner == caller.Name {
		return caller, "", nil
	}
	if identify := f.current.Load().Identify; identify != nil {
		if own, err := identify(owner, vo); err == nil {
			return own, caller.Name, nil
		} else if !errors.Is(err, certs.ErrUnmapped) {
			return caller, "", job.Errorf(job.Denied, "%v", err)
		}
	}
	// The parent could have sent the work as its own, so its mapping grants nothing new.
	who = caller
	who.Name, who.VO = owner, cmp.Or(vo, caller.VO)
	return who, caller.Name, nil
}

// Forwarded is the environment for a job that is handed to another grid: the job's own, what its backend
// adds, and its route.
func (t *Task) Forwarded() map[string]string {
	env := map[string]string{idVariable: string(t.Job.ID)}
	maps.Copy(env, t.Env)
	maps.Copy(env, t.Spec.Environment)
	env[viaVariable], env[ownerVariable] = strings.Join(append(slices.Clone(t.Job.Via), t.gateway), " "), t.Job.Owner
	if gw := t.Spec.GridWay; gw != nil {
		env[requirementsVariable], env[rankVariable] = gw.Requirements, gw.Rank
	}
	if delete(env, voVariable); t.Job.VO != "" {
		env[voVariable] = t.Job.VO
	}
	return env
}
