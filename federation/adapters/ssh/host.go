package ssh

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/semaphore"

	"gridgate/federation"
	"gridgate/federation/adapters/internal/batch"
	"gridgate/internal/runas"
	"gridgate/internal/sshconn"
)

const (
	defaultDir = "gridgate-jobs"
	// maxTransfers bounds the files in flight, each of which holds about 2 MB.
	maxTransfers = 8
	// lowestUID is that of the first account that is not the system's.
	lowestUID = 1000

	// evaluator is all that the login's shell sees, be it csh or fish. The command is the first line of input.
	evaluator = `exec /bin/sh -c 'IFS= read -r line && eval "$line"'`
	// opening parts a command's output from what the login's start-up files print.
	opening = "gridgate-output-follows"
)

// errUnfit marks an account or a folder that the admin must put right.
var errUnfit = errors.New("cannot run jobs")

// Login says how to reach a host, and as whom jobs run there.
type Login struct {
	// Options.User asks about the site, and runs every job unless MapAccounts is set.
	sshconn.Options
	// MapAccounts logs in for each job, with the same key, as the account that its owner has on the backend.
	MapAccounts bool
	// Dir holds the jobs' folders. A relative one starts at the account's home. The default is gridgate-jobs.
	Dir string
	// MaxBytes bounds what is brought back for one job. Zero means no bound.
	MaxBytes int64
}

// host is a batch.Host that shares no files with the gateway.
type host struct {
	login     Login
	transfers *semaphore.Weighted

	mu       sync.Mutex
	accounts map[string]*account
	closed   bool
}

// account is one login's connection.
type account struct {
	*sshconn.Conn
	// name is user@host.
	name, dir string

	mu sync.Mutex
	// root is dir's absolute path, once that is known to be fit.
	root string
}

// NewHost lets a batch adapter drive a cluster through its login node. It does not touch the network.
func NewHost(login Login) batch.Host {
	return &host{login: login, transfers: semaphore.NewWeighted(maxTransfers), accounts: map[string]*account{}}
}

func (h *host) Submitter(account string) string {
	if h.login.MapAccounts {
		return account
	}
	return h.login.User
}

func (h *host) accountOf(task *federation.Task) *account {
	options, dir := h.login.Options, cmp.Or(h.login.Dir, defaultDir)
	if h.login.MapAccounts && task != nil {
		options.User = task.Job.Grant.AccountOn(task.Job.Attempt().Backend)
	}
	if h.login.MapAccounts && path.IsAbs(dir) {
		dir = path.Join(dir, options.User)
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	a := h.accounts[options.User]
	if a == nil {
		a = &account{Conn: sshconn.New(options), name: options.User + "@" + options.Address, dir: dir}
		if h.accounts[options.User] = a; h.closed {
			a.Close()
		}
	}
	return a
}

func (h *host) Close() (err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.closed = true
	for _, a := range h.accounts {
		err = errors.Join(err, a.Close())
	}
	return err
}

// Run runs a command in the folder that holds the account's jobs, one folder for each token.
func (h *host) Run(ctx context.Context, task *federation.Task, command batch.Command) (runas.Output, error) {
	a := h.accountOf(task)
	root, err := a.prepare(ctx)
	if err != nil {
		return runas.Output{}, err
	}
	words := quote(slices.Concat(command.Env, []string{command.Name}, command.Args)...)
	output, err := a.shell(ctx, fmt.Sprintf("cd %[1]s 2>/dev/null || { mkdir -p -m 700 %[1]s && cd %[1]s; }; exec env %s", quote(root), words), command.Stdin)
	if notFound := 127; err == nil && output.ExitCode == notFound && bytes.Contains(output.Stderr, []byte("env: ")) {
		err = fmt.Errorf("%s, whose commands read no profile, finds no %s: set tools_dir to its folder", a.name, command.Name)
	}
	return output, err
}

// quote makes each text one word, on one line, for shell.
func quote(texts ...string) string {
	words := make([]string, len(texts))
	for i, text := range texts {
		words[i] = strings.ReplaceAll(batch.Quote(text), "\n", `'"$newline"'`)
	}
	return strings.Join(words, " ")
}

// shell has /bin/sh run one line.
func (a *account) shell(ctx context.Context, line string, stdin []byte) (runas.Output, error) {
	line = `newline=$(printf '\n.'); newline=${newline%.}; echo ` + opening + "; " + line + "\n"
	output, err := a.Run(ctx, evaluator, append([]byte(line), stdin...))
	if err != nil {
		return runas.Output{}, err
	}
	_, stdout, ran := bytes.Cut(output.Stdout, []byte(opening+"\n"))
	if !ran {
		return runas.Output{}, fmt.Errorf("%s %w: it needs a login shell and no forced command, but answered %.300q",
			a.name, errUnfit, bytes.TrimSpace(append(output.Stdout, output.Stderr...)))
	}
	return runas.Output{Stdout: stdout, Stderr: output.Stderr, ExitCode: output.ExitCode}, nil
}

// prepare makes the account's folder, and returns its absolute path.
func (a *account) prepare(ctx context.Context) (string, error) {
	a.mu.Lock()
	root := a.root
	a.mu.Unlock()
	if root != "" {
		return root, nil
	}
	const ordinary, own = `[ "$(id -u)" -ge %d ] || exit 3; `, `umask 077; mkdir -p -- %[2]s && CDPATH= cd -- %[2]s && [ -O . ] && [ -w . ] && pwd`
	output, err := a.shell(ctx, fmt.Sprintf(ordinary+own, lowestUID, quote(a.dir)), nil)
	switch {
	case err != nil:
		return "", err
	case output.ExitCode == 3:
		return "", fmt.Errorf("%s %w: it is root or a system account, so log in as one whose uid is %d or more", a.name, errUnfit, lowestUID)
	case output.ExitCode != 0:
		return "", fmt.Errorf("%s %w in %s (%s): set ssh.dir to a folder of its own", a.name, errUnfit, a.dir,
			cmp.Or(strings.TrimSpace(string(output.Stderr)), "it is another's, or read-only"))
	}
	// A host with no SFTP should show in a probe, not in the first job.
	if _, err := a.SFTP(ctx); err != nil {
		return "", err
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.root = strings.TrimSuffix(string(output.Stdout), "\n")
	return a.root, nil
}
