package expression

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/expr-lang/expr"
)

var conditions memo[*Expression]

// Condition compiles a truth over variables that are all numbers.
func Condition(text string) (*Expression, error) {
	return conditions.get(text, func(text string) (*Expression, error) {
		_, names, _ := parse(text) // compile reports its error
		numbers := map[string]float64{}
		for _, name := range names {
			numbers[name] = 0
		}
		e, err := compile(text, expr.Env(numbers))
		if err == nil && !e.gives(reflect.Bool) {
			return nil, errors.New("must be true or false")
		}
		return e, err
	})
}

// Holds evaluates a Condition.
func (e *Expression) Holds(variables map[string]float64) (bool, error) {
	for _, name := range e.names {
		if _, known := variables[name]; !known {
			return false, fmt.Errorf("names the unknown variable %s; there are %s", name, strings.Join(slices.Sorted(maps.Keys(variables)), ", "))
		}
	}
	result, err := expr.Run(e.program, variables)
	if err != nil {
		return false, placed(err)
	}
	return result == Value(true), nil
}
