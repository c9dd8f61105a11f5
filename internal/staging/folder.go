package staging

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"path"
	"path/filepath"
	"strings"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"gridgate/federation/job"
	"gridgate/internal/runas"
)

const (
	// folderWidth is how many of a folder's files move at once.
	folderWidth = 4
	// These stop a server whose folders never end.
	maxEntries      = 100_000
	maxDepth        = 64
	maxListingBytes = 32 << 20
)

// entry is a file or a folder in a listing. Pipes, devices and links to folders are left out.
type entry struct {
	name               string
	folder, executable bool
}

func entryOf(name string, mode fs.FileMode) (_ entry, copied bool) {
	kind := mode.Type()
	return entry{name, kind == fs.ModeDir, mode&0o100 != 0}, kind == fs.ModeDir || kind&^fs.ModeSymlink == 0
}

// lister is a scheme from which a folder can be fetched.
type lister interface {
	list(ctx context.Context, e *endpoint) ([]entry, error)
}

// folderMaker is a scheme whose folders must be made. It makes the parents too, and one that exists is no error.
type folderMaker interface {
	makeFolder(ctx context.Context, e *endpoint) error
}

func isFolder(t job.Transfer) bool { return strings.HasSuffix(t.Path, "/") }

// walk lists a whole tree, each folder before what it holds. Nothing moves until it has ended, so a folder
// can be copied into itself.
func walk(list func(folder string) ([]entry, error)) ([]entry, error) {
	tree := []entry{{folder: true}}
	for i := 0; i < len(tree); i++ {
		parent := tree[i]
		if !parent.folder {
			continue
		}
		found, err := list(parent.name)
		if err != nil {
			return nil, within(parent.name, err)
		}
		if len(tree)+len(found) > maxEntries+1 || strings.Count(parent.name, "/") >= maxDepth {
			return nil, job.Errorf(job.OverLimit, "a folder may hold at most %d entries, at most %d deep: pack it into one file", maxEntries, maxDepth)
		}
		for _, child := range found {
			if !filepath.IsLocal(child.name) || child.name == "." || strings.ContainsAny(child.name, "/\x00") {
				return nil, fmt.Errorf("the listing holds %.80q, which cannot name a file", child.name)
			}
			child.name = path.Join(parent.name, child.name)
			tree = append(tree, child)
		}
	}
	return tree, nil
}

func within(name string, err error) error {
	if err == nil || name == "" {
		return err
	}
	return fmt.Errorf("%s: %w", name, err)
}

// child is the endpoint of an entry below a folder's, with which it shares logins.
func (e *endpoint) child(found entry) (*endpoint, error) {
	c := *e
	c.transfer.Path, c.transfer.Executable = e.transfer.Path+found.name, e.transfer.Executable || found.executable
	if found.folder && found.name != "" {
		c.transfer.Path += "/"
	}
	name := strings.TrimPrefix(c.transfer.Path, e.transfer.Path)
	if local, ok := e.scheme.(*fileScheme); ok {
		folder, err := local.locate(e)
		c.transfer.URL = folder.String() + "/" + name
		return &c, err
	}
	below := *e.url
	below.Path, below.RawPath = strings.TrimSuffix(below.Path, "/")+"/"+name, ""
	if e.url.RawPath != "" {
		below.RawPath = strings.TrimSuffix(e.url.RawPath, "/") + "/" + (&url.URL{Path: name}).EscapedPath()
	}
	c.url, c.transfer.URL = &below, below.String()
	return &c, c.scheme.check(&c)
}

// copyTree makes a tree's folders in order, and moves its files a few at a time.
func (e *endpoint) copyTree(ctx context.Context, tree []entry, folder, file func(*endpoint) error) error {
	moving, failed := errgroup.WithContext(ctx)
	moving.SetLimit(folderWidth)
	for _, found := range tree {
		c, err := e.child(found)
		if err == nil && found.folder {
			err = folder(c)
		}
		if err != nil || failed.Err() != nil {
			return errors.Join(moving.Wait(), within(found.name, err), ctx.Err())
		}
		if !found.folder {
			moving.Go(func() error { return within(found.name, file(c)) })
		}
	}
	return moving.Wait()
}

