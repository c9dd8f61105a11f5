package runas

import (
	"errors"
	"io/fs"
	"slices"
	"syscall"
)

type operation uint8

const (
	opOpen operation = iota + 1
	opMkdirAll
	opRemoveAll
	opChmod
	opRename
	opLink
	opStat
	opList
	opDial
	opRun
	opSpawn
)

type request struct {
	// Account is the whole of a request to the helper.
	Account string

	Op   operation
	Path Path
	// Pinned says that Path.Root may not itself be a link.
	Pinned  bool
	NewName string
	Flag    int
	Mode    fs.FileMode
	Command *Command
}

// followsLinks says that the request is about a link's target, never the link itself.
func (r *request) followsLinks() bool { return r.Op == opOpen || r.Op == opStat || r.Op == opList }

// repeatable says that the request may be made again when it is not known whether it was carried out.
func (r *request) repeatable() bool {
	return slices.Contains([]operation{opMkdirAll, opRemoveAll, opChmod, opStat, opList}, r.Op)
}

type reply struct {
	Fault   *fault
	Entries []Entry
	Output  Output
}

// sentinels are the errors that keep their identity across the wire, by index.
var sentinels = []error{ErrEscapes, ErrNotRegular, ErrBadAccount}

// fault is an error from another process, which errors.Is and errors.As can still classify.
type fault struct {
	Text     string
	Errno    uint32 // a syscall.Errno is a uintptr, which CBOR cannot encode
	Sentinel int
	// Op and Path are set for what was an *fs.PathError.
	Op, Path string
}

func faultOf(err error) *fault {
	f := &fault{
		Text:     err.Error(),
		Sentinel: slices.IndexFunc(sentinels, func(sentinel error) bool { return errors.Is(err, sentinel) }),
	}
	errno, _ := errors.AsType[syscall.Errno](err)
	f.Errno = uint32(errno)
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		f.Op, f.Path = pathErr.Op, pathErr.Path
	}
	return f
}

func (f *fault) Error() string { return f.Text }

func (f *fault) Unwrap() error {
	var cause error
	switch {
	case f.Sentinel >= 0 && f.Sentinel < len(sentinels):
		cause = sentinels[f.Sentinel]
	case f.Errno != 0:
		cause = syscall.Errno(f.Errno)
	default:
		return nil
	}
	if f.Op != "" {
		return &fs.PathError{Op: f.Op, Path: f.Path, Err: cause}
	}
	return cause
}
