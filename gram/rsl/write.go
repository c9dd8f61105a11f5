package rsl

import (
	"regexp"
	"strings"
)

var plainName = regexp.MustCompile(`^\w+$`)

// String writes n so that Parse and the Globus parser read it back the same. The children of the outermost
// combination get a line each.
func (n *Node) String() string {
	var out strings.Builder
	n.write(&out, "\n ")
	return out.String()
}

func (n *Node) write(out *strings.Builder, between string) {
	if n.IsRelation() {
		out.WriteString(bareOrQuoted(n.Attribute) + " " + string(n.Op) + " ")
		writeValues(out, n.Values, " ")
		return
	}
	out.WriteString(string(n.Op))
	for i, child := range n.Children {
		if i > 0 {
			out.WriteString(between)
		}
		out.WriteByte('(')
		child.write(out, "")
		out.WriteByte(')')
	}
}

func writeValues(out *strings.Builder, values []Value, between string) {
	for i, v := range values {
		if i > 0 {
			out.WriteString(between)
		}
		v.write(out)
	}
}

func (v Value) write(out *strings.Builder) {
	switch {
	case v.Kind == Literal:
		out.WriteString(quote(v.Text))
	case v.Kind == Join:
		writeValues(out, v.Items, " # ")
	case v.Kind == Variable && len(v.Items) == 1 && v.Items[0].Kind == Literal:
		out.WriteString("$(" + bareOrQuoted(v.Items[0].Text) + ")")
	default:
		if v.Kind == Variable {
			out.WriteByte('$')
		}
		out.WriteByte('(')
		writeValues(out, v.Items, " ")
		out.WriteByte(')')
	}
}

func bareOrQuoted(name string) string {
	if plainName.MatchString(name) {
		return name
	}
	return quote(name)
}

func quote(text string) string { return `"` + strings.ReplaceAll(text, `"`, `""`) + `"` }
