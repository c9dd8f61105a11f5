package rsl_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"gridgate/gram/rsl"
)

const (
	depth    = 10
	maxBytes = 1 << 20
)

func evaluate(text string) (*rsl.Node, error) {
	node, err := rsl.Parse([]byte(text), depth)
	if err != nil {
		return nil, err
	}
	return (&rsl.Evaluator{MaxBytes: maxBytes}).Evaluate(node, map[string]string{"V": "x"})
}

func texts(values []rsl.Value) []string {
	var out []string
	for _, value := range values {
		out = append(out, value.Text)
	}
	return out
}

func TestValues(t *testing.T) {
	for written, want := range map[string][]string{
		`a b`:                  {"a", "b"},
		`"a""b" 'c''d' ""`:     {`a"b`, "c'd", ""},
		`^*e**f*`:              {"e*f"},
		`"x\y"`:                {`x\y`},
		`a+b a:b@c%d a&b|c`:    {"a+b", "a:b@c%d", "a&b|c"},
		`a (* not "this" *) b`: {"a", "b"},
		`"(* this *)"`:         {"(* this *)"},
		`a # "b" # $(V)`:       {"abx"},
		`a$(V)b $(V)$(V)`:      {"axb", "xx"},
		`"q"$(V) "a"b`:         {"q", "x", "a", "b"},
		`"$(V)"`:               {"$(V)"},
		`$(U other) $(V no)`:   {"other", "x"},
		"a\r\n\tb":             {"a", "b"},
		"\"a\r\nb\" \xe9t\xe9": {"a\r\nb", "\xe9t\xe9"},
	} {
		node, err := evaluate("&(arguments=" + written + ")")
		if err != nil {
			t.Errorf("%s: %v", written, err)
		} else if diff := cmp.Diff(want, texts(node.Children[0].Values)); diff != "" {
			t.Errorf("%s: (-want +got)\n%s", written, diff)
		}
	}
}

func TestStructure(t *testing.T) {
	for written, want := range map[string]string{
		`&(a=1)(b>=2)`:            "&(a = \"1\")\n (b >= \"2\")",
		`(a=1)`:                   `&(a = "1")`,
		`a!=1`:                    `a != "1"`,
		`+(&(a=1)(|(b<2)(b>3)))`:  `+(&(a = "1")(|(b < "2")(b > "3")))`,
		`&("a b"=(1 (2))(3))`:     `&("a b" = ("1" ("2")) ("3"))`,
		"\ufeff&(a=1)":            `&(a = "1")`,
		"\xff\xfea\x00=\x001\x00": `a = "1"`,

		`&(rsl_substitution=(a b)($(a) c$(V)))(x=$(b))`:      `&(x = "cx")`,
		`&(x=(a $(V)"/b")(a $(V) "b"))`:                      `&(x = ("a" "x/b") ("a" "x" "b"))`,
		`&(x=$(V))(RSLsubstitution=(V y))(y=$(V))`:           "&(x = \"x\")\n (y = \"y\")",
		`+(&(rsl_substitution=(V y))(x=$(V)))(&(x=$(V)))`:    "+(&(x = \"y\"))\n (&(x = \"x\"))",
		`+(rsl_substitution=(W w))(&(x=$(W)))(* the last *)`: `+(&(x = "w"))`,
	} {
		if node, err := evaluate(written); err != nil || node.String() != want {
			t.Errorf("%q gave %v, %v; want %s", written, node, err, want)
		}
	}
}

func TestFaults(t *testing.T) {
	doubling := "&(rsl_substitution=(v0 0123456789)"
	for i := range 40 {
		doubling += fmt.Sprintf("(v%d $(v%d)$(v%[2]d))", i+1, i)
	}
	for _, c := range []struct {
		written string
		fault   rsl.Fault
		says    string
	}{
		{" (* only *) ", rsl.Empty, "empty"},
		{"&(a=1)\n (b=2", rsl.Syntax, `line 2, column 2: this "(" is never closed`},
		{`&(a="é)`, rsl.Syntax, `line 1, column 5: this quoted string has no closing "`},
		{"&(a=)", rsl.Syntax, "expected a value"},
		{"&(a=x=y)", rsl.Syntax, "needs quotes"},
		{"&(a=$HOME)", rsl.Syntax, "$(NAME)"},
		{"&(a=“b c”)", rsl.Syntax, "typographic"},
		{"&(a=1)(* open", rsl.Syntax, "comment"},
		{"&(a=1))", rsl.Syntax, "column 7"},
		{"&(a=\x00)", rsl.Syntax, "NUL"},
		{"&", rsl.Syntax, "the description ends"},
		{"&(rsl_substitution=a)", rsl.Syntax, "pairs"},
		{"&(a=$(v))", rsl.Undefined, `column 5: the variable "v"`},
		{"&(a=$(W))(rsl_substitution=(W 1))", rsl.Undefined, `"W"`},
		{"&(a=" + strings.Repeat("(", depth), rsl.TooDeep, "10 deep"},
		{doubling + ")", rsl.TooLarge, "1048576 bytes"},
	} {
		_, err := evaluate(c.written)
		if got, ok := errors.AsType[*rsl.Error](err); !ok || got.Fault != c.fault || !strings.Contains(err.Error(), c.says) {
			t.Errorf("%.60q gave %v; want fault %d with %q", c.written, err, c.fault, c.says)
		}
	}
}

func TestWrittenTextReadsBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := rapid.SliceOfN(rapid.StringOf(rapid.RuneFrom([]rune("a \n\r\"'^$()#*\\=é“"))), 1, 5).Draw(t, "values")
		relation := &rsl.Node{Op: rsl.Equal, Attribute: want[0]}
		for _, text := range want {
			relation.Values = append(relation.Values, rsl.Value{Text: text})
		}
		got, err := evaluate(relation.String())
		if err != nil || got.Attribute != want[0] || !cmp.Equal(texts(got.Values), want) {
			t.Fatalf("%s was read as %v, %v", relation, got, err)
		}
	})
}
