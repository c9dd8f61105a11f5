package runas

import (
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"
)

// Vet says why a gateway under root would refuse to run jobs as an account. It starts nothing.
func Vet(options Options, name string) error {
	judge := &helper{barred: options.ServiceUser}
	if options.AllowSameAccount {
		judge.barred = ""
	}
	_, err := judge.admit(name)
	return err
}

// Gate is a folder that not every account may enter.
type Gate struct {
	Path string
	stat syscall.Stat_t
}

// GatesTo lists the Gates on the way to a folder, which need not exist yet. One with an access list is taken to be open.
func GatesTo(dir string) (gates []Gate) {
	for _, err := os.Stat(dir); err != nil && dir != filepath.Dir(dir); _, err = os.Stat(dir) {
		dir = filepath.Dir(dir)
	}
	resolved, _ := filepath.EvalSymlinks(dir) // without it, the way as written is still judged
	for _, path := range slices.Compact([]string{dir, resolved}) {
		for ; path != filepath.Dir(path); path = filepath.Dir(path) {
			gate := Gate{Path: path}
			if syscall.Stat(path, &gate.stat) == nil && gate.stat.Mode&0o001 == 0 && !hasAccessList(path) {
				gates = append(gates, gate)
			}
		}
	}
	return gates
}

func hasAccessList(path string) bool {
	return slices.ContainsFunc([]string{"system.posix_acl_access", "system.nfs4_acl"}, func(attribute string) bool {
		_, err := unix.Getxattr(path, attribute, nil)
		return err == nil
	})
}

// FirstShut is the path of a Gate that stops an account. It is empty if none does, or there is no such account.
func FirstShut(gates []Gate, name string) string {
	if len(gates) == 0 || checkName(name) != nil {
		return ""
	}
	account, err := lookUpUser(name)
	if err != nil || account.uid == 0 {
		return ""
	}
	for _, gate := range gates {
		inGroup := account.gid == gate.stat.Gid || slices.Contains(account.groups, gate.stat.Gid)
		if account.uid != gate.stat.Uid && (!inGroup || gate.stat.Mode&0o010 == 0) {
			return gate.Path
		}
	}
	return ""
}
