package federation

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"time"

	"gridgate/certs"
	"gridgate/federation/job"
	"gridgate/internal/codec"
	"gridgate/internal/store"
)

// Submission is a request to run a job.
type Submission struct {
	// ID comes from NewID, for a front that must know it beforehand.
	ID    job.ID
	Spec  job.Spec
	Front string
	Notes map[string]string
	// Source is the description as it came, with its secrets removed.
	Source Source
	// Key makes the submission safe to repeat: the owner's next one with this key returns the same job.
	Key string
	// Credential is the owner's delegated proxy.
	Credential *certs.Credential
	// CommitWithin holds the job until Commit, and fails it if that takes longer.
	CommitWithin time.Duration
	Callbacks    []job.Callback
	// Delegation names the Resource that Credential came from, for RenewAll.
	Delegation job.ID
	// PauseAt makes the job wait there until Release.
	PauseAt   job.Pause
	DestroyAt time.Time
	// DryRun makes every check, stores nothing and returns no job.
	DryRun bool
}

// Source is a job description in its own language.
type Source struct {
	Language string `json:"language"`
	Text     []byte `json:"text"`
}

var errLimitedProxy = job.Errorf(job.Denied, "a limited proxy may not submit jobs here: use a full one")

func maySubmit(who certs.Identity) error {
	if who.QueryOnly {
		return errLimitedProxy
	}
	return who.Need(certs.Create)
}

// Submit accepts a job. It returns only once the job is durable.
func (f *Federation) Submit(ctx context.Context, who certs.Identity, submission Submission) (*job.Job, error) {
	j, err := f.accept(ctx, who, submission)
	// A caller with a key may be repeating a submission that was accepted, and must not take the job elsewhere.
	if errors.Is(err, store.ErrUnavailable) && submission.Key == "" {
		f.log.Warn("a job was refused", "owner", who.Name, "error", err)
		return nil, job.Errorf(job.Closed, "%s", job.AsError(err).Message)
	}
	return j, err
}

func (f *Federation) accept(ctx context.Context, who certs.Identity, submission Submission) (*job.Job, error) {
	if err := maySubmit(who); err != nil {
		return nil, err
	}
	defer f.rush.enter()()
	repeatKey := repeatKeyOf(who.Name, submission.Key)
	if first, err := f.repeated(ctx, repeatKey); first != nil || err != nil {
		return first, err
	}
	d, err := f.draftJob(who, &submission)
	if err != nil {
		return nil, err
	}
	if err := f.claim(ctx, d); err != nil {
		return f.repeatedOr(ctx, repeatKey, err)
	}
	if err := f.admit(ctx, d.Job, submission.Credential); err != nil || submission.DryRun {
		if !submission.DryRun && isTogether(d.Job) {
			f.letDownOthers(ctx, d.Job, "was refused ("+job.AsError(err).Message+")")
		}
		return nil, err
	}
	if isTogether(d.Job) {
		if err := f.join(ctx, d.Job); err != nil {
			return f.repeatedOr(ctx, repeatKey, err)
		}
	}
	d.indexUploads()
	standing, err := f.standingCallbacks(ctx, d.Owner)
	if err != nil {
		return nil, err
	}
	d.Callbacks = append(d.Callbacks, standing...)
	if repeatKey != "" {
		d.RepeatKey = repeatKey
		d.beside = append(d.beside, store.Write{Key: store.Key{Kind: repeatKind, ID: repeatKey}, Value: []byte(d.ID)})
	}
	if err = explainFull(f.write(ctx, d)); job.HasCode(err, job.OverLimit) {
		return nil, err
	}
	if errors.Is(err, store.ErrConflict) && d.Claim != nil {
		return f.repeatedOr(ctx, repeatKey, errTicketUsed)
	} else if errors.Is(err, store.ErrConflict) {
		return f.repeatedOr(ctx, repeatKey, fmt.Errorf("storing job %s: %w", d.ID, err))
	}
	if err != nil {
		return nil, fmt.Errorf("storing job %s: %w", d.ID, err)
	}
	auditJob(ctx, "submit", d.Job)
	return d.Job, nil
}

