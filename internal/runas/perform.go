package runas

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// perform carries out a request with this process's own rights.
func perform(ctx context.Context, req *request) (*reply, *os.File, error) {
	switch req.Op {
	case opRun:
		output, err := run(ctx, req.Command)
		return &reply{Output: output}, nil, err
	case opSpawn:
		file, err := spawnLinked(req.Command)
		return &reply{}, file, err
	case opDial:
		file, err := dial(req.Path.Name)
		return &reply{}, file, err
	}
	dir, err := openTree(req)
	if req.Op == opRemoveAll && errors.Is(err, fs.ErrNotExist) {
		return &reply{}, nil, nil
	}
	if err != nil {
		return nil, nil, err
	}
	defer dir.Close()
	rep, file, err := performIn(dir, req)
	if escapes(err) && req.followsLinks() {
		// os.Root refuses every absolute link, but jobs make them to their own files. It still confines the
		// second try, whatever has changed in between.
		direct := *req
		if direct.Path.Name = withoutLinks(req.Path); direct.Path.Name != "" {
			rep, file, err = performIn(dir, &direct)
		}
	}
	if escapes(err) {
		err = &fs.PathError{Op: "open", Path: req.Path.Name, Err: ErrEscapes}
	}
	return rep, file, err
}

func performIn(dir tree, req *request) (rep *reply, file *os.File, err error) {
	name, rep := req.Path.Name, &reply{}
	if name == "" {
		name = "."
	}
	switch req.Op {
	case opOpen:
		file, err = openRegular(dir, name, req.Flag, req.Mode)
	case opMkdirAll:
		err = dir.MkdirAll(name, 0o700)
	case opRemoveAll:
		err = removeAll(dir, name)
	case opChmod:
		err = dir.Chmod(name, req.Mode)
	case opRename:
		err = synced(dir, req.NewName, dir.Rename(name, req.NewName))
	case opLink:
		err = synced(dir, req.NewName, dir.Link(name, req.NewName))
	case opStat:
		var info fs.FileInfo
		if info, err = dir.Stat(name); err == nil {
			rep.Entries = []Entry{entryOf(info)}
		}
	case opList:
		rep.Entries, err = list(dir, name)
	default:
		err = fmt.Errorf("unknown operation %d", req.Op)
	}
	return rep, file, err
}

func openRegular(dir tree, name string, flag int, perm fs.FileMode) (*os.File, error) {
	// Without O_NONBLOCK, a job could leave a FIFO that blocks the open for ever.
	file, err := dir.OpenFile(name, flag|unix.O_NONBLOCK|unix.O_NOCTTY, perm)
	if errors.Is(err, unix.ENXIO) {
		return nil, &fs.PathError{Op: "open", Path: name, Err: ErrNotRegular}
	}
	if err != nil {
		return nil, err
	}
	info, err := file.Stat()
	switch {
	case err != nil:
	case info.IsDir():
		err = &fs.PathError{Op: "open", Path: name, Err: syscall.EISDIR}
	case !info.Mode().IsRegular():
		err = &fs.PathError{Op: "open", Path: name, Err: ErrNotRegular}
	default:
		return file, nil
	}
	file.Close()
	return nil, err
}

func removeAll(dir tree, name string) error {
	err := dir.RemoveAll(name)
	if errors.Is(err, unix.ENOTEMPTY) { // a file was made meanwhile
		err = dir.RemoveAll(name)
	}
	if !errors.Is(err, fs.ErrPermission) {
		return err
	}
	if info, err := dir.Lstat(name); err == nil && info.IsDir() {
		makeWritable(dir, name)
	}
	return dir.RemoveAll(name)
}

// makeWritable does what it can; the removal that follows reports what is left.
func makeWritable(dir tree, name string) {
	_ = dir.Chmod(name, 0o700)
	entries, _ := list(dir, name)
	for _, entry := range entries {
		if entry.Mode.IsDir() {
			makeWritable(dir, filepath.Join(name, entry.Name))
		}
	}
}

// synced makes a new name durable, given that making it succeeded.
func synced(dir tree, name string, made error) error {
	if made != nil {
		return made
	}
	parent, err := dir.OpenFile(filepath.Dir(name), os.O_RDONLY|unix.O_DIRECTORY, 0)
	if errors.Is(err, fs.ErrPermission) {
		return nil // a drop box can be written but not opened
	}
	if err != nil {
		return err
	}
	defer parent.Close()
	return parent.Sync()
}

func list(dir tree, name string) ([]Entry, error) {
	folder, err := dir.OpenFile(name, os.O_RDONLY|unix.O_DIRECTORY, 0)
	if err != nil {
		return nil, err
	}
	defer folder.Close()
	infos, err := folder.Readdir(0)
	entries := make([]Entry, len(infos))
	for i, info := range infos {
		entries[i] = entryOf(info)
	}
	slices.SortFunc(entries, func(a, b Entry) int { return strings.Compare(a.Name, b.Name) })
	return entries, err
}

func entryOf(info fs.FileInfo) Entry {
	entry := Entry{Name: info.Name(), Size: info.Size(), Mode: info.Mode()}
	// A job can date a file to a year that RFC 3339 cannot spell, which would fail the whole listing.
	if year := info.ModTime().UTC().Year(); year >= 0 && year <= 9999 {
		entry.ModTime = info.ModTime()
	}
	return entry
}

// ShortPath names a file in an open directory briefly enough for a socket's address.
func ShortPath(dir *os.File, name string) string {
	return fmt.Sprintf("/proc/self/fd/%d/%s", dir.Fd(), name)
}

func dial(socket string) (*os.File, error) {
	dir, err := os.OpenFile(filepath.Dir(socket), os.O_RDONLY|unix.O_DIRECTORY, 0)
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	conn, err := net.DialUnix("unix", nil, &net.UnixAddr{Name: ShortPath(dir, filepath.Base(socket))})
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	return conn.File()
}
