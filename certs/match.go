package certs

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// wildcard is a text in which * stands for any run of characters.
type wildcard struct{ *regexp.Regexp }

func compileWildcard(text string) wildcard {
	text = string([]rune(text)) // a byte that is not UTF-8 becomes U+FFFD, which is how a match reads it too
	return wildcard{regexp.MustCompile(`(?s)^` + strings.ReplaceAll(regexp.QuoteMeta(text), `\*`, `.*`) + `$`)}
}

// shortFQAN leaves out the parts that say NULL.
var shortFQAN = strings.NewReplacer("/Role=NULL", "", "/Capability=NULL", "").Replace

// among returns the first FQAN or group that matches. As at other sites, /vo/* takes in /vo itself, and an FQAN
// matches with its NULL parts or without them.
func (w wildcard) among(groups []string) string {
	for _, group := range groups {
		long := group
		for _, part := range []string{"/Role=", "/Capability="} {
			if !strings.Contains(long, part) {
				long += part + "NULL"
			}
		}
		if w.MatchString(shortFQAN(group)) || w.MatchString(long) {
			return group
		}
	}
	return ""
}

func voOf(fqan string) string {
	vo, _, _ := strings.Cut(strings.TrimPrefix(fqan, "/"), "/")
	return vo
}

type compiledRule struct {
	Rule
	dn             dnPattern
	group, subject wildcard
}

func compile(r Rule) compiledRule {
	group := cmp.Or(r.FQAN, r.Group)
	if !strings.Contains(group, "/Capability=") || strings.HasSuffix(group, "=NULL") {
		group = shortFQAN(group)
	}
	return compiledRule{r, compilePattern(r.DN), compileWildcard(group), compileWildcard(cmp.Or(r.Subject, "*"))}
}

// mismatch says what the rule is for, unless that is this proof.
func (r *compiledRule) mismatch(p *proof) string {
	switch {
	case p.username != "" && r.Username == p.username:
		return ""
	case r.Issuer != "" && p.issuer == "":
		return "a token"
	case r.Issuer != p.issuer && r.Issuer != "":
		return "the issuer " + r.Issuer
	case r.Issuer != "" && !r.subject.MatchString(p.subject):
		return "the subject " + r.Subject
	case r.Issuer != "":
	case p.username != "" && r.Username != "":
		return "the user name " + r.Username
	case r.DN == "" && r.FQAN == "":
		return "a password, not a " + map[bool]string{true: "certificate", false: "token"}[p.issuer == ""]
	case p.issuer != "":
		return "a certificate"
	case p.foldedDN == "":
		return "a certificate, and a DN starts with a slash"
	case r.DN != "" && !r.dn.matches(p.foldedDN):
		return r.DN
	}
	if wanted := cmp.Or(r.FQAN, r.Group); wanted != "" && r.group.among(p.groups) == "" {
		return fmt.Sprintf("the %s %s", map[bool]string{true: "FQAN", false: "group"}[r.FQAN != ""], wanted)
	}
	return ""
}

// identity is what the rule grants to a proof that it matches.
func (r *compiledRule) identity(p *proof) Identity {
	who := Identity{
		Name: p.name, VO: p.vo, Account: r.Account, Accounts: r.Accounts, Backends: r.Backends, Batch: r.Batch, Standing: r.Standing,
		Reserve: r.Grant, Gateway: r.Gateway,
		Admin: r.Admin && !p.limited, QueryOnly: p.limited && !r.AcceptLimited, Lacks: slices.Clone(p.lacks),
	}
	if r.Username != "" && r.DN != "" {
		who.Name = normalDN(r.DN) // one spelling, whichever way it was proved
	}
	if r.FQAN != "" {
		who.VO = voOf(r.group.among(p.groups))
	}
	who.VO = cmp.Or(r.VO, who.VO)
	return who
}
