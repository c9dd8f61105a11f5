package runas

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"regexp"
	"strconv"
	"strings"
	"syscall"
)

// lowestUID keeps jobs away from root and from the accounts of system services.
const lowestUID = 1000

// ErrBadAccount marks an account that does not exist or may not run jobs.
var ErrBadAccount = errors.New("cannot run jobs")

// accountName admits what is safe as a folder's name and as a command's argument.
var accountName = regexp.MustCompile(`^[A-Za-z0-9_][A-Za-z0-9_.@$-]*$`)

type systemUser struct {
	name, home string
	uid, gid   uint32
	groups     []uint32
}

func badAccount(name, why string) error {
	return fmt.Errorf("the account %q %w: %s", name, ErrBadAccount, why)
}

func checkName(name string) error {
	if !accountName.MatchString(name) {
		return badAccount(name, "that is not a valid account name")
	}
	return nil
}

func lookUpUser(name string) (systemUser, error) {
	found, err := user.Lookup(name)
	if err != nil {
		return lookUpInDirectory(name)
	}
	groups, err := found.GroupIds()
	if err != nil {
		return systemUser{}, fmt.Errorf("listing the groups of %s: %w", name, err)
	}
	return newSystemUser(name, found.HomeDir, append([]string{found.Uid, found.Gid}, groups...))
}

// lookUpInDirectory asks the system's own tools, since a binary without cgo cannot see LDAP or SSSD.
func lookUpInDirectory(name string) (systemUser, error) {
	line, err := exec.Command("getent", "passwd", name).Output()
	fields := strings.Split(string(line), ":")
	if err != nil || len(fields) != 7 || fields[0] != name {
		return systemUser{}, badAccount(name, "this host has no such account")
	}
	groups, err := exec.Command("id", "-G", name).Output()
	if err != nil {
		return systemUser{}, fmt.Errorf("listing the groups of %s: %w", name, err)
	}
	return newSystemUser(name, fields[5], append(fields[2:4:4], strings.Fields(string(groups))...))
}

// newSystemUser takes the uid, the gid and then the other groups.
func newSystemUser(name, home string, ids []string) (systemUser, error) {
	numbers := make([]uint32, len(ids))
	for i, id := range ids {
		number, err := strconv.ParseUint(id, 10, 32)
		if err != nil {
			return systemUser{}, fmt.Errorf("reading the ids of %s: %w", name, err)
		}
		numbers[i] = uint32(number)
	}
	return systemUser{name: name, home: home, uid: numbers[0], gid: numbers[1], groups: numbers[2:]}, nil
}

// ownUser describes this process's account, which in a container may have no name.
func ownUser() systemUser {
	own := systemUser{name: strconv.Itoa(os.Geteuid()), uid: uint32(os.Geteuid()), gid: uint32(os.Getegid())}
	if current, err := user.Current(); err == nil {
		own.name, own.home = current.Username, current.HomeDir
	}
	return own
}

func groupName(gid string) string {
	if group, err := user.LookupGroupId(gid); err == nil {
		return group.Name
	}
	return gid
}

// DropTo makes this process the named account for good, after giving it the listed files.
func DropTo(name string, owned ...string) error {
	service, err := lookUpUser(name)
	if err != nil {
		return fmt.Errorf("user: this host has no account %q", name)
	}
	if uint32(os.Geteuid()) == service.uid {
		return nil
	}
	if os.Geteuid() != 0 {
		return fmt.Errorf("user: only root can become %s; start the gateway as root, or leave user out", name)
	}
	for _, path := range owned {
		if err := os.Lchown(path, int(service.uid), int(service.gid)); err != nil && !errors.Is(err, os.ErrNotExist) {
			return err
		}
	}
	groups := make([]int, len(service.groups))
	for i, group := range service.groups {
		groups[i] = int(group)
	}
	err = errors.Join(syscall.Setgroups(groups), syscall.Setgid(int(service.gid)), syscall.Setuid(int(service.uid)))
	if err != nil {
		return fmt.Errorf("becoming %s: %w", name, err)
	}
	return nil
}

// UserExists reports whether this host knows the account.
func UserExists(name string) bool {
	_, err := lookUpUser(name)
	return err == nil
}
