package directory

import (
	"cmp"
	"regexp"
	"strings"
	"unicode/utf8"
)

// Rule is how an attribute's values are compared.
type Rule int

// The rules. Only integers have an order, and only texts have substrings.
const (
	// Unknown is for a name that the schema lacks. An assertion on it is neither true nor false.
	Unknown Rule = iota
	IgnoreCase
	IgnoreCaseASCII
	ExactCase
	ExactCaseASCII
	Integer
	className
)

// Schema describes names, which it is given in lower case.
type Schema struct {
	Rule func(attribute string) Rule
	// Class gives the name by which entries list an object class, or nothing if there is no such class.
	Class func(name string) string
}

const (
	objectClass = "objectclass"
	topClass    = "top"
)

func (s Schema) ruleOf(attribute string) Rule {
	if attribute == objectClass {
		return className
	}
	return s.Rule(attribute)
}

// namedRules are those that an extensible match can ask for.
var namedRules = map[string]Rule{
	"caseignorematch": IgnoreCase, "2.5.13.2": IgnoreCase,
	"caseexactmatch": ExactCase, "2.5.13.5": ExactCase,
	"integermatch": Integer, "2.5.13.14": Integer,
	"caseexactia5match": ExactCaseASCII, "1.3.6.1.4.1.1466.109.114.1": ExactCaseASCII,
	"caseignoreia5match": IgnoreCaseASCII, "1.3.6.1.4.1.1466.109.114.2": IgnoreCaseASCII,
}

var integer = regexp.MustCompile(`^(0|-?[1-9][0-9]*)$`)

func (r Rule) isASCII() bool { return r == IgnoreCaseASCII || r == ExactCaseASCII }

func (r Rule) isText() bool { return r == IgnoreCase || r == ExactCase || r.isASCII() }

// admits reports whether a value has the rule's syntax.
func (r Rule) admits(value string) bool {
	switch {
	case r == Integer:
		return integer.MatchString(value)
	case r.isASCII():
		return !strings.ContainsFunc(value, func(c rune) bool { return c >= utf8.RuneSelf })
	}
	return r != Unknown && value != "" && utf8.ValidString(value)
}

// fold drops the differences that the rule ignores, but for spaces at the ends.
func (r Rule) fold(value string) string {
	for strings.Contains(value, "  ") {
		value = strings.ReplaceAll(value, "  ", " ")
	}
	if r == ExactCase || r == ExactCaseASCII {
		return value
	}
	return strings.ToLower(value)
}

func (r Rule) normal(value string) string { return strings.Trim(r.fold(value), " ") }

// compareIntegers takes any number of digits.
func compareIntegers(a, b string) int {
	order := cmp.Or(cmp.Compare(len(a), len(b)), strings.Compare(a, b))
	switch negativeA, negativeB := a[0] == '-', b[0] == '-'; {
	case negativeA && negativeB:
		return -order
	case negativeA:
		return -1
	case negativeB:
		return 1
	}
	return order
}

// suits reports whether the rule can compare the values of an attribute that has another.
func (r Rule) suits(own Rule) bool {
	return r == own || (r.isText() && own.isText() && r.isASCII() == own.isASCII())
}
