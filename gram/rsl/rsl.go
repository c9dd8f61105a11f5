// Package rsl reads and writes the Globus Resource Specification Language. It knows the grammar and
// variables, and gives no attribute but rsl_substitution a meaning.
package rsl

import (
	"fmt"
	"strings"
)

// Op is the operator of a Node.
type Op string

// The operators. The first three combine nodes, and the rest relate an attribute to values.
const (
	And   Op = "&"
	Or    Op = "|"
	Multi Op = "+"

	Equal          Op = "="
	NotEqual       Op = "!="
	Less           Op = "<"
	LessOrEqual    Op = "<="
	Greater        Op = ">"
	GreaterOrEqual Op = ">="
)

// Node is a specification: a combination of Children, or a relation of an Attribute to Values.
type Node struct {
	Op       Op
	Position Position
	Children []*Node
	// Attribute is as it was written. Compare it by Key.
	Attribute string
	Values    []Value
}

// IsRelation reports whether n has an Attribute rather than Children.
func (n *Node) IsRelation() bool { return n.Op != And && n.Op != Or && n.Op != Multi }

// Key is the form in which attribute names are compared: case and underscores do not count.
func Key(attribute string) string { return strings.ToLower(strings.ReplaceAll(attribute, "_", "")) }

// Kind says what a Value is.
type Kind uint8

// The kinds of value. Evaluation leaves only the first two.
const (
	Literal  Kind = iota // Text
	List                 // Items in parentheses
	Variable             // Items holds the name, and perhaps a default
	Join                 // Items with nothing between them
)

// Value is one value of a relation.
type Value struct {
	Kind Kind
	// touches says that it was parsed with nothing between it and what came before.
	touches bool
	Text    string
	Items   []Value
	// position is set on a Variable that was parsed.
	position Position
}

// Position is a place in a description. Both numbers start at 1, and Column counts characters.
type Position struct{ Line, Column int32 }

func (p Position) String() string { return fmt.Sprintf("line %d, column %d", p.Line, p.Column) }

// Fault classifies an Error.
type Fault uint8

// What can be wrong with a description.
const (
	Syntax    Fault = iota // it breaks the grammar
	Empty                  // it holds only blanks and comments
	Undefined              // it uses a variable that has no value
	TooDeep                // it passes the nesting limit
	TooLarge               // it passes the size limit
)

// Error is a fault and its place.
type Error struct {
	Fault    Fault
	Position Position
	Message  string
}

func (e *Error) Error() string { return e.Position.String() + ": " + e.Message }

func errorAt(at Position, fault Fault, format string, args ...any) *Error {
	return &Error{Fault: fault, Position: at, Message: fmt.Sprintf(format, args...)}
}