func (f *Federation) draftJob(who certs.Identity, submission *Submission) (*draft, error) {
	j := &job.Job{
		ID: submission.ID, Spec: submission.Spec, Front: submission.Front, Notes: submission.Notes,
		Callbacks: slices.Clone(submission.Callbacks), AwaitsCommit: submission.CommitWithin > 0,
		Delegation: submission.Delegation, PauseAt: submission.PauseAt, DestroyAt: submission.DestroyAt,
	}
	who, err := f.takeRoute(j, who)
	if err != nil {
		return nil, err
	}
	j.Owner, j.VO, j.Account = who.Name, who.VO, who.Account
	j.Grant = grantOf(who)
	if j.ID == "" {
		j.ID = f.NewID()
	} else if !validID.MatchString(string(j.ID)) || refuseMember(j.ID) != nil {
		return nil, job.Errorf(job.Invalid, "%q cannot be a job's id", j.ID)
	}
	if wishes := &j.Spec.Wishes; wishes.Within > 0 {
		wishes.Deadline, wishes.Within = f.now().Add(wishes.Within.Duration()), 0
	}
	if j.AwaitsCommit {
		j.Deadline = f.now().Add(submission.CommitWithin)
	}
	d := &draft{Job: j, ceilings: f.jobCeilings(j.Owner)}
	if len(submission.Source.Text) > 0 {
		d.beside = append(d.beside, store.Write{Key: keyOf(sourceKind, j.ID), Value: codec.Encode(&submission.Source)})
	}
	kept := secrets{Logins: takeLogins(&j.Spec)}
	if submission.Credential == nil && len(kept.Logins) == 0 {
		return d, nil
	}
	return d, f.keepSecrets(d, &kept, submission.Credential)
}

func grantOf(who certs.Identity) job.Grant {
	return job.Grant{Account: who.Account, Accounts: who.Accounts, Backends: who.Backends, Batch: who.Batch, Standing: who.Standing}
}

func (f *Federation) jobCeilings(owner string) map[counter]int64 {
	limits := f.current.Load().Limits
	return map[counter]int64{{siteCounters, unfinishedCounter}: limits.Jobs, {ownerCounters, owner}: limits.JobsPerIdentity}
}

// explainFull names the limit that jobCeilings has enforced, and leaves any other error as it is.
func explainFull(err error) error {
	switch full, isFull := errors.AsType[*store.FullError](err); {
	case !isFull:
		return err
	case full.Count.Group == ownerCounters:
		return job.Errorf(job.OverLimit, "you have %d unfinished jobs, which is the limit (limits.jobs_per_identity)", full.Count.Max)
	default:
		return job.Errorf(job.OverLimit, "the site has %d unfinished jobs, which is the limit (limits.jobs)", full.Count.Max)
	}
}

func repeatKeyOf(owner, key string) string {
	if key == "" {
		return ""
	}
	sum := sha256.Sum256([]byte(owner + "\x00" + key))
	return hex.EncodeToString(sum[:])
}

// repeatedOr is for an error that the first submission under the same key would have caused.
func (f *Federation) repeatedOr(ctx context.Context, repeatKey string, cause error) (*job.Job, error) {
	if first, err := f.repeated(ctx, repeatKey); first != nil || err != nil {
		return first, err
	}
	return nil, cause
}

// repeated returns the job that was submitted under a key, if any.
func (f *Federation) repeated(ctx context.Context, repeatKey string) (*job.Job, error) {
	if repeatKey == "" {
		return nil, nil
	}
	record, err := f.store.Get(ctx, store.Key{Kind: repeatKind, ID: repeatKey})
	if errors.Is(err, store.ErrNotFound) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	// The first submission may still be syncing, and be lost.
	if err := f.synced(ctx); err != nil {
		return nil, err
	}
	if isRetired(record.Value) {
		return nil, errKeyRetired
	}
	j, _, err := f.load(ctx, job.ID(record.Value))
	if job.HasCode(err, job.NotFound) {
		return nil, errKeyRetired
	}
	return j, err
}
