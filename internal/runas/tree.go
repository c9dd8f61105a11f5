package runas

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// tree is the part of *os.Root that the file operations use.
type tree interface {
	OpenFile(name string, flag int, perm fs.FileMode) (*os.File, error)
	MkdirAll(name string, perm fs.FileMode) error
	RemoveAll(name string) error
	Chmod(name string, mode fs.FileMode) error
	Rename(from, to string) error
	Link(from, to string) error
	Stat(name string) (fs.FileInfo, error)
	Lstat(name string) (fs.FileInfo, error)
	Close() error
}

func openTree(req *request) (tree, error) {
	if req.Path.Root == "" {
		if !filepath.IsAbs(req.Path.Name) {
			return nil, &fs.PathError{Op: "open", Path: req.Path.Name, Err: ErrEscapes}
		}
		return wholeTree{}, nil
	}
	// Without the slash, a FIFO in the directory's place would block the open for ever.
	root, err := os.OpenRoot(req.Path.Root + "/")
	if err != nil {
		return nil, err
	}
	if req.Pinned && !isItself(root) {
		root.Close()
		return nil, &fs.PathError{Op: "open", Path: req.Path.Root, Err: ErrEscapes}
	}
	return root, nil
}

// isItself reports whether root was opened directly, not through a link in its place.
func isItself(root *os.Root) bool {
	opened, openedErr := root.Stat(".")
	named, namedErr := os.Lstat(filepath.Clean(root.Name()))
	return openedErr == nil && namedErr == nil && os.SameFile(opened, named)
}

// escapes goes by the text, since package os does not export this error.
func escapes(err error) bool {
	return err != nil && strings.HasSuffix(err.Error(), "path escapes from parent")
}

// withoutLinks is the name, from the root, of the file to which a path leads. It is empty if there is none.
func withoutLinks(path Path) string {
	root, rootErr := filepath.EvalSymlinks(path.Root)
	target, targetErr := filepath.EvalSymlinks(path.Root + "/" + path.Name)
	name, err := filepath.Rel(root, target)
	if errors.Join(rootErr, targetErr, err) != nil || !filepath.IsLocal(path.Name) {
		return ""
	}
	return name
}

// wholeTree is the file system with no confinement.
type wholeTree struct{}

func (wholeTree) OpenFile(name string, flag int, perm fs.FileMode) (*os.File, error) {
	return os.OpenFile(name, flag, perm)
}

func (wholeTree) MkdirAll(name string, perm fs.FileMode) error {
	if os.Mkdir(name, perm) == nil { // most are new, and have their parent
		return nil
	}
	return os.MkdirAll(name, perm)
}

func (wholeTree) RemoveAll(name string) error               { return os.RemoveAll(name) }
func (wholeTree) Chmod(name string, mode fs.FileMode) error { return os.Chmod(name, mode) }
func (wholeTree) Rename(from, to string) error              { return os.Rename(from, to) }
func (wholeTree) Link(from, to string) error                { return os.Link(from, to) }
func (wholeTree) Stat(name string) (fs.FileInfo, error)     { return os.Stat(name) }
func (wholeTree) Lstat(name string) (fs.FileInfo, error)    { return os.Lstat(name) }
func (wholeTree) Close() error                              { return nil }
