package setup

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"gridgate/federation/job"
	"gridgate/internal/config"
	"gridgate/internal/setup/arcconf"
)

// arcSystem is one of ARC's batch systems. Each field but kind names ARC's options.
type arcSystem struct {
	kind, tools, flags string
	variables          map[string]string
}

var arcSystems = map[string]arcSystem{
	"fork":    {kind: config.Fork},
	"slurm":   {kind: config.Slurm, tools: "slurm_bin_path", flags: "slurm_requirements"},
	"slurmpy": {kind: config.Slurm, tools: "slurm_bin_path", flags: "slurm_requirements"},
	"pbs":     {kind: config.PBS, tools: "pbs_bin_path"},
	"pbspro":  {kind: config.PBS, tools: "pbs_bin_path"},
	"condor":  {kind: config.HTCondor, tools: "condor_bin_path", variables: map[string]string{"condor_config": "CONDOR_CONFIG"}},
	"sge": {kind: config.GridEngine, tools: "sge_bin_path", flags: "sge_jobopts", variables: map[string]string{
		"sge_root": "SGE_ROOT", "sge_cell": "SGE_CELL", "sge_qmaster_port": "SGE_QMASTER_PORT", "sge_execd_port": "SGE_EXECD_PORT",
	}},
}

func (m *migration) carryQueues() error {
	lrms, queues := arcconf.Find("lrms", m.lrms), m.file.Blocks("queue")
	words := strings.Fields(strings.ToLower(lrms.Value))
	if len(words) == 0 || len(queues) == 0 {
		return fmt.Errorf("%s is not a compute element's arc.conf: that has lrms in [lrms], and a [queue:NAME]", m.path)
	}
	system, known := arcSystems[words[0]]
	switch {
	case !known:
		return fmt.Errorf("%s line %d: gridgate has no backend for the lrms %q; one of type driver can reach any batch system", m.path, lrms.Line, words[0])
	case words[0] == "pbs":
		m.remark(lrms, "carried over as OpenPBS, since Torque is not supported")
	}
	if len(queues) > 1 {
		m.remark(lrms, "there is no default queue: a job that names none may run in any that its owner may use")
	}
	runtimes := m.enabledRuntimes()
	for _, queue := range queues {
		b := m.backendOf(queue, system)
		b.Runtimes = runtimes
		m.Config.Backends = append(m.Config.Backends, b)
		m.found("the queue %s, as a backend of type %s", queue.Name, b.Type)
	}
	m.carrySessions(system.kind != config.Fork)
	return nil
}

var unfitForName = regexp.MustCompile(`^[^A-Za-z0-9]+|[^A-Za-z0-9._-]`)

func (m *migration) backendOf(queue *arcconf.Block, system arcSystem) config.Backend {
	b := config.Backend{Name: unfitForName.ReplaceAllString(queue.Name, ""), Type: system.kind, Publish: true}
	if b.Name == job.AnyQueue || b.Name == "" {
		b.Name += "queue"
	}
	if b.Name != queue.Name {
		m.remarks = append(m.remarks, remark{queue.Line, fmt.Sprintf("%s is now the queue %s", queue, b.Name)})
	}
	b.Memory = config.Size(m.number("nodememory", queue, m.file.Block("infosys/cluster"))) << 20
	if system.kind == config.Fork {
		if cpus := int(m.number("totalcpus", queue)); cpus > 0 {
			b.Slots = &cpus
		}
		return b
	}
	if system.kind != config.HTCondor {
		b.Queue = queue.Name
	}
	if system.kind == config.Slurm {
		b.Poll = seconds(m.number("slurm_wakeupperiod", m.lrms))
	}
	b.ToolsDir, b.ToolsEnv = unusual(arcconf.Find(system.tools, m.lrms).Value), map[string]string{}
	for name, variable := range system.variables {
		if value := arcconf.Find(name, m.lrms).Value; value != "" {
			b.ToolsEnv[variable] = value
		}
	}
	if flags := arcconf.Find(system.flags, queue, m.lrms); strings.HasPrefix(flags.Value, "-") && !strings.ContainsAny(flags.Value, `"'\$#`) {
		b.Flags = strings.Fields(flags.Value)
	} else if flags.Value != "" {
		m.remark(flags, "not carried over, since it is not plain options: write them as the backend's flags")
	}
	if m.isNo(arcconf.Find("shared_filesystem", m.arex)) {
		b.SharedFS = new(false)
	}
	return b
}

// carrySessions keeps to the file system that the workers are known to see, in a folder that is not ARC's.
func (m *migration) carrySessions(hasWorkers bool) {
	for _, o := range m.arex.All("sessiondir") {
		if words := strings.Fields(o.Value); m.Config.SessionDir == "" && len(words) == 1 && filepath.IsAbs(words[0]) {
			m.Config.SessionDir = filepath.Join(words[0], "gridgate")
		} else {
			m.remark(o, "not carried over: there is one session_dir, for all accounts")
		}
	}
	if m.Config.SessionDir == "" && hasWorkers && !m.Config.Backends[0].Unshared() {
		m.leave("set session_dir to a folder that the workers share with this host")
	}
}

// proxyRuntime is how a job asks ARC for its proxy, which here every job gets.
const proxyRuntime, proxyScript = "ENV/PROXY", "env-proxy.sh"

// enabledRuntimes reads the links that `arcctl rte enable` makes.
func (m *migration) enabledRuntimes() map[string]string {
	controldir := arcconf.Find("controldir", m.arex)
	rte := filepath.Join(cmp.Or(controldir.Value, "/var/spool/arc/jobstatus"), "rte")
	runtimes := map[string]string{}
	for _, name := range filesUnder(filepath.Join(rte, "enabled")) {
		switch script, err := filepath.EvalSymlinks(filepath.Join(rte, "enabled", name)); {
		case name == proxyRuntime:
			runtimes[name], m.Files[proxyScript] = proxyScript, "# Every job finds its proxy in X509_USER_PROXY, so there is nothing to do.\n:\n"
		case err != nil, strings.Contains(script, "/share/arc/rte/"):
			m.leave("the runtime environment %s is not carried over, since its script is missing or is a part of ARC", name)
		default:
			runtimes[name] = script
			m.found("the runtime environment %s", name)
		}
	}
	for _, name := range filesUnder(filepath.Join(rte, "default")) {
		if name != proxyRuntime {
			m.leave("the runtime environment %s is no longer given to every job: source it in the backend's prologue", name)
		}
	}
	if m.arex.All("runtimedir") != nil && len(runtimes) == 0 {
		m.leave("%s shows no runtime environment to be enabled: list their scripts under each backend's runtimes", rte)
	}
	return runtimes
}

// filesUnder has none for a folder that cannot be read.
func filesUnder(dir string) (names []string) {
	_ = fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			names = append(names, name)
		}
		return err
	})
	return names
}