// keepLogins lets the transfers below a folder share logins, until the function that it returns is called.
func (e *endpoint) keepLogins() (hangUp func()) {
	e.idle = make(chan io.Closer, folderWidth+1)
	return func() {
		close(e.idle)
		for login := range e.idle {
			login.Close()
		}
	}
}

// withLogin does work over an idle login or a new one. One that met an error is not used again.
func withLogin[Login io.Closer](e *endpoint, logIn func() (Login, error), work func(Login) error) (err error) {
	var login Login
	select {
	case idle := <-e.idle:
		login = idle.(Login)
	default:
		if login, err = logIn(); err != nil {
			return err
		}
	}
	if err = work(login); err == nil {
		select {
		case e.idle <- login:
			return nil
		default:
		}
	}
	login.Close()
	return err
}

func (s *Stager) fetchFolder(ctx context.Context, e *endpoint, budget *atomic.Int64) error {
	defer e.keepLogins()()
	tree, err := walk(func(folder string) (found []entry, err error) {
		c, err := e.child(entry{name: folder, folder: true})
		if err == nil {
			err = s.retry(ctx, c, s.options.Retries, func() (err error) {
				found, err = c.scheme.(lister).list(ctx, c)
				return err
			})
		}
		return found, err
	})
	if err != nil {
		return err
	}
	w := e.workspace
	return e.copyTree(ctx, tree, func(c *endpoint) error {
		local, err := s.places.locate(w, w.Directory, c.transfer.Path)
		if err != nil {
			return err
		}
		return makeFolder(ctx, w.Account, local)
	}, func(c *endpoint) error { return s.fetchFile(ctx, c, budget) })
}

func (s *Stager) deliverFolder(ctx context.Context, e *endpoint) error {
	defer e.keepLogins()()
	w := e.workspace
	tree, err := walk(func(folder string) ([]entry, error) {
		local, err := s.places.locate(w, w.Directory, e.transfer.Path+folder)
		if err != nil {
			return nil, err
		}
		return listLocal(ctx, w.Account, local)
	})
	if err != nil {
		return err
	}
	return e.copyTree(ctx, tree, func(c *endpoint) error { return s.makeRemoteFolder(ctx, c) },
		func(c *endpoint) error { return s.deliverFile(ctx, c) })
}

func (s *Stager) makeRemoteFolder(ctx context.Context, e *endpoint) error {
	maker, needed := e.scheme.(folderMaker)
	if !needed {
		return nil
	}
	return s.retry(ctx, e, s.options.Retries, func() error { return maker.makeFolder(ctx, e) })
}

func listLocal(ctx context.Context, account *runas.Account, folder runas.Path) (entries []entry, err error) {
	found, err := account.List(ctx, folder)
	for _, f := range found {
		if f.Mode&fs.ModeSymlink != 0 {
			target, err := account.Stat(ctx, runas.Path{Root: folder.Root, Name: filepath.Join(folder.Name, f.Name)})
			if err != nil {
				continue // it dangles, or leads out
			}
			f.Mode = target.Mode | fs.ModeSymlink
		}
		if e, copied := entryOf(f.Name, f.Mode); copied {
			entries = append(entries, e)
		}
	}
	return entries, fileError(folder, err)
}

// makeParents is mkdir -p for a server that makes one folder at a time.
func makeParents(folder string, exists func(string) bool, mkdir func(string) error) error {
	folder = path.Clean(folder)
	if exists(folder) {
		return nil
	}
	if parent := path.Dir(folder); parent != folder {
		if err := makeParents(parent, exists, mkdir); err != nil {
			return err
		}
	}
	if err := mkdir(folder); err != nil && !exists(folder) { // another transfer may have been quicker
		return err
	}
	return nil
}
