// Package setup drafts a site's first configuration, from what its host has or from an ARC CE's.
package setup

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"gridgate/internal/config"
	"gridgate/internal/runas"
)

// What the packages set up.
const (
	SystemDir   = "/etc/gridgate"
	systemData  = "/var/lib/gridgate"
	systemLogs  = "/var/log/gridgate"
	serviceUser = "gridgate"
)

// GridSecurity is where grid software keeps a host's credentials.
const GridSecurity = "/etc/grid-security"

// GridmapFile is the name of a grid-mapfile, and EmptyGridmap one that maps nobody yet.
const (
	GridmapFile  = "grid-mapfile"
	EmptyGridmap = "# One line for each person: \"/DC=org/DC=example/CN=name\" account\n"
)

// Draft is a configuration that has not been written yet.
type Draft struct {
	Config *config.Config
	// Files are to be written beside it, by name.
	Files map[string]string
	// Found says what the draft rests on, and Left what the admin must still see to.
	Found, Left []string
	// NeedsTestCA says that Config.TLS names files that a test CA is to make.
	NeedsTestCA bool
}

// newDraft is for a configuration in dir.
func newDraft(dir string) *Draft {
	c := config.Default()
	c.Version, c.Listen.Ops = config.Version, []string{"127.0.0.1:9119"}
	if os.Geteuid() == 0 && runas.UserExists(serviceUser) {
		c.User = serviceUser
	}
	if dir == SystemDir {
		if c.DataDir = systemData; exists(systemLogs) {
			c.Audit.File = filepath.Join(systemLogs, "audit.log")
		}
	}
	return &Draft{Config: c, Files: map[string]string{}}
}

func (d *Draft) found(format string, args ...any) {
	d.Found = append(d.Found, fmt.Sprintf(format, args...))
}
func (d *Draft) leave(format string, args ...any) {
	d.Left = append(d.Left, fmt.Sprintf(format, args...))
}

// mapNobody gives a site with no users yet a file for them.
func (d *Draft) mapNobody() {
	d.Config.Identity.Gridmap, d.Files[GridmapFile] = GridmapFile, EmptyGridmap
	d.leave("no user of the site is mapped yet: add each to the %s beside the configuration", GridmapFile)
}

func (d *Draft) believeVOMS(dir string) {
	if servers, _ := fs.Glob(os.DirFS(dir), "*/*.lsc"); len(servers) > 0 { // the pattern is sound
		d.Config.TLS.VOMSDir = dir
		d.found("VOMS servers in %s", dir)
	}
}

func (d *Draft) addPool(name string, accounts []string) {
	if d.Config.Identity.Pools == nil {
		d.Config.Identity.Pools = map[string][]string{}
	}
	d.Config.Identity.Pools[name] = accounts
	d.leave("the pool %s starts with no leases, so a user may get an account that another had: empty the accounts' homes first", name)
}

// exists is also true of what this account may not look at.
func exists(path string) bool {
	_, err := os.Stat(path)
	return !os.IsNotExist(err)
}
