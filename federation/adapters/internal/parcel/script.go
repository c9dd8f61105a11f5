package parcel

import (
	"cmp"
	_ "embed"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"gridgate/federation"
	"gridgate/federation/adapters/internal/meter"
	"gridgate/federation/job"
)

//go:embed run.sh
var runner string

var shellName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)

// ulimits gives each limit's flags, of which shells know one, and the bytes in its unit.
var ulimits = map[job.Limit]struct {
	flags string
	unit  uint64
}{
	job.LimitFileSize: {"f", 512}, job.LimitCoreSize: {"c", 512}, job.LimitDataSize: {"d", 1024}, job.LimitLockedMemory: {"l", 1024},
	job.LimitStackSize: {"s", 1024}, job.LimitVirtualMemory: {"v", 1024}, job.LimitOpenFiles: {"n", 1}, job.LimitProcesses: {"up", 1},
}

// quote makes text one word, in which the markers stand for the job's directory at the site.
func quote(text string) string {
	const home = `'"$gg_home"'`
	return "'" + job.Places{Home: home, Session: home}.Expand(strings.ReplaceAll(text, "'", `'\''`)) + "'"
}

// quotePath keeps a relative path from being taken for an option.
func quotePath(path string) string {
	if isRelative(path) {
		path = "./" + path
	}
	return quote(path)
}

func isRelative(path string) bool {
	return !strings.HasPrefix(path, "/") && !strings.HasPrefix(path, job.SessionDir)
}

type script struct {
	strings.Builder
	task *federation.Task
	spec job.Spec
}

func (s *script) line(format string, args ...any) { fmt.Fprintf(s, format+"\n", args...) }

// must adds a command whose failure is the job's outcome.
func (s *script) must(code job.Code, format string, args ...any) {
	s.line("%s || gg_fail %s", fmt.Sprintf(format, args...), code)
}

func scriptOf(task *federation.Task, outputURL string, proxyRefresh time.Duration) string {
	s := &script{task: task, spec: Spec(task)}
	copies, processes := s.spec.SlotCount(), s.spec.ProcessCount()
	if s.spec.Launch == job.LaunchSingle {
		copies, processes = 1, 1
	}
	s.line("gg_copies=%d gg_processes=%d gg_wall=%d gg_refresh=%d gg_marker=%s gg_url=%s",
		copies, processes, s.spec.WallTime, max(proxyRefresh/time.Second, 1), quote(markerOf(task)), quote(outputURL))
	for _, function := range []struct {
		name string
		body func()
	}{{"prepare", s.prepare}, {"program", s.program}, {"outputs", s.outputs}, {"tidy", s.tidy}} {
		s.line("gg_%s() {", function.name)
		function.body()
		s.line("}")
	}
	return s.String() + meter.Script + runner
}

func (s *script) prepare() {
	s.must(job.BadDirectory, `cd "$gg_home"`)
	if s.spec.Scratch != "" {
		s.must(job.BadDirectory, `[ -d %s ] || { mkdir -p %[1]s && : >"$gg_state/scratch"; }`, quotePath(s.spec.Scratch))
	}
	if !strings.HasPrefix(s.spec.Directory, "/") {
		s.must(job.BadDirectory, "mkdir -p %s", quotePath(s.spec.Directory))
	}
	s.must(job.BadDirectory, "cd %s", quotePath(s.spec.Directory))
	redirect := map[bool]string{false: ">", true: ">>"}[s.spec.AppendOutput]
	for _, stream := range []string{s.spec.Stdout, s.spec.Stderr} {
		s.must(job.BadStream, "true %s%s", redirect, streamPath(stream))
	}
	s.must(job.BadStream, "true <%s", streamPath(s.spec.Stdin))
}

func streamPath(path string) string { return quotePath(cmp.Or(path, "/dev/null")) }

func (s *script) program() {
	s.must(job.BadDirectory, `cd "$gg_home" && cd %s`, quotePath(s.spec.Directory))
	if s.spec.CPUTime > 0 {
		s.must(job.StartFailed, "ulimit -t %d", s.spec.CPUTime)
	}
	oddVariables := s.environment()
	program := quotePath(s.spec.Executable)
	s.line("gg_path=%s", program)
	if !strings.ContainsAny(s.spec.Executable, "/\x00") {
		s.line(`gg_rest=$PATH:; until [ -f "$gg_path" ] || [ -z "$gg_rest" ]; do gg_path=${gg_rest%%%%:*}/%s gg_rest=${gg_rest#*:}; done`, quote(s.spec.Executable))
	}
	s.must(job.NoExecutable, `[ -e "$gg_path" ]`)
	s.must(job.NotExecutable, `[ -f "$gg_path" ] && [ -x "$gg_path" ]`)
	s.line("exec <%s >>%s 2>>%s", streamPath(s.spec.Stdin), streamPath(s.spec.Stdout), streamPath(s.spec.Stderr))
	s.limits()
	words := slices.Concat(oddVariables, []string{`"$gg_path"`})
	for _, argument := range s.spec.Arguments {
		words = append(words, quote(argument))
	}
	s.line("exec $gg_setsid %s", strings.Join(words, " "))
}

// environment exports what a shell can, and returns a command that sets the rest.
func (s *script) environment() (command []string) {
	// The site's own value names a proxy of the gateway.
	s.line("unset X509_USER_PROXY")
	if s.task.Credential != nil {
		s.line(`export X509_USER_PROXY="$gg_root/proxy"`)
	}
	s.line(`export HOME="$gg_home" GRIDGATE_JOB_ID=%s`, quote(string(s.task.Job.ID)))
	for _, name := range slices.Sorted(maps.Keys(s.spec.Environment)) {
		switch setting := quote(name + "=" + s.spec.Environment[name]); {
		case slices.Contains(RouteVariables, name):
		case shellName.MatchString(name) && !strings.HasPrefix(name, "gg_"):
			s.line("export %s", setting)
		default:
			command = append(command, setting)
		}
	}
	if command != nil {
		command = append([]string{"/usr/bin/env", "--"}, command...)
	}
	return command
}

func (s *script) limits() {
	for _, name := range slices.Sorted(maps.Keys(s.spec.Limits)) {
		var tries []string
		for _, flag := range ulimits[name].flags {
			tries = append(tries, fmt.Sprintf("ulimit -%c %d", flag, s.spec.Limits[name]/ulimits[name].unit))
		}
		if tries != nil {
			s.must(job.StartFailed, "%s", strings.Join(tries, " 2>&- || "))
		}
	}
}

func (s *script) outputs() {
	words := []string{"gg_print"}
	for _, output := range s.spec.StageOut {
		words = append(words, quote(memberOf(output.URL)))
	}
	s.line("%s", strings.Join(words, " "))
}

// tidy removes the proxy, and a scratch directory that the script made, which may lie outside its own.
func (s *script) tidy() {
	if s.spec.Scratch != "" {
		s.line(`[ -f state/scratch ] && (cd "$gg_home" && rm -rf %s)`, quotePath(s.spec.Scratch))
	}
	s.line("rm -f proxy proxy.new proxy.curl")
}
