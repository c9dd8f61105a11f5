// Package runas is the only code that acts as another account.
//
// Under root, Start leaves a small helper process that does one thing: it starts an agent as an ordinary
// account. The agent then opens files and runs commands with that account's rights, and hands descriptors
// back. So the gateway itself can give up root. Without root there is no helper and no agent: every account
// is the gateway's own.
package runas

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"time"
)

// accountTTL bounds how long a change in the system's accounts goes unseen.
const accountTTL = time.Minute

// passable lets every account reach its own folder, and list nobody's.
const passable = 0o711

// Options configures a Runner.
type Options struct {
	// SessionDir holds one private folder for each account.
	SessionDir string
	// ServiceUser is the account that the gateway drops to, if any. No job runs as it.
	ServiceUser string
	// AllowSameAccount lets jobs share the gateway's account, and so read its keys.
	AllowSameAccount bool
}

// ErrSameAccount is why Start refuses to work without root.
var ErrSameAccount = errors.New("without root, jobs run as the gateway's own account and can read its keys: " +
	"start it as root, or set allow_same_account: true")

// Runner hands out accounts.
type Runner struct {
	sessionDir string
	helper     *net.UnixConn // nil without root
	broken     chan struct{}

	mu       sync.Mutex
	accounts map[string]*Account
	agents   map[string]*agentLink
}

// Start prepares to act as other accounts. Call it before DropTo.
func Start(options Options) (*Runner, error) {
	privileged := os.Geteuid() == 0
	if !privileged && !options.AllowSameAccount {
		return nil, ErrSameAccount
	}
	withholdInheritedFiles()
	r, err := Own(options.SessionDir)
	if err != nil || !privileged {
		return r, err
	}
	barred := options.ServiceUser
	if options.AllowSameAccount {
		barred = ""
	}
	helper, cmd, err := spawn(nil, helperName, r.sessionDir, barred)
	if err != nil {
		return nil, fmt.Errorf("starting the runas helper: %w", err)
	}
	r.helper = helper
	go func() {
		_ = cmd.Wait() // it has said why on standard error
		close(r.broken)
	}()
	return r, nil
}

// Own is a Runner with no helper: every account is this process's own, even if that is root.
func Own(sessionDir string) (*Runner, error) {
	dir, err := makeSessionDir(sessionDir)
	if err != nil {
		return nil, fmt.Errorf("making session_dir: %w", err)
	}
	return &Runner{sessionDir: dir, broken: make(chan struct{}), accounts: map[string]*Account{}, agents: map[string]*agentLink{}}, nil
}

// makeSessionDir returns the absolute path, since the helper and the agents have another working directory.
// Every folder that it makes can be passed through by any account, whatever the umask.
func makeSessionDir(dir string) (string, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return "", err
	}
	if _, err := os.Stat(dir); !errors.Is(err, os.ErrNotExist) {
		return dir, os.MkdirAll(dir, passable) // which refuses a file
	}
	if _, err := makeSessionDir(filepath.Dir(dir)); err != nil {
		return "", err
	}
	return dir, errors.Join(os.MkdirAll(dir, passable), os.Chmod(dir, passable))
}

// Broken is closed if the helper ends. A gateway that has given up root cannot start another.
func (r *Runner) Broken() <-chan struct{} { return r.broken }

// Close ends the helper and the agents. What they have spawned runs on.
func (r *Runner) Close() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, agent := range r.agents {
		agent.hangUp()
	}
	if r.helper != nil {
		r.helper.Close()
		<-r.broken
	}
}

// As returns the account that runs the jobs mapped to name.
func (r *Runner) As(ctx context.Context, name string) (*Account, error) {
	r.mu.Lock()
	account := r.accounts[name]
	r.mu.Unlock()
	if account != nil && time.Since(account.found) < accountTTL {
		return account, nil
	}
	account, err := r.find(ctx, name)
	if err != nil {
		return nil, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.accounts[name] = account
	return account, nil
}

func (r *Runner) find(ctx context.Context, name string) (*Account, error) {
	if err := checkName(name); err != nil {
		return nil, err
	}
	account := &Account{Sessions: filepath.Join(r.sessionDir, name), found: time.Now()}
	if r.helper == nil {
		account.describe(ownUser())
		account.call = perform
		return account, os.MkdirAll(account.Sessions, 0o700)
	}
	system, err := lookUpUser(name)
	if err != nil {
		return nil, err
	}
	account.describe(system)
	agent := r.agent(name)
	account.call = agent.call
	// The helper judges the account as it starts the agent, so ask now rather than at a job's first file.
	if _, err = agent.connect(ctx); err != nil {
		return nil, err
	}
	if _, err = account.Stat(ctx, Path{Name: account.Sessions}); errors.Is(err, os.ErrPermission) {
		return nil, badAccount(name, "it cannot reach "+account.Sessions+": every folder above that needs o+x")
	}
	return account, err
}

func (r *Runner) agent(name string) *agentLink {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.agents[name] == nil {
		r.agents[name] = &agentLink{helper: r.helper, account: name}
	}
	return r.agents[name]
}

// Account is a local account, and the means to act as it.
type Account struct {
	Name string
	// Group is the name of its primary group.
	Group string
	// Home is empty if the account has no home directory.
	Home string
	// Sessions is its private folder under session_dir.
	Sessions string

	found time.Time
	call  func(context.Context, *request) (*reply, *os.File, error)
}

func (a *Account) describe(system systemUser) {
	a.Name, a.Group = system.name, groupName(strconv.Itoa(int(system.gid)))
	// A home that the gateway may not look at is still a home.
	if _, err := os.Stat(system.home); system.home != "/" && !errors.Is(err, os.ErrNotExist) {
		a.Home = system.home
	}
}
