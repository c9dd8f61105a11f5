package setup

import (
	"slices"
	"strings"
)

// people is those whom one identity rule can match. An empty field demands nothing, so the zero value is everybody.
type people struct {
	dn, fqan               string
	issuer, subject, group string
}

func (p people) haveTokens() bool       { return p.issuer != "" }
func (p people) haveCertificates() bool { return p.dn+p.fqan != "" }

// cover reports whether all of the others are among p.
func (p people) cover(others people) bool {
	within := func(ours, theirs string) bool { return ours == "" || ours == theirs }
	return (p.dn == "" || strings.EqualFold(p.dn, others.dn)) && coversFQAN(p.fqan, others.fqan) &&
		within(p.issuer, others.issuer) && within(p.subject, others.subject) && within(p.group, others.group)
}

func coversFQAN(pattern, other string) bool {
	for _, open := range []string{"/*", "/Role=*"} {
		if stem, isOpen := strings.CutSuffix(pattern, open); isOpen && other != "" {
			return other == stem || strings.HasPrefix(other, strings.TrimSuffix(pattern, "*"))
		}
	}
	return pattern == "" || pattern == other
}

// mayMeet is false only where nobody can be among both. One person may have many FQANs, or groups.
func (p people) mayMeet(q people) bool {
	differ := func(a, b string) bool { return a != "" && b != "" && !strings.EqualFold(a, b) }
	proveOtherwise := (p.haveTokens() && q.haveCertificates()) || (p.haveCertificates() && q.haveTokens())
	return !proveOtherwise && !differ(p.dn, q.dn) && !differ(p.issuer, q.issuer) && !differ(p.subject, q.subject)
}

// and is those who are among both, if one rule can say that.
func (p people) and(q people) (both people, ok bool) {
	both = people{max(p.dn, q.dn), q.fqan, max(p.issuer, q.issuer), max(p.subject, q.subject), max(p.group, q.group)}
	if coversFQAN(q.fqan, p.fqan) {
		both.fqan = p.fqan
	}
	return both, p.mayMeet(q) && p.cover(both) && q.cover(both)
}

// crowd is everybody among any of its parts.
type crowd []people

func (c crowd) covers(others people) bool {
	return slices.ContainsFunc(c, func(p people) bool { return p.cover(others) })
}

// within is the part of the crowd that is among p.
func (c crowd) within(p people) (both crowd) {
	if c.covers(p) {
		return crowd{p}
	}
	for _, q := range c {
		if part, ok := p.and(q); ok {
			both = append(both, part)
		}
	}
	return both
}
