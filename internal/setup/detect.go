package setup

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync"

	"gridgate/certs"
	"gridgate/internal/config"
	"gridgate/internal/server"
)

// Host says where Detect looks. Its paths are absolute.
type Host struct {
	// Dir is to hold the configuration.
	Dir, GridSecurity string
	// SessionDir is one that the workers share, or empty.
	SessionDir string
}

// Detect drafts a configuration from a host's credentials, its grid-mapfile and the batch systems that answer on it.
func Detect(ctx context.Context, host Host) *Draft {
	d := newDraft(host.Dir)
	d.Config.SessionDir = host.SessionDir
	d.detectCredential(host.GridSecurity)
	d.detectUsers(host.GridSecurity)
	d.detectBackends(ctx)
	return d
}

func (d *Draft) detectCredential(dir string) {
	c, reach := d.Config, "0.0.0.0"
	c.TLS = config.TLS{Cert: filepath.Join(dir, "hostcert.pem"), Key: filepath.Join(dir, "hostkey.pem"), CADir: filepath.Join(dir, "certificates")}
	switch credential, err := certs.LoadCredential(c.TLS.Cert, c.TLS.Key); {
	case !exists(c.TLS.Cert) && !exists(c.TLS.Key):
		d.leave("there is no %s, so the gateway has a test CA and listens only on loopback: once you have a host certificate, empty the configuration's folder and run init again", c.TLS.Cert)
		c.TLS = config.TLS{Cert: "hostcert.pem", Key: "hostkey.pem", CADir: "certificates"}
		d.NeedsTestCA, c.Hostname, c.AllowSameAccount, reach = true, "localhost", os.Geteuid() != 0, "127.0.0.1"
	case err != nil:
		d.leave("the host certificate cannot be used yet: %v", err)
	default:
		c.Hostname, c.AllowSameAccount = nameOn(credential), os.Geteuid() != 0
		d.found("the host certificate %s in %s", credential.DN(), dir)
		d.believeVOMS(filepath.Join(dir, "vomsdir"))
	}
	if c.AllowSameAccount {
		d.leave("without root, jobs run as the gateway's own account and can read its keys: for a site, run init as root")
	}
	c.Listen.HTTPS, c.Listen.GRAM, c.Listen.LDAP = []string{reach + ":8443"}, []string{reach + ":2119"}, []string{reach + ":2170"}
}

// nameOn prefers the host's own name, in full, to the others that its certificate carries.
func nameOn(credential *certs.Credential) string {
	own, _ := os.Hostname() // it does not fail on Linux
	cert := credential.Chain[0]
	names := slices.Concat(cert.DNSNames, []string{strings.TrimPrefix(cert.Subject.CommonName, "host/"), own})
	names = slices.DeleteFunc(names, func(name string) bool { return strings.Contains(name, "*") || credential.CheckHost(name) != nil })
	if i := slices.IndexFunc(names, func(name string) bool { return strings.HasPrefix(name+".", own+".") }); i >= 0 {
		return names[i]
	}
	return append(names, own)[0]
}

func (d *Draft) detectUsers(dir string) {
	file := filepath.Join(dir, GridmapFile)
	if !exists(file) {
		d.mapNobody()
		return
	}
	d.Config.Identity.Gridmap = file
	mappings, _, err := readGridmap(file)
	if err != nil {
		d.leave("%v", err)
		return
	}
	d.found("users in %s: %d", file, len(mappings))
	var pools []string
	for _, m := range mappings {
		if m.Pool != "" && !slices.Contains(pools, m.Pool) {
			pools = append(pools, m.Pool)
			d.detectPool(m.Pool, filepath.Join(dir, "gridmapdir"))
		}
	}
}

// detectPool reads a gridmapdir, which has a file for each account of a pool: the pool's name and a number.
func (d *Draft) detectPool(name, gridmapdir string) {
	entries, _ := os.ReadDir(gridmapdir) // then the pool has no accounts
	member := regexp.MustCompile(`^` + regexp.QuoteMeta(name) + `\d+$`)
	var accounts []string
	for _, entry := range entries {
		if member.MatchString(entry.Name()) {
			accounts = append(accounts, entry.Name())
		}
	}
	if len(accounts) == 0 {
		d.leave("the grid-mapfile names the pool .%s, and %s has no account of it: list them under identity.pools", name, gridmapdir)
		return
	}
	d.addPool(name, accounts)
}

