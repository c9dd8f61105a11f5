package translators

import (
	"cmp"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"gridgate/federation/job"
)

var (
	// templateStart matches a file whose first line, after any comments, gives a template's key a value.
	templateStart = regexp.MustCompile(`^(\s*#[^\r\n]*[\r\n])*\s*[A-Z_]+[ \t]*=`)
	lineEnd       = regexp.MustCompile(`\r\n?|\n`)
	substitution  = regexp.MustCompile(`\$\{(JOB_ID|ARRAY_ID|TASK_ID|TOTAL_TASKS|ARCH|PARAM|MAX_PARAM)\}`)
	templateWord  = regexp.MustCompile(`^\s*([^\s,=]+)\s*=\s*(?:"([^"]*)"|([^\s,"]*))\s*(,|#.*|$)`)
	// templateTuning lists the keys that steer GridWay's own scheduler, and change nothing that a job does.
	templateTuning = []string{
		"RESCHEDULING_INTERVAL", "RESCHEDULING_THRESHOLD", "SUSPENSION_TIMEOUT", "CPULOAD_THRESHOLD", "NUMBER_OF_RETRIES",
	}
	// templateRefusals gives the reason for each key that only GridWay itself can honour.
	templateRefusals = map[string]string{
		"WRAPPER": "no wrapper is run", "PRE_WRAPPER": "nothing is run before the job", "PRE_WRAPPER_ARGUMENTS": "nothing is run before the job",
		"MONITOR":        "no monitor is run",
		"CHECKPOINT_URL": "checkpoints stay with the job", "CHECKPOINT_INTERVAL": "checkpoints are taken only at an eviction",
	}
	templateKeys = []string{
		"NAME", "EXECUTABLE", "ARGUMENTS", "ENVIRONMENT", "TYPE", "NP", "INPUT_FILES", "OUTPUT_FILES",
		"STDIN_FILE", "STDOUT_FILE", "STDERR_FILE", "REQUIREMENTS", "RANK", "RESCHEDULE_ON_FAILURE", "JOB_DEPENDENCIES", "PRIORITY", "DEADLINE",
		"RESTART_FILES", "RESERVATION",
	}
)

type templateReader struct {
	// variables holds the value of each that has one, such as ${JOB_ID}.
	variables map[string]string
	values    map[string]string
	lines     map[string]int
	spec      job.Spec
	err       error
}

// fromGridWay translates a job template. Every error is a *job.Error that names the line and the key.
func fromGridWay(text []byte, unique string, array *Array) ([]job.Spec, error) {
	r := &templateReader{variables: templateVariables(cmp.Or(strings.TrimPrefix(unique, "_"), "0"), array), values: map[string]string{}, lines: map[string]int{}}
	for i, line := range lineEnd.Split(string(text), -1) {
		if line = strings.TrimSpace(line); line != "" && line[0] != '#' {
			r.readLine(i+1, line)
		}
	}
	r.program()
	r.environment()
	r.launch()
	r.files()
	r.wishes()
	if err := cmp.Or(r.err, r.spec.Validate()); err != nil {
		return nil, err
	}
	return []job.Spec{r.spec}, nil
}

func (r *templateReader) fail(code job.Code, key, format string, args ...any) {
	if r.err == nil {
		r.err = job.Errorf(code, "line %d: %.40s "+format, append([]any{r.lines[key], key}, args...)...)
	}
}

func (r *templateReader) readLine(number int, line string) {
	key, value, assigns := strings.Cut(line, "=")
	key, value = strings.TrimSpace(key), strings.TrimSpace(value)
	if strings.HasPrefix(value, "#") {
		value = ""
	} else if len(value) > 1 && value[0] == '"' && strings.IndexByte(value[1:], '"') == len(value)-2 {
		value = value[1 : len(value)-1]
	}
	first := r.lines[key]
	r.lines[key] = number
	reason, refused := templateRefusals[key]
	asShipped := value == "" || value == "0" && key == "CHECKPOINT_INTERVAL" || value == "libexec/gw_wrapper.sh" && key == "WRAPPER"
	switch {
	case !assigns:
		r.fail(job.Invalid, key, "is not of the form KEY = value")
	case refused && !asShipped:
		r.fail(job.Unsupported, key, "cannot be met: %s", reason)
	case refused, slices.Contains(templateTuning, key):
	case !slices.Contains(templateKeys, key):
		r.fail(job.Invalid, key, "is not a key of GridWay's templates, which are in upper case")
	case first > 0:
		r.fail(job.Invalid, key, "is already set on line %d", first)
	default:
		r.values[key] = substitution.ReplaceAllStringFunc(value, func(variable string) string { return r.substitute(key, variable) })
	}
}

// plain is a value that may be followed by a comment. GridWay takes # in any other for part of the text.
func (r *templateReader) plain(key string) string {
	value, _, _ := strings.Cut(r.values[key], "#")
	return strings.TrimSpace(value)
}

