// Package wishes evaluates the REQUIREMENTS and RANK of a GridWay job against what is known of a host.
package wishes

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// maxBytes bounds an expression, and with it the depth of its parentheses. GridWay sends at most 1 KiB.
const maxBytes = 4096

// Truth is ordered, so that "and" is the least of two, and "or" the greatest.
type Truth int

// The truth values.
const (
	False Truth = iota - 1
	Unknown
	True
)

// TruthOf converts what is known.
func TruthOf(fact bool) Truth {
	if fact {
		return True
	}
	return False
}

// Host is what an expression can ask about.
type Host struct {
	// Numbers holds the variables whose values are known.
	Numbers map[string]int64
	// Matches says whether a variable fits a shell pattern.
	Matches func(variable, pattern string) Truth
}

// Meets judges REQUIREMENTS. An empty one is True.
func (h Host) Meets(requirements string) (Truth, error) {
	return evaluate(h, requirements, True, (*reader).condition)
}

// Rank computes RANK. A variable that is not known counts as 0, and so does a division by 0.
func (h Host) Rank(rank string) (int64, error) { return evaluate(h, rank, 0, (*reader).sum) }

var (
	tokenPattern    = regexp.MustCompile(`"[^"]*"|\w+|!=|\S`)
	variablePattern = regexp.MustCompile(`^[A-Za-z_]`)
)

func evaluate[T any](h Host, text string, empty T, read func(*reader) T) (T, error) {
	if len(text) > maxBytes {
		return empty, fmt.Errorf("is longer than %d bytes", maxBytes)
	}
	r := &reader{Host: h, tokens: tokenPattern.FindAllString(strings.TrimSuffix(strings.TrimSpace(text), ";"), -1)}
	if len(r.tokens) == 0 {
		return empty, nil
	}
	value := read(r)
	if len(r.tokens) > 0 {
		r.fail("an operator")
	}
	return value, r.err
}

// reader evaluates as it parses. Its first error drops the remaining tokens.
type reader struct {
	Host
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

func enclosed[T any](r *reader, value T) T {
	if !r.take(")") {
		r.fail(")")
	}
	return value
}

// condition gives & and | one precedence, as GridWay does.
func (r *reader) condition() Truth {
	for truth := r.test(); ; {
		switch {
		case r.take("&"):
			truth = min(truth, r.test())
		case r.take("|"):
			truth = max(truth, r.test())
		default:
			return truth
		}
	}
}

func (r *reader) test() Truth {
	if r.take("!") {
		return -r.test()
	}
	if r.take("(") {
		return enclosed(r, r.condition())
	}
	variable, named := r.takeIf(variablePattern.MatchString)
	switch {
	case !named:
		r.fail("a variable")
	case r.take("="):
		return r.equals(variable)
	case r.take("!="):
		return -r.equals(variable)
	case r.take("<"):
		return r.compare(variable, func(has, wanted int64) bool { return has < wanted })
	case r.take(">"):
		return r.compare(variable, func(has, wanted int64) bool { return has > wanted })
	}
	r.fail("=, !=, < or >")
	return Unknown
}

func (r *reader) equals(variable string) Truth {
	quoted, isText := r.takeIf(func(next string) bool { return len(next) > 1 && next[0] == '"' })
	switch {
	case !isText:
		return r.compare(variable, func(has, wanted int64) bool { return has == wanted })
	case r.Matches == nil:
		return Unknown
	}
	return r.Matches(variable, quoted[1:len(quoted)-1])
}

func (r *reader) compare(variable string, holds func(has, wanted int64) bool) Truth {
	wanted := r.number()
	if has, known := r.Numbers[variable]; known {
		return TruthOf(holds(has, wanted))
	}
	return Unknown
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

func (r *reader) sum() int64 {
	for n := r.product(); ; {
		switch {
		case r.take("+"):
			n += r.product()
		case r.take("-"):
			n -= r.product()
		default:
			return n
		}
	}
}

func (r *reader) product() int64 {
	for n := r.factor(); ; {
		switch {
		case r.take("*"):
			n *= r.factor()
		case !r.take("/"):
			return n
		default:
			if divisor := r.factor(); divisor != 0 {
				n /= divisor
			} else {
				n = 0
			}
		}
	}
}

func (r *reader) factor() int64 {
	if r.take("-") {
		return -r.factor()
	}
	if r.take("(") {
		return enclosed(r, r.sum())
	}
	if variable, named := r.takeIf(variablePattern.MatchString); named {
		return r.Numbers[variable]
	}
	return r.number()
}
