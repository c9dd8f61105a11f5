package federation

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"gridgate/federation/job"
)

// runtimes lists the names of those that the backend's settings define, and those that its site has itself.
func (m *member) runtimes() []string {
	if len(m.Runtimes) == 0 {
		return m.latest.Load().site.Runtimes
	}
	return slices.Concat(slices.Sorted(maps.Keys(m.Runtimes)), m.latest.Load().site.Runtimes)
}

func (m *member) missingRuntime(spec *job.Spec) string {
	for _, runtime := range spec.Runtimes {
		if runtime.Among(m.runtimes()) == "" {
			return runtime.Name
		}
	}
	return ""
}

// runScript starts the program as the backend would have: a bare name is in the working directory, or on PATH.
const runScript = `case $1 in */*) ;; *) if [ -f "$1" ]; then program=./$1; shift; set -- "$program" "$@"; fi ;; esac
exec "$@"`

// applyRuntimes puts the scripts of the backend's own runtime environments before the program, in one shell.
// Each gets 1 and then the job's options as its arguments, as in ARC. Those of the site stay in the spec.
func (m *member) applyRuntimes(spec *job.Spec) {
	shell, own := "/bin/sh", slices.Sorted(maps.Keys(m.Runtimes))
	var script string
	var left []job.Runtime
	for _, runtime := range spec.Runtimes {
		name := runtime.Among(own)
		if name == "" {
			left = append(left, runtime)
			continue
		}
		text := m.Runtimes[name]
		if first, _, _ := strings.Cut(text, "\n"); strings.HasPrefix(first, "#!") && strings.Contains(first, "bash") {
			shell = "/bin/bash"
		}
		script += fmt.Sprintf("gridgate_runtime() { :\n%s\n}\ngridgate_runtime 1", text)
		for _, option := range runtime.Options {
			script += " " + shellWord(option)
		}
		script += fmt.Sprintf(" || { echo %s >&2; exit 125; }\n", shellWord("gridgate: the runtime environment "+name+" failed"))
	}
	if spec.Runtimes = left; script != "" {
		spec.Executable, spec.Arguments = shell, slices.Concat([]string{"-c", script + runScript, "sh", spec.Executable}, spec.Arguments)
	}
}

func shellWord(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }
