// Package expression evaluates requirements, ranks and application models. The language is expr's, less all that
// loops or binds a name, so the cost of an expression is bounded by its length.
package expression

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"

	"github.com/expr-lang/expr"
	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/file"
	"github.com/expr-lang/expr/parser"
	"github.com/expr-lang/expr/vm"
)

const (
	maxBytes = 16 << 10
	maxNodes = 2000
	// maxKept bounds the compiled expressions in memory.
	maxKept = 4096
)

var functions = []string{"min", "max", "abs", "ceil", "floor", "round", "int", "float", "len", "lower", "upper"}

// Value is a label or a term: a number, a truth or a text. Only the evaluator looks at which.
type Value = any

// Expression is safe for concurrent use.
type Expression struct {
	// Text is as it was written.
	Text    string
	program *vm.Program
	// names are the variables that it reads.
	names []string
}

func parse(text string) (ast.Node, []string, error) {
	if len(text) > maxBytes {
		return nil, nil, fmt.Errorf("is longer than %d bytes", maxBytes)
	}
	tree, err := parser.Parse(text)
	if err != nil {
		return nil, nil, placed(err)
	}
	var in inspector
	if ast.Walk(&tree.Node, &in); in.fault != nil {
		return nil, nil, placed(in.fault.Bind(file.NewSource(text)))
	}
	return tree.Node, in.names, nil
}

func compile(text string, options ...expr.Option) (*Expression, error) {
	_, names, err := parse(text)
	if err != nil {
		return nil, err
	}
	options = append(options, expr.MaxNodes(maxNodes), expr.DisableAllBuiltins())
	for _, name := range functions {
		options = append(options, expr.EnableBuiltin(name))
	}
	program, err := expr.Compile(text, options...)
	if err != nil {
		return nil, placed(err)
	}
	return &Expression{text, program, names}, nil
}

// placed puts an error on one line, in words that follow the expression's name.
func placed(err error) error {
	fault, located := errors.AsType[*file.Error](err)
	if !located {
		return fmt.Errorf("is wrong: %w", err)
	}
	message, _, _ := strings.Cut(fault.Message, "\n")
	if fault.Line > 1 {
		return fmt.Errorf("is wrong at line %d, column %d: %s", fault.Line, fault.Column+1, message)
	}
	return fmt.Errorf("is wrong at column %d: %s", fault.Column+1, message)
}

// memo keeps what has been compiled, by its text.
type memo[T any] struct {
	mu   sync.RWMutex
	kept map[string]T
}

func (m *memo[T]) get(text string, build func(string) (T, error)) (T, error) {
	m.mu.RLock()
	value, known := m.kept[text]
	m.mu.RUnlock()
	if known {
		return value, nil
	}
	value, err := build(text)
	if err == nil {
		m.mu.Lock()
		defer m.mu.Unlock()
		if m.kept == nil || len(m.kept) >= maxKept {
			m.kept = map[string]T{}
		}
		m.kept[text] = value
	}
	return value, err
}

// number takes a truth for 1 or 0, as ClassAds do.
func number(result Value, err error) (float64, bool) {
	var n float64
	switch value := result.(type) {
	case float64:
		n = value
	case int:
		n = float64(value)
	case int64:
		n = float64(value)
	case bool:
		n = map[bool]float64{true: 1}[value]
	default:
		return 0, false
	}
	if err != nil || math.IsNaN(n) || math.IsInf(n, 0) {
		return 0, false
	}
	return n, true
}

var formulas memo[*Expression]

// Formula compiles an expression of a model, whose variables are a job's terms.
func Formula(text string) (*Expression, error) {
	return formulas.get(text, func(text string) (*Expression, error) { return compile(text) })
}

// Of evaluates a Formula. Its error follows the name of the backend whose model it is.
func (e *Expression) Of(terms map[string]float64) (float64, error) {
	if i := slices.IndexFunc(e.names, func(name string) bool { _, given := terms[name]; return !given }); i >= 0 {
		return 0, fmt.Errorf("needs the term %s", e.names[i])
	}
	n, ok := number(expr.Run(e.program, terms))
	if !ok || n < 0 {
		return 0, errors.New("cannot size the job by those terms")
	}
	return n, nil
}
