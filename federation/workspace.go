package federation

import (
	"context"
	"errors"
	"path/filepath"
	"sync/atomic"

	"gridgate/certs"
	"gridgate/federation/job"
	"gridgate/internal/runas"
)

// Workspace is a job's place on the gateway's host.
type Workspace struct {
	Job     *job.Job
	Account *runas.Account
	// Spec is the job's, with its markers expanded and its logins in place.
	Spec job.Spec
	// Session, Home and Directory are the session directory, job.HomeDir and the working directory.
	Session, Home, Directory string
	// Control is a folder beside Session for the proxy and the backend's records. No endpoint serves it.
	Control string
	// Credential is the delegated proxy, or nil.
	Credential *certs.Credential
	// Moved, if it is set, is where the Stager counts the bytes that it moves.
	Moved *atomic.Int64
}

// Resolve makes a path from the working directory absolute.
func (w *Workspace) Resolve(path string) string { return resolve(w.Directory, path) }

// inSession turns a path from the working directory into one from the session directory.
func (w *Workspace) inSession(path string) (relative string, inside bool) {
	relative, err := filepath.Rel(w.Session, w.Resolve(path))
	return relative, err == nil && filepath.IsLocal(relative)
}

// ProxyFile is where a job finds its delegated proxy.
func (w *Workspace) ProxyFile() string { return filepath.Join(w.Control, "proxy") }

func resolve(base, path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(base, path)
}

// Workspace gives access to a job's files.
func (f *Federation) Workspace(ctx context.Context, who certs.Identity, id job.ID) (*Workspace, error) {
	j, err := f.Job(ctx, who, id)
	if err != nil {
		return nil, err
	}
	return f.workspace(ctx, j)
}

func (f *Federation) workspace(ctx context.Context, j *job.Job) (*Workspace, error) {
	w, err := f.bareWorkspace(ctx, j)
	if err != nil {
		return nil, err
	}
	kept, err := f.secretsOf(ctx, j)
	if err != nil {
		return nil, err
	}
	kept.giveLogins(&j.Spec, &w.Spec)
	w.Credential, err = f.proxies.parse(kept.Proxy)
	return w, err
}

// bareWorkspace leaves out the secrets.
func (f *Federation) bareWorkspace(ctx context.Context, j *job.Job) (*Workspace, error) {
	account, err := f.account(ctx, j.Account)
	if err != nil {
		return nil, err
	}
	session := filepath.Join(account.Sessions, string(j.ID))
	w := &Workspace{Job: j, Account: account, Session: session, Home: session, Control: session + ".control"}
	if attempt := j.Attempt(); j.Spec.StartInHome && account.Home != "" && (attempt == nil || !attempt.Remote) {
		w.Home = account.Home
	}
	w.Spec = j.Spec.Expand(job.Places{Home: w.Home, Session: w.Session})
	w.Directory = resolve(w.Home, w.Spec.Directory)
	return w, nil
}

func (f *Federation) account(ctx context.Context, name string) (*runas.Account, error) {
	account, err := f.accounts.As(ctx, name)
	if errors.Is(err, runas.ErrBadAccount) {
		return nil, job.Errorf(job.Denied, "the site's mapping is wrong: %v", err)
	}
	return account, err
}

// installProxy writes the job's proxy file, and writes it again if a renewal came meanwhile.
func (f *Federation) installProxy(ctx context.Context, w *Workspace) error {
	if err := w.Account.MkdirAll(ctx, runas.Path{Name: w.Control}); err != nil {
		return err
	}
	for proxy := w.Credential; proxy != nil; {
		pem, err := proxy.PEM()
		if err != nil {
			return err
		}
		next := runas.Path{Name: w.ProxyFile() + "." + f.randomWord(5)}
		if err := errors.Join(w.Account.WriteFile(ctx, next, pem), w.Account.Rename(ctx, next, w.ProxyFile())); err != nil {
			return err
		}
		latest, err := f.credentialOf(ctx, w.Job)
		if err != nil || latest.Chain[0].Equal(proxy.Chain[0]) {
			return err
		}
		proxy = latest
	}
	return nil
}

// removeFiles deletes all that the gateway keeps on disk for the job.
func (w *Workspace) removeFiles(ctx context.Context) error {
	return errors.Join(w.Account.RemoveAll(ctx, runas.Path{Name: w.Session}), w.Account.RemoveAll(ctx, runas.Path{Name: w.Control}))
}
