package rsl

import "strings"

// Evaluator replaces variables by their values. Its limit covers all that it ever produces, so a few
// definitions that each double the last cannot fill the memory.
type Evaluator struct {
	// MaxBytes limits the text produced, the values of variables included.
	MaxBytes int64
	spent    int64
}

// Evaluate returns a copy of node that holds only literals and lists, without its rsl_substitution
// relations. A definition holds from where it stands to the end of the combination around it, and hides a
// predefined variable. Every error is an *Error.
func (e *Evaluator) Evaluate(node *Node, predefined map[string]string) (*Node, error) {
	return e.node(node, &scope{variables: predefined})
}

// IsSubstitution reports whether n defines variables.
func (n *Node) IsSubstitution() bool { return n.Op == Equal && Key(n.Attribute) == "rslsubstitution" }

type scope struct {
	variables map[string]string
	outer     *scope
}

func (s *scope) lookup(name string) (string, bool) {
	for ; s != nil; s = s.outer {
		if value, ok := s.variables[name]; ok {
			return value, true
		}
	}
	return "", false
}

func (e *Evaluator) node(n *Node, outer *scope) (*Node, error) {
	out := &Node{Op: n.Op, Position: n.Position, Attribute: n.Attribute}
	if n.IsRelation() {
		var err error
		out.Values, err = e.values(n.Values, outer, n.Position)
		return out, err
	}
	inner := &scope{variables: map[string]string{}, outer: outer}
	for _, child := range n.Children {
		if child.IsSubstitution() {
			if err := e.define(child, inner); err != nil {
				return nil, err
			}
			continue
		}
		evaluated, err := e.node(child, inner)
		if err != nil {
			return nil, err
		}
		out.Children = append(out.Children, evaluated)
	}
	return out, nil
}

func (e *Evaluator) define(n *Node, in *scope) error {
	for _, pair := range n.Values {
		if pair.Kind != List || len(pair.Items) != 2 {
			return errorAt(n.Position, Syntax, "%s takes pairs such as (NAME value)", n.Attribute)
		}
		name, err := e.text(pair.Items[0], in, n.Position)
		if err != nil {
			return err
		}
		if in.variables[name], err = e.text(pair.Items[1], in, n.Position); err != nil {
			return err
		}
	}
	return nil
}

func (e *Evaluator) values(values []Value, in *scope, at Position) ([]Value, error) {
	out := make([]Value, len(values))
	for i, value := range values {
		var err error
		if value.Kind == List {
			out[i].Kind = List
			out[i].Items, err = e.values(value.Items, in, at)
		} else {
			out[i].Text, err = e.text(value, in, at)
		}
		if err != nil {
			return nil, err
		}
	}
	return out, nil
}

func (e *Evaluator) text(v Value, in *scope, at Position) (string, error) {
	switch v.Kind {
	case Literal:
		return e.spend(v.Text, at)
	case Variable:
		return e.variable(v, in)
	case Join:
		var joined strings.Builder
		for _, part := range v.Items {
			text, err := e.text(part, in, at)
			if err != nil {
				return "", err
			}
			joined.WriteString(text)
		}
		return joined.String(), nil
	}
	return "", errorAt(at, Syntax, "a variable's name or value cannot be a list")
}

func (e *Evaluator) variable(v Value, in *scope) (string, error) {
	if len(v.Items) > 2 {
		return "", errorAt(v.position, Syntax, "a variable takes a name and at most one default")
	}
	name, err := e.text(v.Items[0], in, v.position)
	if err != nil {
		return "", err
	}
	if value, ok := in.lookup(name); ok {
		return e.spend(value, v.position)
	}
	if len(v.Items) == 2 {
		return e.text(v.Items[1], in, v.position)
	}
	return "", errorAt(v.position, Undefined, "the variable %.80q is not defined at this point", name)
}

func (e *Evaluator) spend(text string, at Position) (string, error) {
	if e.spent += int64(len(text)); e.spent > e.MaxBytes {
		return "", errorAt(at, TooLarge, "with its variables replaced, the description passes %d bytes", e.MaxBytes)
	}
	return text, nil
}
