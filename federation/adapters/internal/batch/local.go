package batch

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"gridgate/federation"
	"gridgate/internal/runas"
)

const defaultPath = "/usr/local/bin:/usr/bin:/bin"

// local is the gateway's own host, where a job's files are in place already.
type local struct{ inherited []string }

func newLocal(inherits []string) *local {
	l := &local{}
	for _, name := range inherits {
		if value, set := os.LookupEnv(name); set {
			l.inherited = append(l.inherited, name+"="+value)
		}
	}
	return l
}

func (l *local) Run(ctx context.Context, task *federation.Task, command Command) (runas.Output, error) {
	program, err := exec.LookPath(command.Name)
	if err != nil {
		return runas.Output{}, fmt.Errorf("%w: install the batch system's client, or set tools_dir to its folder", err)
	}
	path := defaultPath
	if dir := filepath.Dir(program); !slices.Contains(filepath.SplitList(path), dir) {
		path += ":" + dir
	}
	whole := runas.Command{
		Path: program, Args: append([]string{program}, command.Args...), Stdin: command.Stdin,
		Env: slices.Concat([]string{"PATH=" + path}, l.inherited, command.Env),
	}
	if task == nil {
		return runas.RunOwn(ctx, whole)
	}
	account, err := task.BackendAccount(ctx)
	if err != nil {
		return runas.Output{}, err
	}
	return account.Run(ctx, whole)
}

func (*local) Send(_ context.Context, task *federation.Task) (string, error) {
	return task.Session, nil
}
func (*local) Renew(context.Context, *federation.Task) error  { return nil }
func (*local) Fetch(context.Context, *federation.Task) error  { return nil }
func (*local) Remove(context.Context, *federation.Task) error { return nil }
func (*local) Close() error                                   { return nil }

func (*local) Submitter(account string) string { return account }

func (*local) Read(ctx context.Context, task *federation.Task, record string) ([]byte, error) {
	file, err := task.Account.Open(ctx, runas.Path{Root: task.Control, Name: record}, os.O_RDONLY, 0)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, MaxRecordBytes))
}

func (*local) Create(ctx context.Context, task *federation.Task, record string, text []byte) error {
	draft := runas.Path{Root: task.Control, Name: record + "." + rand.Text()}
	if err := task.Account.WriteFile(ctx, draft, text); err != nil {
		return err
	}
	return errors.Join(task.Account.Link(ctx, draft, record), task.Account.RemoveAll(ctx, draft))
}
