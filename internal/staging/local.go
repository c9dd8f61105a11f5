package staging

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"gridgate/federation"
	"gridgate/federation/job"
	"gridgate/internal/runas"
)

// places decides which local paths a job may stage. It judges the name; runas.Path then keeps links inside
// the root that it picked.
type places struct{ localRoots []string }

// locate confines a path, which if relative starts at base.
func (p places) locate(w *federation.Workspace, base, path string) (runas.Path, error) {
	absolute := filepath.Clean(path)
	if !filepath.IsAbs(path) {
		absolute = filepath.Join(base, path)
	}
	if inside, ok := under(w.Session, absolute); ok {
		return inside, nil
	}
	// session_dir may itself lie in a root, which must not open the way to other jobs.
	_, fromSession := under(w.Session, base)
	_, otherJob := under(w.Account.Sessions, absolute)
	if otherJob || fromSession && !filepath.IsAbs(path) {
		return runas.Path{}, job.Errorf(job.Denied, "%s leads out of the job's session directory", path)
	}
	// The widest root leaves links the most room.
	var widest runas.Path
	for _, root := range slices.Concat([]string{w.Account.Home}, p.localRoots) {
		if inside, ok := under(root, absolute); ok && (widest.Root == "" || len(inside.Root) < len(widest.Root)) {
			widest = inside
		}
	}
	if widest.Root == "" {
		return widest, job.Errorf(job.Denied,
			"%s is outside the job's session directory, the account's home and the site's staging.local_roots", absolute)
	}
	return widest, nil
}

func under(root, absolute string) (runas.Path, bool) {
	name, err := filepath.Rel(root, absolute)
	return runas.Path{Root: filepath.Clean(root), Name: name}, root != "" && err == nil && filepath.IsLocal(name)
}

// locateBelow is locate for a path that is replaced or removed, and so may not be a root or hold one.
func (p places) locateBelow(w *federation.Workspace, base, path string) (runas.Path, error) {
	found, err := p.locate(w, base, path)
	if err != nil {
		return found, err
	}
	for _, root := range slices.Concat([]string{w.Session, w.Account.Home}, p.localRoots) {
		if _, holds := under(found.String(), root); holds {
			return found, job.Errorf(job.Denied, "%s is a folder that a job may not replace or remove", found)
		}
	}
	return found, nil
}

// Check refuses, without touching the network, what could never be staged.
func (s *Stager) Check(w *federation.Workspace) error {
	for _, input := range w.Spec.StageIn {
		if err := s.checkTransfer(w, input, job.Overwrite); err != nil {
			return err.In("stage_in")
		}
	}
	for _, output := range w.Spec.StageOut {
		if err := s.checkTransfer(w, output, output.Creation); err != nil {
			return err.In("stage_out")
		}
	}
	for _, path := range w.Spec.CleanUp {
		if _, err := s.places.locateBelow(w, w.Directory, path); err != nil {
			return job.AsError(err).In("clean_up")
		}
	}
	if w.Spec.Scratch != "" {
		if _, err := s.places.locateBelow(w, w.Home, w.Spec.Scratch); err != nil {
			return job.AsError(err).In("scratch")
		}
	}
	return nil
}

// checkTransfer takes the creation flag that the far end must honour.
func (s *Stager) checkTransfer(w *federation.Workspace, t job.Transfer, creation job.Creation) *job.Error {
	if _, err := s.places.locate(w, w.Directory, t.Path); err != nil {
		return job.AsError(err)
	}
	if t.URL == "" {
		return nil
	}
	if t.Live && isFolder(t) {
		return job.Errorf(job.Invalid, "the directory %s cannot be sent while the job runs", t.Path)
	}
	e, err := s.endpoint(w, t)
	if err == nil {
		err = e.checkCreation(creation)
	}
	if err != nil {
		return failure(job.Invalid, t, err, "%s cannot be staged", redact(t.URL))
	}
	return nil
}

// Prepare makes the session directory, the scratch directory, and a working directory that lies in the first.
func (s *Stager) Prepare(ctx context.Context, w *federation.Workspace) error {
	if err := makeFolder(ctx, w.Account, runas.Path{Name: w.Session}); err != nil {
		return job.Errorf(job.BadDirectory, "making the session directory %v", err)
	}
	if w.Spec.Scratch != "" {
		path, err := s.places.locateBelow(w, w.Home, w.Spec.Scratch)
		if err == nil {
			err = makeFolder(ctx, w.Account, path)
		}
		if err != nil {
			return job.Errorf(job.BadDirectory, "making the scratch directory: %v", err).In("scratch")
		}
	}
	if path, ok := under(w.Session, w.Directory); ok && path.Name != "." {
		if err := makeFolder(ctx, w.Account, path); err != nil {
			return job.Errorf(job.BadDirectory, "making the working directory %v", err).In("directory")
		}
	}
	return nil
}

// Tidy removes the files to clean up and the scratch directory. It tries them all.
func (s *Stager) Tidy(ctx context.Context, w *federation.Workspace) error {
	var failures []error
	remove := func(base, name string) {
		path, err := s.places.locateBelow(w, base, name)
		if err == nil {
			err = fileError(path, w.Account.RemoveAll(ctx, path))
		}
		failures = append(failures, err)
	}
	for _, name := range w.Spec.CleanUp {
		remove(w.Directory, name)
	}
	if w.Spec.Scratch != "" {
		remove(w.Home, w.Spec.Scratch)
	}
	return errors.Join(failures...)
}

func (s *Stager) isAbsent(ctx context.Context, w *federation.Workspace, t job.Transfer) bool {
	path, err := s.places.locate(w, w.Directory, t.Path)
	if err == nil {
		_, err = w.Account.Stat(ctx, path)
	}
	return errors.Is(err, os.ErrNotExist)
}

func makeFolder(ctx context.Context, account *runas.Account, path runas.Path) error {
	return fileError(path, account.MkdirAll(ctx, path))
}

func openFile(ctx context.Context, account *runas.Account, path runas.Path) (*os.File, int64, error) {
	file, err := account.Open(ctx, path, os.O_RDONLY, 0)
	if err != nil {
		return nil, 0, fileError(path, err)
	}
	info, err := file.Stat()
	if err != nil {
		file.Close()
		return nil, 0, fmt.Errorf("%s: %w", path, err)
	}
	return file, info.Size(), nil
}
