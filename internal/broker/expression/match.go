package expression

import (
	"errors"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/expr-lang/expr"
	"github.com/expr-lang/expr/ast"
)

// Facts is what a requirement or a rank can ask about: a backend, its offer and the job.
type Facts struct {
	Name         string           `expr:"name"`
	Type         string           `expr:"type"`
	OS           string           `expr:"os"`
	Architecture string           `expr:"architecture"`
	Slots        int              `expr:"slots"`
	GPUs         int              `expr:"gpus"`
	MemoryBytes  int64            `expr:"memory_bytes"`
	Applications []string         `expr:"applications"`
	Runtimes     []string         `expr:"runtimes"`
	Labels       map[string]Value `expr:"labels"`
	Price        float64          `expr:"price"`
	Speed        float64          `expr:"speed"`
	Priority     int              `expr:"priority"`

	// These change from moment to moment. Start and Finish are in seconds from now.
	Free   int     `expr:"free"`
	Start  float64 `expr:"start"`
	Finish float64 `expr:"finish"`
	Cost   float64 `expr:"cost"`

	Job     Job  `expr:"job"`
	GridWay Host `expr:"gridway"`
}

// Job is the job's side of the Facts.
type Job struct {
	Name        string             `expr:"name"`
	Owner       string             `expr:"owner"`
	VO          string             `expr:"vo"`
	Application string             `expr:"application"`
	Slots       int                `expr:"slots"`
	GPUs        int                `expr:"gpus"`
	MemoryBytes int64              `expr:"memory_bytes"`
	WallTime    int64              `expr:"wall_time_s"`
	Terms       map[string]float64 `expr:"terms"`
}

var changing = []string{"free", "start", "finish", "cost"}

// Labels reads each text as a number or a truth, if it is one.
func Labels(texts map[string]string) map[string]Value {
	labels := map[string]Value{}
	for name, text := range texts {
		if n, err := strconv.ParseFloat(text, 64); err == nil {
			labels[name] = n
		} else if text == "true" || text == "false" {
			labels[name] = text == "true"
		} else {
			labels[name] = text
		}
	}
	return labels
}

// Requirement is the parts of one that must all hold.
type Requirement struct {
	// Lasting rule a backend in or out for good. Changing also ask about its offer.
	Lasting, Changing []*Expression
}

var (
	requirements memo[Requirement]
	ranks        memo[*Expression]
)

// Require compiles a requirement. An empty one has no parts.
func Require(text string) (Requirement, error) {
	if strings.TrimSpace(text) == "" {
		return Requirement{}, nil
	}
	return requirements.get(text, func(text string) (r Requirement, err error) {
		whole, err := compile(text, expr.Env(&Facts{}))
		if err != nil {
			return r, err
		}
		if !whole.gives(reflect.Bool) {
			return r, errors.New("must be true or false")
		}
		tree, _, _ := parse(text) // it has just been parsed
		return r, r.add(tree)
	})
}

func (e *Expression) gives(kinds ...reflect.Kind) bool {
	kind := e.program.Node().Type().Kind()
	return kind == reflect.Interface || slices.Contains(kinds, kind)
}

func (r *Requirement) add(node ast.Node) error {
	if both, is := node.(*ast.BinaryNode); is && (both.Operator == "&&" || both.Operator == "and") {
		return errors.Join(r.add(both.Left), r.add(both.Right))
	}
	part, err := compile(node.String(), expr.Env(&Facts{}))
	switch {
	case err != nil:
	case slices.ContainsFunc(part.names, func(name string) bool { return slices.Contains(changing, name) }):
		r.Changing = append(r.Changing, part)
	default:
		r.Lasting = append(r.Lasting, part)
	}
	return err
}

// Unmet is the first of the parts that does not hold, or nil. One that cannot be worked out, for want of a label, does not.
func Unmet(parts []*Expression, facts *Facts) *Expression {
	for _, part := range parts {
		if result, err := expr.Run(part.program, facts); err != nil || result != Value(true) {
			return part
		}
	}
	return nil
}

// Ranking compiles a rank. An empty one is nil.
func Ranking(text string) (*Expression, error) {
	if strings.TrimSpace(text) == "" {
		return nil, nil
	}
	return ranks.get(text, func(text string) (*Expression, error) {
		e, err := compile(text, expr.Env(&Facts{}))
		if err == nil && !e.gives(reflect.Bool, reflect.Int, reflect.Int64, reflect.Float64) {
			return nil, errors.New("must be a number")
		}
		return e, err
	})
}

// Rank is 0 where it cannot be worked out.
func (e *Expression) Rank(facts *Facts) float64 {
	n, _ := number(expr.Run(e.program, facts))
	return n
}
