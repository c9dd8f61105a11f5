package adl

import (
	"cmp"
	"fmt"
	"math"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"gridgate/gram/rsl"
)

// Side says who has written an xRSL description. Bare times are minutes in a user's file, but seconds in what
// is posted to a server, where a client's own paths mean nothing.
type Side bool

// The sides.
const (
	AtClient Side = false
	AtServer Side = true
)

// clientFile starts the URL of a file on the client's machine. Its path follows as it is, relative or absolute.
const clientFile = "file://./"

const megabyte = 1 << 20

// passedOver lists the attributes that ask nothing of the job's run.
var passedOver = []string{
	"notify", "jobreport", "ftpthreads", "action", "savestate", "clientsoftware", "clientxrsl", "hostname",
}

type xrslReader struct {
	Description
	side      Side
	wishNames []string
	node      *rsl.Node
	// executables and cache act on the inputs once all are known.
	executables []string
	join, cache bool
	err         *Error
}

// IsXRSL reports whether a tree has an attribute that Globus's RSL does not.
func IsXRSL(node *rsl.Node) bool {
	if !node.IsRelation() {
		return slices.ContainsFunc(node.Children, IsXRSL)
	}
	shared := []string{"executable", "arguments", "stdin", "stdout", "stderr", "environment", "count", "queue", "dryrun", "gpus", "priority"}
	key := rsl.Key(node.Attribute)
	// Globus's batch managers have a job_name.
	return (&xrslReader{}).attributes()[key] != nil && !slices.Contains(shared, key) && !strings.EqualFold(node.Attribute, "job_name")
}

// ReadXRSL reads one job whose variables have been replaced. The attributes in wishNames become its Wishes.
// Every error is an *Error.
func ReadXRSL(node *rsl.Node, side Side, wishNames []string) (*Description, error) {
	r := &xrslReader{side: side, wishNames: wishNames, cache: true}
	r.read(node, r.attributes(), map[string]bool{})
	for i := range r.Inputs {
		input := &r.Inputs[i]
		if input.Executable = input.Executable || slices.Contains(r.executables, path.Clean(input.Name)); !r.cache && input.URL != "" {
			input.SetOption("cache=no")
		}
	}
	if r.join {
		r.Stderr = r.Stdout
	}
	if r.err != nil {
		return nil, r.err
	}
	return &r.Description, nil
}

func (r *xrslReader) fail(unsupported bool, format string, args ...any) {
	element := cmp.Or(r.node.Attribute, string(r.node.Op))
	r.err = cmp.Or(r.err, &Error{Element: fmt.Sprintf("%s (line %d)", element, r.node.Position.Line), Problem: fmt.Sprintf(format, args...), Unsupported: unsupported})
}

func (r *xrslReader) read(node *rsl.Node, attributes map[string]func(), seen map[string]bool) {
	r.node = node
	key := rsl.Key(node.Attribute)
	switch read := attributes[key]; {
	case node.Op == rsl.And:
		for _, child := range node.Children {
			r.read(child, attributes, seen)
		}
	case !node.IsRelation():
		r.fail(true, "offers a choice, which is not supported: keep one")
	case slices.Contains(passedOver, key):
	case read == nil && slices.ContainsFunc(r.wishNames, func(name string) bool { return rsl.Key(name) == key }) && node.Op == rsl.Equal:
		r.Wishes = append(r.Wishes, [2]string{key, strings.Join(r.texts(node.Values), " ")})
	case read == nil:
		r.fail(true, "is not an attribute that is supported")
	case node.Op != rsl.Equal && (key != "runtimeenvironment" || node.Op != rsl.GreaterOrEqual):
		r.fail(true, "does not take the operator %s", node.Op)
	case seen[key] && !slices.Contains([]string{"runtimeenvironment", "inputfiles", "outputfiles", "executables", "environment"}, key):
		r.fail(false, "is given twice")
	default:
		seen[key] = true
		read()
	}
}

