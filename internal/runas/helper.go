package runas

import (
	"context"
	"errors"
	"fmt"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// The names under which this binary plays its other parts.
const (
	helperName = "gridgate-runas"
	agentName  = "gridgate-agent"
)

// A process that was started as the helper or an agent plays that here, before most other packages take their memory.
func init() {
	var err error
	switch os.Args[0] {
	case helperName:
		err = runHelper(os.Args[1], os.Args[2])
	case agentName:
		// The account's jobs must not trace the agent or reach its descriptors.
		err = errors.Join(unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0), serve(perform))
	default:
		return
	}
	if err != nil {
		fmt.Fprintf(os.Stderr, "%s: %v\n", os.Args[0], err)
		os.Exit(1)
	}
	os.Exit(0)
}

// helper is all that keeps root. It trusts nothing in a request but an account's name, and judges that.
type helper struct {
	sessions *os.File
	barred   string
}

func runHelper(sessionDir, barred string) error {
	sessions, err := os.Open(sessionDir)
	if err != nil {
		return err
	}
	return serve((&helper{sessions, barred}).startAgent)
}

func (h *helper) startAgent(_ context.Context, req *request) (*reply, *os.File, error) {
	account, err := h.admit(req.Account)
	if err != nil {
		return nil, nil, err
	}
	if err := h.makeFolder(account); err != nil {
		return nil, nil, fmt.Errorf("making %s/%s for the account's jobs: %w", h.sessions.Name(), account.name, err)
	}
	link, cmd, err := spawn(&syscall.Credential{Uid: account.uid, Gid: account.gid, Groups: account.groups}, agentName)
	if err != nil {
		return nil, nil, fmt.Errorf("starting gridgate as %s, who must be allowed to execute the binary: %w", account.name, err)
	}
	defer link.Close()
	go func() { _ = cmd.Wait() }() // the gateway sees its end on the link
	file, err := link.File()
	return &reply{}, file, err
}

func (h *helper) admit(name string) (systemUser, error) {
	if err := checkName(name); err != nil {
		return systemUser{}, err
	}
	account, err := lookUpUser(name)
	if err != nil {
		return account, err
	}
	if account.uid < lowestUID {
		return account, badAccount(name, fmt.Sprintf("its uid is %d, and jobs need one of %d or more", account.uid, lowestUID))
	}
	if h.barred != "" {
		if service, err := lookUpUser(h.barred); err == nil && service.uid == account.uid {
			return account, badAccount(name, "it is the gateway's own; map to another, or set allow_same_account: true")
		}
	}
	return account, nil
}

// makeFolder works on descriptors, so that no link can turn root's chown on something else.
func (h *helper) makeFolder(account systemUser) error {
	parent := int(h.sessions.Fd())
	if err := unix.Mkdirat(parent, account.name, 0o700); err != nil && !errors.Is(err, unix.EEXIST) {
		return err
	}
	fd, err := unix.Openat(parent, account.name, unix.O_PATH|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	var stat unix.Stat_t
	if err := unix.Fstat(fd, &stat); err != nil {
		return err
	}
	switch stat.Uid {
	case account.uid:
		return nil
	case 0:
		return unix.Fchownat(fd, "", int(account.uid), int(account.gid), unix.AT_EMPTY_PATH)
	}
	return fmt.Errorf("it belongs to uid %d", stat.Uid)
}
