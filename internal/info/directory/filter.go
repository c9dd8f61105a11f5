package directory

import (
	"fmt"
	"slices"
	"strings"

	"github.com/go-ldap/ldap/v3"
)

// Anybody may search, so a filter's cost is bounded.
const maxFilterTerms = 1000

// truth is ordered so that "and" is the least and "or" the greatest.
type truth int

const (
	no truth = iota
	undefined
	yes
)

func truthOf(holds bool) truth {
	if holds {
		return yes
	}
	return no
}

type filter func(*node) truth

func undecidable(*node) truth { return undefined }

// compiler turns one search's filter into a function.
type compiler struct {
	schema  Schema
	nesting int
	terms   int
	// excess names the limit that the filter has passed.
	excess string
}

func (c *compiler) affords(depth int) bool {
	switch c.terms++; {
	case c.excess != "":
	case depth > c.nesting:
		c.excess = fmt.Sprintf("the filter is nested deeper than the limit of %d (limits.nesting)", c.nesting)
	case c.terms > maxFilterTerms:
		c.excess = fmt.Sprintf("the filter has more than the limit of %d terms", maxFilterTerms)
	}
	return c.excess == ""
}

func (c *compiler) compile(from *reader, depth int) filter {
	tag, r := from.next()
	if !c.affords(depth) {
		return undecidable
	}
	const choice = contextual | constructed
	switch tag {
	case choice | ldap.FilterAnd:
		return c.junction(&r, depth, yes, func(a, b truth) truth { return min(a, b) })
	case choice | ldap.FilterOr:
		return c.junction(&r, depth, no, func(a, b truth) truth { return max(a, b) })
	case choice | ldap.FilterNot:
		inner := c.compile(&r, depth+1)
		return func(n *node) truth { return yes - inner(n) }
	case choice | ldap.FilterEqualityMatch, choice | ldap.FilterApproxMatch:
		return c.equality(strings.ToLower(r.text(tagText)), r.text(tagText))
	case choice | ldap.FilterGreaterOrEqual:
		return c.ordering(&r, 1)
	case choice | ldap.FilterLessOrEqual:
		return c.ordering(&r, -1)
	case choice | ldap.FilterSubstrings:
		return c.substrings(&r)
	case contextual | ldap.FilterPresent:
		return c.presence(strings.ToLower(string(r.rest)))
	case choice | ldap.FilterExtensibleMatch:
		return c.extensible(&r)
	}
	r.fail("a filter has the unknown tag %#02x", tag)
	return undecidable
}

func (c *compiler) junction(r *reader, depth int, empty truth, join func(a, b truth) truth) filter {
	var parts []filter
	for r.more() && c.excess == "" {
		parts = append(parts, c.compile(r, depth+1))
	}
	return func(n *node) truth {
		all := empty
		for _, part := range parts {
			if all = join(all, part(n)); all == yes-empty {
				break
			}
		}
		return all
	}
}

func anyValue(key string, matches func(normal string) bool) filter {
	return func(n *node) truth {
		a := n.byKey[key]
		return truthOf(a != nil && slices.ContainsFunc(a.normal, matches))
	}
}

func (c *compiler) presence(key string) filter {
	absent := no
	if c.schema.ruleOf(key) == Unknown {
		absent = undefined
	}
	return func(n *node) truth { return max(absent, truthOf(n.byKey[key] != nil)) }
}

func (c *compiler) equality(key, value string) filter {
	rule := c.schema.ruleOf(key)
	if !rule.admits(value) {
		return undecidable
	}
	if value = rule.normal(value); rule == className {
		if value == topClass {
			return c.presence(key)
		}
		if value = c.schema.Class(value); value == "" {
			return undecidable
		}
	}
	return anyValue(key, func(normal string) bool { return normal == value })
}

func (c *compiler) ordering(r *reader, side int) filter {
	key, bound := strings.ToLower(r.text(tagText)), r.text(tagText)
	if c.schema.ruleOf(key) != Integer || !Integer.admits(bound) {
		return undecidable
	}
	return anyValue(key, func(normal string) bool { return compareIntegers(normal, bound) != -side })
}

func (c *compiler) substrings(r *reader) filter {
	key, pieces := strings.ToLower(r.text(tagText)), r.take(tagSequence)
	rule := c.schema.ruleOf(key)
	initial, middle, final, decidable := "", []string(nil), "", rule.isText() && pieces.more()
	for pieces.more() && c.affords(0) {
		tag, piece := pieces.next()
		decidable = decidable && rule.admits(string(piece.rest))
		switch text := rule.fold(string(piece.rest)); tag {
		case contextual | ldap.FilterSubstringsInitial:
			initial = strings.TrimLeft(text, " ")
		case contextual | ldap.FilterSubstringsAny:
			middle = append(middle, text)
		case contextual | ldap.FilterSubstringsFinal:
			final = strings.TrimRight(text, " ")
		default:
			r.fail("a substring has the unknown tag %#02x", tag)
		}
	}
	if !decidable {
		return undecidable
	}
	return anyValue(key, func(normal string) bool {
		rest, found := strings.CutPrefix(normal, initial)
		for i := 0; found && i < len(middle); i++ {
			_, rest, found = strings.Cut(rest, middle[i])
		}
		return found && strings.HasSuffix(rest, final)
	})
}

// extensible reads (attribute:dn:rule:=value), of which each part but the value may be missing.
func (c *compiler) extensible(r *reader) filter {
	optional := func(tag byte) string {
		if r.at(contextual | tag) {
			return strings.ToLower(r.text(contextual | tag))
		}
		return ""
	}
	named, key := optional(ldap.MatchingRuleAssertionMatchingRule), optional(ldap.MatchingRuleAssertionType)
	value := r.text(contextual | ldap.MatchingRuleAssertionMatchValue)
	inDN := r.more() && r.number(contextual|ldap.MatchingRuleAssertionDNAttributes) != 0
	own, rule := c.schema.ruleOf(key), namedRules[named]
	if named == "" {
		rule = own
	}
	switch {
	case rule == className:
		return c.equality(key, value)
	case !rule.admits(value), key != "" && !rule.suits(own):
		return undecidable
	}
	value = rule.normal(value)
	matches := func(a *attribute) bool {
		return (key == "" || key == a.key) && rule.suits(a.rule) && slices.ContainsFunc(a.Values, func(v string) bool { return rule.normal(v) == value })
	}
	return func(n *node) truth {
		found := slices.ContainsFunc(n.attributes, matches)
		for ; inDN && !found && n != nil && n.naming != nil; n = n.parent {
			found = matches(n.naming)
		}
		return truthOf(found)
	}
}
