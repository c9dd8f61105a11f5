package rsl_test

import (
	"testing"

	"gridgate/gram/rsl"
)

func FuzzParse(f *testing.F) {
	f.Add(`+(&(rsl_substitution=(a ^*b*))(c=$(a x)#'d' (e f))(* g *))(h<=1)`)
	f.Add(`&(rsl_substitution=(a "0123456789")(b $(a)$(a)$(a))(c $(b)$(b)$(b)))(d=$(c)$(c) "x""y")`)
	f.Fuzz(func(t *testing.T, text string) {
		node, err := rsl.Parse([]byte(text), depth)
		if err != nil {
			return
		}
		if again, err := rsl.Parse([]byte(node.String()), depth); err != nil || again.String() != node.String() {
			t.Fatalf("%s was read as %v, %v", node, again, err)
		}
		const most = 500
		if evaluated, err := (&rsl.Evaluator{MaxBytes: most}).Evaluate(node, nil); err == nil && nodeBytes(evaluated) > most {
			t.Fatalf("%s grew to %d bytes", node, nodeBytes(evaluated))
		}
	})
}

func nodeBytes(node *rsl.Node) int {
	n := valueBytes(node.Values)
	for _, child := range node.Children {
		n += nodeBytes(child)
	}
	return n
}

func valueBytes(values []rsl.Value) (n int) {
	for _, value := range values {
		n += len(value.Text) + valueBytes(value.Items)
	}
	return n
}
