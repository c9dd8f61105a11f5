package runas

import (
	"errors"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sync/errgroup"

	"gridgate/internal/testenv"
)

// newSession runs a script in a new session directory, and returns the means to name files in it.
func newSession(t *testing.T, setUp string) (*Account, func(name string) Path) {
	account := newAccount(t)
	session := filepath.Join(account.Sessions, "job")
	shell(t, account, `mkdir "$1"; cd "$1"; `+setUp, session)
	return account, func(name string) Path { return Path{Root: session, Name: name} }
}

func TestTheLifeOfAFile(t *testing.T) {
	account, in := newSession(t, "ln -s a/b/linked shortcut")
	ctx := t.Context()
	testenv.Check(t, errors.Join(
		account.MkdirAll(ctx, in("a/b")),
		account.WriteFile(ctx, in("a/draft"), []byte("content")),
		account.Chmod(ctx, in("a/draft"), 0o750),
		account.Rename(ctx, in("a/draft"), "a/b/caf\xe9"),
		account.Link(ctx, in("a/b/caf\xe9"), "a/b/linked"),
	))
	wantIs(t, account.Link(ctx, in("a/b/caf\xe9"), "a/b/linked"), os.ErrExist)

	file := testenv.Must(account.Open(ctx, in("shortcut"), os.O_RDONLY, 0))
	defer file.Close()
	testenv.WantEqual(t, string(testenv.Must(io.ReadAll(file))), "content")
	modified := testenv.Must(file.Stat()).ModTime()
	testenv.WantEqual(t, testenv.Must(account.List(ctx, in("a/b"))), []Entry{
		{Name: "caf\xe9", Size: 7, Mode: 0o750, ModTime: modified}, {Name: "linked", Size: 7, Mode: 0o750, ModTime: modified},
	})

	testenv.Check(t, account.RemoveAll(ctx, in("a")))
	_, err := account.Stat(ctx, in("a"))
	wantIs(t, err, os.ErrNotExist)
	testenv.Check(t, account.RemoveAll(ctx, Path{Root: in("a").String(), Name: "gone"}))
}

func TestNoPathOrLinkLeavesItsRoot(t *testing.T) {
	account, in := newSession(t, `mkdir ../other; echo private >../other/file; touch mine
		ln -s ../other up; ln -s "$PWD/../other" absolute; ln -s job ../swapped`)
	ctx, other := t.Context(), filepath.Join(account.Sessions, "other")
	for _, path := range []Path{
		in("../other/file"), in("up/file"), in("absolute/file"), in(other + "/file"), {Name: "relative"},
		{Root: filepath.Join(account.Sessions, "swapped"), Name: "mine"},
	} {
		_, openErr := account.Open(ctx, path, os.O_RDONLY, 0)
		_, statErr := account.Stat(ctx, path)
		_, listErr := account.List(ctx, path)
		for _, err := range []error{
			openErr, statErr, listErr, account.WriteFile(ctx, path, nil), account.MkdirAll(ctx, path),
			account.Chmod(ctx, path, 0), account.RemoveAll(ctx, path), account.Rename(ctx, path, "x"), account.Link(ctx, path, "x"),
		} {
			wantIs(t, err, ErrEscapes)
		}
	}
	wantIs(t, account.Rename(ctx, in("mine"), "up/file"), ErrEscapes)
	testenv.Check(t, account.RemoveAll(ctx, in("up")))
	testenv.WantEqual(t, shell(t, account, `cat "$1"/*`, other), "private")
}

func TestAnAbsoluteLinkThatStaysInsideIsFollowed(t *testing.T) {
	account, in := newSession(t, `mkdir run; echo 42 >run/result; ln -s "$PWD/run" latest`)
	testenv.WantEqual(t, testenv.Must(account.Stat(t.Context(), in("latest/result"))).Size, 3)
	testenv.WantEqual(t, len(testenv.Must(account.List(t.Context(), in("latest")))), 1)
	testenv.Check(t, testenv.Must(account.Open(t.Context(), in("latest/result"), os.O_RDONLY, 0)).Close())
}

func TestOnlyRegularFilesOpen(t *testing.T) {
	account, in := newSession(t, "mkfifo pipe; mkdir folder")
	for _, flag := range []int{os.O_RDONLY, os.O_WRONLY} {
		for path, want := range map[Path]error{
			in("pipe"): ErrNotRegular, in("folder"): syscall.EISDIR, {Name: "/dev/null"}: ErrNotRegular,
			{Root: in("pipe").String(), Name: "file"}: syscall.ENOTDIR,
		} {
			_, err := account.Open(t.Context(), path, flag, 0)
			wantIs(t, err, want)
		}
	}
}

func TestRemoveAllGetsPastReadOnlyFolders(t *testing.T) {
	account, in := newSession(t, "mkdir -p a/b; touch a/b/file; chmod 0 a/b; chmod 500 a .")
	testenv.Check(t, account.RemoveAll(t.Context(), Path{Name: in("").String()}))
	testenv.WantEqual(t, len(testenv.Must(account.List(t.Context(), Path{Name: account.Sessions}))), 0)
}

func TestDialReachesASocketWithALongPath(t *testing.T) {
	account, folder := newAccount(t), filepath.Join(testenv.Dir(t), strings.Repeat("long", 50))
	testenv.Check(t, os.Mkdir(folder, 0o755))
	dir := testenv.Must(os.Open(folder))
	defer dir.Close()
	listener := testenv.Must(net.Listen("unix", ShortPath(dir, "socket")))
	defer listener.Close()
	testenv.Check(t, os.Chmod(filepath.Join(folder, "socket"), 0o666))

	conn := testenv.Must(account.Dial(t.Context(), filepath.Join(folder, "socket")))
	testenv.Must(conn.Write([]byte("hello")))
	conn.Close()
	accepted := testenv.Must(listener.Accept())
	defer accepted.Close()
	testenv.WantEqual(t, string(testenv.Must(io.ReadAll(accepted))), "hello")
}

func TestCallsRunSideBySideAndLeakNoDescriptor(t *testing.T) {
	account, in := newSession(t, "")
	descriptors := func() int { return len(testenv.Must(os.ReadDir("/proc/self/fd"))) }
	before := descriptors()
	var calls errgroup.Group
	for range 500 {
		calls.Go(func() error { return account.WriteFile(t.Context(), in("file"), []byte("x")) })
	}
	testenv.Check(t, calls.Wait())
	if after := descriptors(); after > before+maxSpare {
		t.Errorf("%d descriptors became %d", before, after)
	}
}
