package expression

import (
	"regexp/syntax"

	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/file"
)

// maxPatternSteps bounds the patterns of one expression together. Matching costs their steps times the text's length.
const maxPatternSteps = 2000

// inspector collects the variables of a tree, and a thing in it whose cost has no bound.
type inspector struct {
	names []string
	steps int
	fault *file.Error
}

func (in *inspector) refuse(node ast.Node, message string) {
	in.fault = &file.Error{Location: node.Location(), Message: message}
}

func (in *inspector) Visit(node *ast.Node) {
	const unbounded = "ranges, loops and let are not allowed"
	switch n := (*node).(type) {
	case *ast.IdentifierNode:
		in.names = append(in.names, n.Value)
	case *ast.VariableDeclaratorNode, *ast.PredicateNode:
		in.refuse(n, unbounded)
	case *ast.BinaryNode:
		switch n.Operator {
		case "..":
			in.refuse(n, unbounded)
		case "matches":
			in.visitMatch(n)
		}
	}
}

func (in *inspector) visitMatch(n *ast.BinaryNode) {
	pattern, quoted := n.Right.(*ast.StringNode)
	joined := ast.Find(n.Left, func(part ast.Node) bool { _, is := part.(*ast.BinaryNode); return is })
	if !quoted || joined != nil {
		in.refuse(n, "matches needs one variable on its left, and a pattern in quotes on its right")
		return
	}
	parsed, err := syntax.Parse(pattern.Value, syntax.Perl)
	if err != nil || in.fault != nil {
		return // compiling reports it
	}
	if program, err := syntax.Compile(parsed.Simplify()); err == nil {
		in.steps += len(program.Inst)
	}
	if in.steps > maxPatternSteps {
		in.refuse(n, "the patterns are too large")
	}
}