// readGridmap also returns what is wrong with some of its lines.
func readGridmap(file string) (mappings []certs.Mapping, problems []error, err error) {
	auth, err := certs.NewAuthenticator(nil, certs.AuthOptions{Policy: certs.Policy{Gridmap: file}})
	if err != nil {
		return nil, nil, err
	}
	return auth.Mappings(), auth.Problems(), nil
}

// batchSystems gives each a command that no other has, and the variables that lead its commands to their cluster.
var batchSystems = []struct {
	kind, title, command string
	variables            []string
}{
	{config.Slurm, "Slurm", "sbatch", []string{"SLURM_CONF", "SLURM_CONF_SERVER"}},
	{config.GridEngine, "Grid Engine", "qconf", []string{"SGE_ROOT", "SGE_CELL", "SGE_QMASTER_PORT", "SGE_EXECD_PORT"}},
	{config.HTCondor, "HTCondor", "condor_submit", []string{"CONDOR_CONFIG"}},
	{config.PBS, "PBS", "pbsnodes", []string{"PBS_CONF_FILE", "PBS_DEFAULT"}},
}

// detectBackends asks each system for its slots, since commands are often installed where no cluster is.
func (d *Draft) detectBackends(ctx context.Context) {
	type answer struct {
		backend config.Backend
		slots   int
		err     error
	}
	answers := make([]*answer, len(batchSystems))
	var asking sync.WaitGroup
	for i, system := range batchSystems {
		if program, err := exec.LookPath(system.command); err == nil {
			asking.Go(func() {
				backend := backendFor(system.kind, filepath.Dir(program), system.variables)
				site, err := server.Survey(ctx, backend)
				answers[i] = &answer{backend, site.Slots, err}
			})
		}
	}
	asking.Wait()
	for i, a := range answers {
		switch title := batchSystems[i].title; {
		case a == nil:
		case a.err != nil:
			d.leave("%s's commands are installed, but give no slots, so it has no backend: %s", title, strings.Join(strings.Fields(a.err.Error()), " "))
		default:
			d.found("%s, with %d slots", title, a.slots)
			d.addCluster(a.backend)
		}
	}
	if len(d.Config.Backends) == 0 {
		d.Config.Backends = []config.Backend{{Name: "here", Type: config.Fork}}
		d.found("no batch system, so jobs run on this host's %d CPUs", runtime.NumCPU())
	}
}

// backendFor writes down what a service would not have of this shell's environment.
func backendFor(kind, toolsDir string, variables []string) config.Backend {
	b := config.Backend{Name: kind, Type: kind, Cluster: config.Cluster{ToolsDir: unusual(toolsDir), ToolsEnv: map[string]string{}}}
	for _, name := range variables {
		if value := os.Getenv(name); value != "" {
			b.ToolsEnv[name] = value
		}
	}
	return b
}

// unusual is empty for a folder that is on every PATH.
func unusual(dir string) string {
	if slices.Contains([]string{"/usr/local/bin", "/usr/bin", "/bin"}, filepath.Clean(dir)) {
		return ""
	}
	return dir
}

// addCluster cannot see what the workers mount, so it assumes nothing shared unless it was told.
func (d *Draft) addCluster(b config.Backend) {
	switch {
	case d.Config.SessionDir != "":
	case b.Type == config.GridEngine: // whose spool would show every job's passes to all
		d.leave("%s: set session_dir to a folder that the workers share with this host", b.Name)
	default:
		b.SharedFS = new(false)
		d.leave("%s: its workers fetch jobs' files over HTTPS, with curl, and a job keeps to one node: if they share a folder with this host, set session_dir to it and remove shared_fs", b.Name)
	}
	d.Config.Backends = append(d.Config.Backends, b)
}
