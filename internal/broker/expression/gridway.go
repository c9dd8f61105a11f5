package expression

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// maxGridWayBytes bounds the depth of parentheses too. GridWay sends at most 1 KiB.
const maxGridWayBytes = 2048

// The truths of GridWay's tests, which may ask what a gateway does not know. "And" is the least of two, and "or" the greatest.
const (
	False = iota - 1
	Unknown
	True
)

// TruthOf converts what is known.
func TruthOf(fact bool) int {
	if fact {
		return True
	}
	return False
}

// Host is a backend under GridWay's names.
type Host struct {
	// Numbers holds the variables whose values are known.
	Numbers map[string]int64
	// Fits is the truth of a variable's matching a shell pattern.
	Fits func(variable, pattern string) int `expr:"fits"`
}

// Compare is the truth of a variable's being below, at or above a number, for a sign of -1, 0 or 1.
func (h Host) Compare(variable string, sign, wanted int) int {
	if has, known := h.Numbers[variable]; known {
		return TruthOf(cmp.Compare(has, int64(wanted)) == sign)
	}
	return Unknown
}

// Quotient divides whole numbers, and gives 0 for a divisor of 0.
func (Host) Quotient(a, b int) int {
	if b == 0 {
		return 0
	}
	return a / b
}

// FromRequirements translates GridWay's REQUIREMENTS. It rules out only a backend that is known not to meet them.
func FromRequirements(text string) (string, error) {
	return translate(text, func(r *reader) string { return r.condition() + " >= 0" })
}

// FromRank translates GridWay's RANK. A variable that is not known counts as 0.
func FromRank(text string) (string, error) { return translate(text, (*reader).sum) }

var (
	tokenPattern    = regexp.MustCompile(`"[^"]*"|\w+|!=|\S`)
	variablePattern = regexp.MustCompile(`^[A-Za-z_]`)
)

func translate(text string, read func(*reader) string) (string, error) {
	if len(text) > maxGridWayBytes {
		return "", fmt.Errorf("is longer than %d bytes", maxGridWayBytes)
	}
	r := &reader{tokens: tokenPattern.FindAllString(strings.TrimSuffix(strings.TrimSpace(text), ";"), -1)}
	if len(r.tokens) == 0 {
		return "", nil
	}
	translated := read(r)
	if len(r.tokens) > 0 {
		r.fail("an operator")
	}
	return translated, r.err
}

// reader translates as it parses. Its first error drops the remaining tokens.
type reader struct {
	tokens []string
	err    error
}

func (r *reader) fail(wanted string) {
	if r.err == nil && len(r.tokens) == 0 {
		r.err = fmt.Errorf("ends where %s should be", wanted)
	} else if r.err == nil {
		r.err = fmt.Errorf("has %.40q where %s should be", r.tokens[0], wanted)
	}
	r.tokens = nil
}

func (r *reader) takeIf(fits func(string) bool) (token string, taken bool) {
	if len(r.tokens) == 0 || !fits(r.tokens[0]) {
		return "", false
	}
	token, r.tokens = r.tokens[0], r.tokens[1:]
	return token, true
}

func (r *reader) take(token string) bool {
	_, taken := r.takeIf(func(next string) bool { return next == token })
	return taken
}

func (r *reader) enclosed(inner string) string {
	if !r.take(")") {
		r.fail(")")
	}
	return "(" + inner + ")"
}

// chain reads operands, and joins them from the left by the form of each operator.
func (r *reader) chain(operand func() string, forms map[string]string) string {
	for left := operand(); ; {
		operator, more := r.takeIf(func(next string) bool { return forms[next] != "" })
		if !more {
			return left
		}
		left = fmt.Sprintf(forms[operator], left, operand())
	}
}

// condition gives & and | one precedence, as GridWay does.
func (r *reader) condition() string {
	return r.chain(r.test, map[string]string{"&": "min(%s, %s)", "|": "max(%s, %s)"})
}

func (r *reader) test() string {
	if r.take("!") {
		return "-(" + r.test() + ")"
	}
	if r.take("(") {
		return r.enclosed(r.condition())
	}
	variable, named := r.takeIf(variablePattern.MatchString)
	switch {
	case !named:
		r.fail("a variable")
	case r.take("="):
		return r.equals(variable)
	case r.take("!="):
		return "-" + r.equals(variable)
	case r.take("<"):
		return r.compare(variable, -1)
	case r.take(">"):
		return r.compare(variable, 1)
	}
	r.fail("=, !=, < or >")
	return ""
}

func (r *reader) equals(variable string) string {
	if quoted, isText := r.takeIf(func(next string) bool { return len(next) > 1 && next[0] == '"' }); isText {
		return fmt.Sprintf("gridway.fits(%q, %q)", variable, quoted[1:len(quoted)-1])
	}
	return r.compare(variable, 0)
}

func (r *reader) compare(variable string, sign int) string {
	return fmt.Sprintf("gridway.Compare(%q, %d, %d)", variable, sign, r.number())
}

func (r *reader) number() (n int64) {
	if r.take("-") {
		return -r.number()
	}
	_, taken := r.takeIf(func(next string) bool {
		var err error
		n, err = strconv.ParseInt(next, 10, 64)
		return err == nil
	})
	if !taken {
		r.fail("a whole number")
	}
	return n
}

func (r *reader) sum() string {
	return r.chain(r.product, map[string]string{"+": "%s + %s", "-": "%s - %s"})
}

func (r *reader) product() string {
	return r.chain(r.factor, map[string]string{"*": "%s * %s", "/": "gridway.Quotient(%s, %s)"})
}

func (r *reader) factor() string {
	if r.take("-") {
		return "(-" + r.factor() + ")"
	}
	if r.take("(") {
		return r.enclosed(r.sum())
	}
	if variable, named := r.takeIf(variablePattern.MatchString); named {
		return fmt.Sprintf("int(gridway.Numbers[%q])", variable)
	}
	return strconv.FormatInt(r.number(), 10)
}