func (r *xrslReader) attributes() map[string]func() {
	text := func(into *string) func() { return func() { *into = r.text() } }
	flag := func(into *bool) func() { return func() { *into = r.flag() } }
	amount := func(into *int64, unit float64) func() { return func() { *into = r.amount(unit) } }
	seconds := func(into *int64) func() { return func() { *into = r.seconds() } }
	return map[string]func(){
		"jobname": text(&r.Name), "executable": text(&r.Executable), "arguments": func() { r.Arguments = r.texts(r.node.Values) },
		"stdin": text(&r.Stdin), "stdout": text(&r.Stdout), "stderr": text(&r.Stderr), "join": flag(&r.join), "gmlog": text(&r.LogDirectory),
		"environment": r.environment, "rerun": func() { r.Reruns = new(r.amount(1)) }, "lifetime": seconds(&r.Lifetime), "dryrun": flag(&r.DryRun),
		"runtimeenvironment": r.runtime, "architecture": text(&r.Platform), "queue": text(&r.Queue),
		"count": amount(&r.Slots, 1), "countpernode": amount(&r.SlotsPerHost, 1), "exclusiveexecution": flag(&r.Exclusive), "gpus": amount(&r.GPUs, 1),
		"memory": amount(&r.Memory, megabyte), "disk": amount(&r.Disk, megabyte), "walltime": seconds(&r.WallTime), "cputime": seconds(&r.CPUTime),
		"inputfiles": func() { r.Inputs = append(r.Inputs, r.files(true)...) }, "outputfiles": func() { r.Outputs = append(r.Outputs, r.files(false)...) },
		"cache": flag(&r.cache), "priority": amount(&r.Priority, 1), "delegationid": text(&r.Delegation),
		"executables": func() {
			for _, name := range r.texts(r.node.Values) {
				r.executables = append(r.executables, path.Clean(name))
			}
		},
		"nodeaccess": func() {
			if access := r.text(); !strings.EqualFold(access, "outbound") {
				r.fail(true, "is %.40q, and only outbound is supported", access)
			}
		},
	}
}

func (r *xrslReader) texts(values []rsl.Value) (texts []string) {
	for _, value := range values {
		if texts = append(texts, value.Text); value.Kind != rsl.Literal {
			r.fail(false, "takes texts, not a list in parentheses")
		}
	}
	return texts
}

func (r *xrslReader) text() string {
	texts := r.texts(r.node.Values)
	if len(texts) != 1 {
		r.fail(false, "takes one value: put one that holds blanks in quotes")
		return ""
	}
	return texts[0]
}

func (r *xrslReader) flag() bool {
	word := strings.ToLower(strings.TrimSpace(r.text()))
	if !slices.Contains([]string{"yes", "true", "no", "false"}, word) {
		r.fail(false, "is %.40q, and must be yes or no", word)
	}
	return word == "yes" || word == "true"
}

func (r *xrslReader) amount(unit float64) int64 {
	value, err := strconv.ParseFloat(strings.TrimSpace(r.text()), 64)
	if valid := err == nil && value >= 0 && value <= math.MaxInt32 && (unit > 1 || value == math.Trunc(value)); !valid {
		r.fail(false, "is %.40q, and must be %s", r.text(), map[bool]string{true: "a number of megabytes", false: "a whole number"}[unit > 1])
		return 0
	}
	return int64(math.Ceil(value * unit))
}

func (r *xrslReader) seconds() int64 {
	text := strings.Join(r.texts(r.node.Values), " ")
	seconds, ok := Seconds(text, map[Side]float64{AtClient: 60, AtServer: 1}[r.side])
	if !ok {
		r.fail(false, `is %.40q, and must be a number or a time such as "2 hours, 30 minutes"`, text)
	}
	return seconds
}

func (r *xrslReader) lists(least, most int, form string) (lists [][]string) {
	for _, value := range r.node.Values {
		if value.Kind != rsl.List || len(value.Items) < least || len(value.Items) > most {
			r.fail(false, "takes entries of the form %s", form)
			return nil
		}
		lists = append(lists, r.texts(value.Items))
	}
	return lists
}

func (r *xrslReader) environment() {
	for _, pair := range r.lists(2, 2, `("NAME" "value")`) {
		r.Environment = append(r.Environment, Variable{pair[0], pair[1]})
	}
}

func (r *xrslReader) runtime() {
	if texts := r.texts(r.node.Values); len(texts) > 0 {
		r.Runtimes = append(r.Runtimes, Runtime{Name: texts[0], AtLeast: r.node.Op == rsl.GreaterOrEqual, Options: append([]string(nil), texts[1:]...)})
	}
}

// uploadNote is what ARC's older clients send in place of an uploaded file's source: its size and CRC.
var uploadNote = regexp.MustCompile(`^\d+(?:\.(\d+))?$`)

func (r *xrslReader) files(inputs bool) (files []File) {
	for _, entry := range r.lists(1, math.MaxInt, `("name" "URL")`) {
		file, source := File{Name: entry[0]}, append(entry, "")[1]
		for _, option := range entry[min(2, len(entry)):] {
			file.SetOption(option)
		}
		switch local, isFileURL := strings.CutPrefix(source, "file://"); {
		case strings.Contains(source, "://") && (!isFileURL || !inputs):
			file.SetURL(source)
		case r.side == AtClient && local != "":
			file.URL = clientFile + local
		case inputs && uploadNote.MatchString(source) && strings.Contains(source, "."):
			file.SetOption("checksum=cksum:" + uploadNote.FindStringSubmatch(source)[1])
		}
		files = append(files, file)
	}
	return files
}