func (r *templateReader) program() {
	spec := &r.spec
	if spec.Name, spec.Executable = r.values["NAME"], r.values["EXECUTABLE"]; spec.Executable == "" && r.err == nil {
		r.err = job.Errorf(job.Invalid, "the template has no EXECUTABLE")
	}
	if !path.IsAbs(spec.Executable) {
		spec.StageIn = []job.Transfer{{Path: path.Base(spec.Executable), URL: spec.Executable, Executable: true}}
		spec.Executable = spec.StageIn[0].Path
	}
	if arguments := r.values["ARGUMENTS"]; strings.ContainsAny(arguments, `"'`) {
		r.fail(job.Unsupported, "ARGUMENTS", "has quotes, and GridWay splits at every space whatever they say: put the command in a script")
	} else if arguments != "" {
		spec.Arguments = strings.Fields(arguments)
	}
	if requirements, rank := r.values["REQUIREMENTS"], r.values["RANK"]; requirements+rank != "" {
		spec.GridWay = &job.GridWay{Requirements: requirements, Rank: rank}
	}
	answer := strings.ToLower(r.plain("RESCHEDULE_ON_FAILURE"))
	if spec.NotRerunnable = answer == "no"; !slices.Contains([]string{"", "yes", "no"}, answer) {
		r.fail(job.Invalid, "RESCHEDULE_ON_FAILURE", "is %.40q, and must be yes or no", answer)
	}
}

func (r *templateReader) environment() {
	for rest := r.values["ENVIRONMENT"]; rest != ""; {
		m := templateWord.FindStringSubmatch(rest)
		if m == nil {
			r.fail(job.Invalid, "ENVIRONMENT", `must be a list such as A=1, B="two words", and has %.40q`, rest)
			return
		}
		if r.spec.Environment == nil {
			r.spec.Environment = map[string]string{}
		}
		r.spec.Environment[m[1]], rest = m[2]+m[3], rest[len(m[0]):]
	}
}

func (r *templateReader) launch() {
	launch, known := map[string]job.Launch{
		"": job.LaunchSingle, "single": job.LaunchSingle, "multiple": job.LaunchMultiple, "mpi": job.LaunchMPI,
	}[strings.ToLower(strings.Trim(r.plain("TYPE"), `"`))]
	if r.spec.Launch = launch; !known {
		r.fail(job.Invalid, "TYPE", "is %.40q, and must be single, multiple or mpi", r.values["TYPE"])
	}
	if text := r.plain("NP"); text != "" {
		var err error
		if r.spec.Slots, err = strconv.Atoi(text); err != nil || r.spec.Slots < 1 {
			r.fail(job.Invalid, "NP", "is %.40q, and must be a whole number from 1", text)
		}
	}
}

// pairs reads a list of SOURCE [DESTINATION].
func (r *templateReader) pairs(key string) (pairs [][2]string) {
	list, _, _ := strings.Cut(strings.ReplaceAll(r.values[key], "\t", " "), " #")
	for item := range strings.SplitSeq(list, ",") {
		switch words := strings.Fields(item); len(words) {
		case 0:
		case 1, 2:
			pairs = append(pairs, [2]string{words[0], strings.Join(words[1:], "")})
		default:
			r.fail(job.Invalid, key, "has %.80q: put commas between files, and no space in a name", item)
		}
	}
	return pairs
}

func (r *templateReader) files() {
	spec := &r.spec
	for _, p := range r.pairs("INPUT_FILES") {
		if path.IsAbs(p[0]) {
			r.fail(job.Unsupported, "INPUT_FILES", "has %.80q, which GridWay takes to be at the site already: leave it out, or write a URL", p[0])
		}
		input := job.Transfer{Path: cmp.Or(p[1], path.Base(p[0])), URL: p[0]}
		if len(spec.StageIn) > 0 && spec.StageIn[0].Executable && spec.StageIn[0].Path == input.Path {
			spec.StageIn[0].URL = input.URL
		} else {
			spec.StageIn = append(spec.StageIn, input)
		}
	}
	for _, p := range r.pairs("OUTPUT_FILES") {
		r.deliver(p[0], cmp.Or(p[1], path.Base(p[0])))
	}
	switch stdin := r.values["STDIN_FILE"]; {
	case stdin == "", stdin == "/dev/null":
	case path.IsAbs(stdin):
		spec.Stdin = stdin
	default:
		spec.Stdin = "stdin.execution"
		spec.StageIn = append(spec.StageIn, job.Transfer{Path: spec.Stdin, URL: stdin})
	}
	stdout, stderr := cmp.Or(r.values["STDOUT_FILE"], "stdout."+r.variables["${JOB_ID}"]), cmp.Or(r.values["STDERR_FILE"], "stderr."+r.variables["${JOB_ID}"])
	if spec.Stdout = r.stream("stdout.execution", stdout); stderr == stdout {
		spec.Stderr = spec.Stdout
	} else {
		spec.Stderr = r.stream("stderr.execution", stderr)
	}
}

func (r *templateReader) stream(name, destination string) string {
	if destination == "/dev/null" {
		return ""
	}
	r.deliver(name, destination)
	return name
}

func (r *templateReader) deliver(name, destination string) {
	if path.IsAbs(destination) {
		destination = (&url.URL{Scheme: "file", Path: destination}).String()
	}
	r.spec.StageOut = append(r.spec.StageOut, job.Transfer{Path: name, URL: destination})
}
