package translators

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"gridgate/federation/job"
)

// GridWay reads no more files in a list, and no more of a value.
const (
	templateFiles      = 19
	templateValueBytes = 255
)

type templateWriter struct {
	text     []byte
	warnings []string
}

func (w *templateWriter) unsaid(what string, present bool) {
	if warning := "a GridWay template cannot say " + what; present && !slices.Contains(w.warnings, warning) {
		w.warnings = append(w.warnings, warning)
	}
}

func (w *templateWriter) set(key, value string) {
	w.unsaid("a line break in "+key, strings.ContainsAny(value, "\r\n"))
	w.unsaid("that "+substitution.FindString(value)+" is plain text", substitution.MatchString(value))
	w.unsaid("so long a value for "+key, len(value) > templateValueBytes && !strings.HasSuffix(key, "_FILES") && key != "ENVIRONMENT")
	if value = strings.NewReplacer("\r", " ", "\n", " ").Replace(value); strings.HasPrefix(value, "#") {
		value = `"` + value + `"`
	}
	if value != "" {
		w.text = fmt.Appendf(w.text, "%s = %s\n", key, value)
	}
}

// take removes the transfer of a file that has a key of its own, and returns its other end.
func take(transfers *[]job.Transfer, file string) string {
	i := slices.IndexFunc(*transfers, func(t job.Transfer) bool { return path.Clean(t.Path) == path.Clean(file) })
	if i < 0 {
		return cmp.Or(file, "/dev/null")
	}
	other := cmp.Or((*transfers)[i].URL, file)
	*transfers = slices.Delete(slices.Clone(*transfers), i, i+1)
	return other
}

func (w *templateWriter) files(key string, transfers []job.Transfer, order func(job.Transfer) (source, destination string)) {
	var items []string
	for _, t := range transfers {
		t.URL = cmp.Or(t.URL, t.Path)
		source, destination := order(t)
		w.unsaid("a file name with a space or a comma", strings.ContainsAny(source+destination, " \t,"))
		if destination != path.Base(source) {
			source += " " + destination
		}
		items = append(items, source)
	}
	w.unsaid("so many files in "+key, len(items) > templateFiles)
	w.set(key, strings.Join(items, ", "))
}

func toGridWay(stored *job.Spec) (text []byte, warnings []string) {
	w, spec := &templateWriter{}, stored.Expand(job.Places{Home: ".", Session: "."})
	w.warn(&spec)
	w.set("NAME", spec.Name)
	program, inputs := cmp.Or(spec.Executable, spec.Application), spec.StageIn
	if source := take(&inputs, program); path.Base(source) == path.Base(program) {
		w.unsaid("a program on the site's PATH", len(inputs) == len(spec.StageIn) && !path.IsAbs(program))
		program, spec.StageIn = source, inputs
	}
	w.set("EXECUTABLE", program)
	w.set("ARGUMENTS", strings.Join(spec.Arguments, " "))
	var variables []string
	for _, name := range slices.Sorted(maps.Keys(spec.Environment)) {
		w.unsaid("a variable with a quote", strings.Contains(spec.Environment[name], `"`))
		variables = append(variables, name+`="`+spec.Environment[name]+`"`)
	}
	w.set("ENVIRONMENT", strings.Join(variables, ", "))
	w.set("TYPE", string(spec.Launch))
	if spec.Slots > 0 {
		w.set("NP", strconv.Itoa(spec.Slots))
	}
	stdout := take(&spec.StageOut, spec.Stdout)
	stderr := stdout
	if spec.Stderr != spec.Stdout {
		stderr = take(&spec.StageOut, spec.Stderr)
	}
	w.set("STDIN_FILE", take(&spec.StageIn, spec.Stdin))
	w.set("STDOUT_FILE", stdout)
	w.set("STDERR_FILE", stderr)
	w.files("INPUT_FILES", spec.StageIn, func(t job.Transfer) (string, string) { return t.URL, t.Path })
	w.files("OUTPUT_FILES", spec.StageOut, func(t job.Transfer) (string, string) { return t.Path, t.URL })
	if spec.GridWay != nil {
		w.set("REQUIREMENTS", spec.GridWay.Requirements)
		w.set("RANK", spec.GridWay.Rank)
	}
	if w.wishes(spec.Wishes); spec.NotRerunnable {
		w.set("RESCHEDULE_ON_FAILURE", "no")
	}
	return w.text, w.warnings
}

func (w *templateWriter) warn(spec *job.Spec) {
	w.unsaid("an application's name", spec.Executable == "")
	w.unsaid("an argument that is empty or has a space or a quote", slices.ContainsFunc(spec.Arguments, func(a string) bool {
		return a == "" || strings.ContainsFunc(a, unicode.IsSpace) || strings.ContainsAny(a, `"'`)
	}))
	w.unsaid("a working or scratch directory", path.Clean(spec.Directory) != "." || spec.Scratch != "")
	w.unsaid("that output is appended", spec.AppendOutput)
	w.unsaid("a time limit", spec.WallTime+spec.CPUTime > 0)
	w.unsaid("memory or disk space", spec.MemoryBytes > 0 || spec.DiskBytes > 0)
	w.unsaid("how slots lie on hosts and processes", spec.Hosts+spec.SlotsPerHost+spec.Processes > 0 || spec.Exclusive)
	w.unsaid("GPUs", spec.GPUs > 0)
	w.unsaid("limits on a process", len(spec.Limits) > 0)
	w.unsaid("the operating system or the CPU architecture", spec.OS+spec.Architecture != "")
	w.unsaid("a queue", len(spec.Queues) > 0)
	w.unsaid("the project, account or group", spec.Project+spec.Account+spec.Group != "")
	w.unsaid("a checksum, a list of outputs, or an output that depends on the exit code", hasARCOptions(spec))
	w.unsaid("a transfer's login, creation flag or GASS server", slices.ContainsFunc(slices.Concat(spec.StageIn, spec.StageOut), func(t job.Transfer) bool {
		return t.Login != nil || t.Creation != job.Overwrite || t.GASS
	}))
}
