package federation

import (
	"context"
	"errors"

	"gridgate/certs"
	"gridgate/federation/job"
)

// Renew replaces a job's delegated proxy, also in the file that the running job reads.
func (f *Federation) Renew(ctx context.Context, who certs.Identity, id job.ID, proxy *certs.Credential) error {
	j, err := f.renewSecrets(ctx, who, id, proxy, func(*secrets) {})
	if err == nil && j.Spec.Sweep != nil {
		return f.eachRerunnable(ctx, id, func(member job.ID) error { return f.Renew(ctx, who, member, proxy) })
	}
	if err != nil || !holdsSlots(j.State) {
		return err
	}
	m, task, err := f.task(ctx, j)
	if err != nil {
		return err
	}
	if err := f.installProxy(ctx, task.Workspace); err != nil || !atBackend(j.State) {
		return err
	}
	return m.control(ctx, task, job.Renew)
}

// RenewToken replaces the bearer token of each of a job's transfers that has one.
func (f *Federation) RenewToken(ctx context.Context, who certs.Identity, id job.ID, token string) error {
	j, err := f.renewSecrets(ctx, who, id, nil, func(kept *secrets) {
		for key, login := range kept.Logins {
			if login.Token != "" {
				kept.Logins[key] = job.Login{Token: token}
			}
		}
	})
	if err != nil || j.Spec.Sweep == nil {
		return err
	}
	return f.eachRerunnable(ctx, id, func(member job.ID) error { return f.RenewToken(ctx, who, member, token) })
}

func (f *Federation) renewSecrets(ctx context.Context, who certs.Identity, id job.ID, proxy *certs.Credential, edit func(*secrets)) (*job.Job, error) {
	return f.updateAsOwner(ctx, who, id, "renew", func(d *draft) error {
		kept, err := f.secretsOf(ctx, d.Job)
		if err != nil {
			return err
		}
		edit(kept)
		return f.keepSecrets(d, kept, proxy)
	})
}

// eachRerunnable includes the members that have failed, since an expired credential is why many are run again.
func (f *Federation) eachRerunnable(ctx context.Context, sweep job.ID, act func(job.ID) error) error {
	return f.eachMember(ctx, memberIndex+string(sweep), func(id job.ID) error {
		member, _, err := f.load(ctx, id)
		if err != nil || member.State == job.Cancelled || (member.State.Final() && member.Succeeded()) {
			return err
		}
		return act(id)
	})
}

func (f *Federation) renewAll(ctx context.Context, who certs.Identity, delegation job.ID, renew func(job.ID) error) error {
	return f.eachMember(ctx, delegationIndex+string(delegation), func(id job.ID) error {
		// A new delegation has no jobs, so whoever may submit can make one.
		if err := who.Need(certs.Modify); err != nil {
			return err
		}
		// One job that has gone, or whose site cannot take the proxy, must not fail the others.
		err := renew(id)
		if refusal, refused := errors.AsType[*job.Error](err); refused {
			f.log.Info("a job's credential was not renewed", "job", id, "error", refusal)
			return nil
		}
		return err
	})
}

// RenewAll is Renew for the unfinished jobs that were submitted with a delegation.
func (f *Federation) RenewAll(ctx context.Context, who certs.Identity, delegation job.ID, proxy *certs.Credential) error {
	return f.renewAll(ctx, who, delegation, func(id job.ID) error { return f.Renew(ctx, who, id, proxy) })
}

// RenewAllTokens is RenewToken for them.
func (f *Federation) RenewAllTokens(ctx context.Context, who certs.Identity, delegation job.ID, token string) error {
	return f.renewAll(ctx, who, delegation, func(id job.ID) error { return f.RenewToken(ctx, who, id, token) })
}
