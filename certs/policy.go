package certs

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// signingPolicy gives the subjects that each CA, by its folded DN, may sign.
type signingPolicy map[string][]dnPattern

func (p signingPolicy) permits(issuer, subject string) bool {
	folded := foldDN(subject)
	return slices.ContainsFunc(p[foldDN(issuer)], func(pattern dnPattern) bool { return pattern.matches(folded) })
}

var (
	policyComment = regexp.MustCompile(`(?m)^[ \t]*#.*$`)
	// policyEntry is a keyword, an authority and a value. A quoted value may span lines and hold apostrophes, so
	// it ends at a quote that ends a line.
	policyEntry  = regexp.MustCompile(`^(\w+)\s+(\w+)\s+(?:'((?s:.*?))'|([^'\s].*?))[ \t]*(?:[ \t]#.*)?(?:\n|$)`)
	quotedNames  = regexp.MustCompile(`^\s*(?:"[^"]*"\s*)+$`)
	oneQuotedDN  = regexp.MustCompile(`"([^"]*)"`)
	errNoSubject = errors.New("it lets no CA sign any subject")
)

func parseSigningPolicy(text string) (signingPolicy, error) {
	policy := signingPolicy{}
	var issuer string
	var maySign bool
	rest := policyComment.ReplaceAllString(text, "")
	for rest = strings.TrimSpace(rest); rest != ""; rest = strings.TrimSpace(rest) {
		m := policyEntry.FindStringSubmatch(rest)
		if m == nil {
			line, _, _ := strings.Cut(rest, "\n")
			return nil, fmt.Errorf("cannot read %q", line)
		}
		rest = rest[len(m[0]):]
		switch keyword, value := strings.ToLower(m[1]), m[3]+m[4]; keyword {
		case "access_id_ca":
			issuer, maySign = foldDN(value), false
		case "pos_rights":
			maySign = maySign || strings.EqualFold(value, "CA:sign")
		case "cond_subjects":
			patterns, err := parseSubjects(value)
			if err != nil {
				return nil, err
			}
			if maySign {
				policy[issuer] = append(policy[issuer], patterns...)
			}
		default:
			// It may be a restriction, which must not be passed over.
			return nil, fmt.Errorf("the keyword %s is not supported", m[1])
		}
	}
	if len(policy) == 0 {
		return nil, errNoSubject
	}
	return policy, nil
}

func parseSubjects(value string) ([]dnPattern, error) {
	if !strings.Contains(value, `"`) {
		return []dnPattern{compilePattern(strings.TrimSpace(value))}, nil
	}
	if !quotedNames.MatchString(value) {
		return nil, fmt.Errorf("the quotes in cond_subjects %s do not pair up", value)
	}
	var patterns []dnPattern
	for _, m := range oneQuotedDN.FindAllStringSubmatch(value, -1) {
		patterns = append(patterns, compilePattern(m[1]))
	}
	return patterns, nil
}
