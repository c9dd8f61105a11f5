package translators

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"gridgate/federation/job"
	"gridgate/gram/protocol"
	"gridgate/gram/rsl"
)

// rslReader gives the values of one job's attributes their types. It keeps its first error, and gives an
// attribute that is absent or wrong the zero value.
type rslReader struct {
	// all is in the order written, and last holds the relation that counts for each rsl.Key.
	all  []*rsl.Node
	last map[string]*rsl.Node
	err  error
}

func newRSLReader(node *rsl.Node, evaluator *rsl.Evaluator, variables map[string]string) (*rslReader, error) {
	evaluated, err := evaluator.Evaluate(node, variables)
	if err != nil {
		return nil, rslRefusal(err)
	}
	r := &rslReader{last: map[string]*rsl.Node{}}
	r.collect(evaluated)
	return r, r.err
}

func (r *rslReader) collect(node *rsl.Node) {
	key := rsl.Key(node.Attribute)
	switch _, known := rslAttributes[key]; {
	case node.Op == rsl.And:
		for _, child := range node.Children {
			r.collect(child)
		}
	case !node.IsRelation():
		r.failAt(node, protocol.BadRSL, "%q cannot stand inside a job, whose attributes are joined by \"&\"", node.Op)
	case !known:
		r.failAt(node, protocol.UnknownAttribute, "the attribute %.80q is not known", node.Attribute)
	case node.Op != rsl.Equal:
		r.failAt(node, protocol.BadRSL, "%s takes \"=\", not %q", node.Attribute, node.Op)
	default:
		r.all, r.last[key] = append(r.all, node), node
	}
}

func (r *rslReader) checkUse(use rslUse) {
	for _, node := range r.all {
		if misuse := rslMisuse[use]; rslAttributes[rsl.Key(node.Attribute)].use&use == 0 {
			r.failAt(node, misuse.code, "%s %s", node.Attribute, misuse.why)
		}
	}
}

func (r *rslReader) failAt(node *rsl.Node, code protocol.Code, format string, args ...any) {
	if r.err == nil {
		r.err = protocol.Errorf(code, "%s: %s", node.Position, job.Readable.Expand(fmt.Sprintf(format, args...)))
	}
}

// failAs blames an attribute that is present, in words that follow its name.
func (r *rslReader) failAs(code protocol.Code, name, format string, args ...any) {
	node := r.last[rsl.Key(name)]
	r.failAt(node, code, "%s %s", node.Attribute, fmt.Sprintf(format, args...))
}

func (r *rslReader) fail(name, format string, args ...any) {
	r.failAs(rslAttributes[rsl.Key(name)].bad, name, format, args...)
}

func (r *rslReader) values(name string) []rsl.Value {
	if node := r.last[rsl.Key(name)]; node != nil {
		return node.Values
	}
	return nil
}

func (r *rslReader) has(name string) bool { return r.values(name) != nil }

func rslLiterals(values []rsl.Value) (texts []string, ok bool) {
	for _, value := range values {
		if value.Kind != rsl.Literal {
			return nil, false
		}
		texts = append(texts, value.Text)
	}
	return texts, true
}

func (r *rslReader) texts(name string) []string {
	texts, ok := rslLiterals(r.values(name))
	if !ok {
		r.fail(name, "takes no list: put a value that holds parentheses in quotes")
	}
	return texts
}

func (r *rslReader) text(name string) string {
	texts := r.texts(name)
	if len(texts) > 1 {
		r.fail(name, "takes one value, and has %d: put one that holds blanks in quotes", len(texts))
	}
	if len(texts) != 1 {
		return ""
	}
	return texts[0]
}

// path is a text that may not be empty, with "~" made the home.
func (r *rslReader) path(name string) string {
	text := r.text(name)
	if text == "" && r.has(name) {
		r.fail(name, "is empty")
	}
	return rslExpandTilde(text)
}

func rslExpandTilde(path string) string {
	if path == "~" || strings.HasPrefix(path, "~/") {
		return job.HomeDir + path[1:]
	}
	return path
}

// pairs reads lists of two values. form shows one in a message.
func (r *rslReader) pairs(name, form string) (pairs [][2]string) {
	for _, value := range r.values(name) {
		texts, _ := rslLiterals(value.Items)
		if len(texts) != 2 {
			r.fail(name, "takes pairs such as %s", form)
			return nil
		}
		pairs = append(pairs, [2]string(texts))
	}
	return pairs
}

// rslNotInteger lists the attributes for which Globus has a code of its own for text that is no number.
var rslNotInteger = map[string]protocol.Code{"count": protocol.CountNotInteger, "max_time": protocol.MaxTimeNotInteger}

func (r *rslReader) integer(name string, least, most int64) int64 {
	if !r.has(name) {
		return 0
	}
	text := strings.TrimSpace(r.text(name))
	n, err := strconv.ParseInt(text, 10, 64)
	switch code, special := rslNotInteger[name]; {
	case errors.Is(err, strconv.ErrSyntax) && special:
		r.failAs(code, name, "is %.40q, which is not a whole number", text)
	case errors.Is(err, strconv.ErrSyntax):
		r.fail(name, "is %.40q, which is not a whole number", text)
	case err != nil, n < least, n > most:
		r.fail(name, "is %.40s, and must be from %d to %d", text, least, most)
	default:
		return n
	}
	return 0
}

func (r *rslReader) minutes(name string) job.Seconds {
	const mostMinutes = 100_000_000 // nearly all that a time.Duration holds
	return job.Seconds(r.integer(name, 0, mostMinutes) * 60)
}

func (r *rslReader) megabytes(name string) int64 { return r.integer(name, 0, math.MaxInt32) << 20 }

func (r *rslReader) word(name string) string { return strings.ToLower(strings.TrimSpace(r.text(name))) }

var rslBooleans = map[string]bool{"yes": true, "true": true, "no": false, "false": false}

func (r *rslReader) boolean(name string) bool {
	value, ok := rslBooleans[r.word(name)]
	if !ok && r.has(name) {
		r.fail(name, "is %.40q, and must be yes or no", r.text(name))
	}
	return value
}
