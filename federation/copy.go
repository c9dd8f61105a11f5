package federation

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"gridgate/internal/runas"
)

// copyPath copies a file or a folder from one session directory to another, which may have another owner.
func copyPath(ctx context.Context, from *Workspace, source string, to *Workspace, target string) error {
	entry, err := from.Account.Stat(ctx, runas.Path{Root: from.Session, Name: source})
	if err == nil {
		err = to.Account.MkdirAll(ctx, runas.Path{Name: to.Session})
	}
	switch {
	case err != nil:
		return err
	case entry.Mode.IsRegular():
		return copyFile(ctx, from, source, to, target, entry.Mode.Perm())
	case entry.Mode.IsDir():
		return copyFolder(ctx, from, source, to, target)
	}
	return nil
}

// copyFolder leaves out links, which could lead round in a circle.
func copyFolder(ctx context.Context, from *Workspace, source string, to *Workspace, target string) error {
	entries, err := from.Account.List(ctx, runas.Path{Root: from.Session, Name: source})
	if err == nil {
		err = to.Account.MkdirAll(ctx, runas.Path{Root: to.Session, Name: target})
	}
	for _, entry := range entries {
		switch source, target := filepath.Join(source, entry.Name), filepath.Join(target, entry.Name); {
		case err != nil:
			return err
		case entry.Mode.IsDir():
			err = copyFolder(ctx, from, source, to, target)
		case entry.Mode.IsRegular():
			err = copyFile(ctx, from, source, to, target, entry.Mode.Perm())
		}
	}
	return err
}

func copyFile(ctx context.Context, from *Workspace, source string, to *Workspace, target string, perm fs.FileMode) error {
	in, err := from.Account.Open(ctx, runas.Path{Root: from.Session, Name: source}, os.O_RDONLY, 0)
	if err != nil {
		return err
	}
	defer in.Close()
	if err := to.Account.MkdirAll(ctx, runas.Path{Root: to.Session, Name: filepath.Dir(target)}); err != nil {
		return err
	}
	out, err := to.Account.Open(ctx, runas.Path{Root: to.Session, Name: target}, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, perm|0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(out, in)
	return errors.Join(err, out.Sync(), out.Close())
}
