package certs

import (
	"encoding/asn1"
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// attribute keeps a value's bytes as they are in the certificate, which pkix.Name does not.
type attribute struct {
	Type  asn1.ObjectIdentifier
	Value asn1.RawValue
}

// attributeSET is one RDN. encoding/asn1 takes the name's suffix as the type's tag.
type attributeSET []attribute

var oidCommonName = asn1.ObjectIdentifier{2, 5, 4, 3}

// shortNames are OpenSSL's, since grid-mapfiles and signing policies are written from its output.
var shortNames = map[string]string{
	"2.5.4.3": "CN", "2.5.4.4": "SN", "2.5.4.5": "serialNumber", "2.5.4.6": "C", "2.5.4.7": "L",
	"2.5.4.8": "ST", "2.5.4.9": "street", "2.5.4.10": "O", "2.5.4.11": "OU", "2.5.4.12": "title",
	"2.5.4.13": "description", "2.5.4.15": "businessCategory", "2.5.4.17": "postalCode",
	"2.5.4.41": "name", "2.5.4.42": "GN", "2.5.4.43": "initials", "2.5.4.44": "generationQualifier",
	"2.5.4.46": "dnQualifier", "2.5.4.65": "pseudonym", "2.5.4.97": "organizationIdentifier",
	"0.9.2342.19200300.100.1.1": "UID", "0.9.2342.19200300.100.1.25": "DC",
	"1.2.840.113549.1.9.1": "emailAddress", "1.2.840.113549.1.9.2": "unstructuredName",
}

// slashDN writes a DER name in slash form. It is empty for a name that is empty or cannot be read.
func slashDN(raw []byte) string {
	var rdns []attributeSET
	if _, err := asn1.Unmarshal(raw, &rdns); err != nil {
		return ""
	}
	var dn strings.Builder
	for _, rdn := range rdns {
		separator := "/"
		for _, attr := range rdn {
			name := attr.Type.String()
			if short, ok := shortNames[name]; ok {
				name = short
			}
			dn.WriteString(separator + name + "=")
			for _, b := range attr.Value.Bytes {
				dn.WriteString(spellByte(b))
			}
			separator = "+"
		}
	}
	return dn.String()
}

// spellByte escapes as OpenSSL 3 does, and the backslash too: left bare, it would let two names read alike.
func spellByte(b byte) string {
	switch {
	case b == '/' || b == '+':
		return `\` + string(b)
	case b < ' ' || b > '~' || b == '\\':
		return fmt.Sprintf(`\x%02X`, b)
	}
	return string(b)
}

var (
	attributeStart = regexp.MustCompile(`^[/+]([A-Za-z][A-Za-z0-9]*|[0-9]+(?:\.[0-9]+)+)=`)
	escapedByte    = regexp.MustCompile(`^\\[xX]([0-9A-Fa-f]{2})`)
	attributeAlias = map[string]string{"e": "emailAddress", "email": "emailAddress", "userid": "UID"}
)

// normalDN respells a DN that a person or another tool wrote the way slashDN would. A slash or a plus that
// starts no attribute belongs to a value, escaped or not.
func normalDN(text string) string {
	var dn strings.Builder
	for text != "" {
		spelled, used := nextOfDN(text)
		dn.WriteString(spelled)
		text = text[used:]
	}
	return dn.String()
}

func nextOfDN(text string) (spelled string, used int) {
	switch text[0] {
	case '/', '+':
		if m := attributeStart.FindStringSubmatch(text); m != nil {
			if name, ok := attributeAlias[strings.ToLower(m[1])]; ok {
				return text[:1] + name + "=", len(m[0])
			}
			return m[0], len(m[0])
		}
	case '\\':
		if m := escapedByte.FindStringSubmatch(text); m != nil {
			b, _ := strconv.ParseUint(m[1], 16, 8) // the pattern admits only two hex digits
			return spellByte(byte(b)), len(m[0])
		}
		if strings.HasPrefix(text, `\/`) || strings.HasPrefix(text, `\+`) {
			return text[:2], 2
		}
	}
	return spellByte(text[0]), 1
}

// foldDN is the form in which DNs are compared.
func foldDN(text string) string { return strings.ToLower(normalDN(text)) }

// dnPattern is a DN in which * stands for any run of characters.
type dnPattern struct{ expr *regexp.Regexp }

// slashBeforeStar finds a slash that foldDN took for part of a value only because a * hides what follows it,
// with the common name that it ends, if any.
var slashBeforeStar = regexp.MustCompile(`(/cn=[^/]*)?\\/[^/=*]*\*`)

// compilePattern takes such a slash for a separator, so that "/O=Lab/*" does not match the organisation
// "Lab/x". After a common name it may be either, as in "/CN=host/*".
func compilePattern(text string) dnPattern {
	const eitherSlash = "\x00" // foldDN leaves no NUL
	folded := slashBeforeStar.ReplaceAllStringFunc(foldDN(text), func(found string) string {
		if strings.HasPrefix(found, "/cn=") {
			return strings.Replace(found, `\/`, eitherSlash, 1)
		}
		return found[1:]
	})
	// A * takes an escape whole or not at all, so that it cannot turn an escaped slash into a separator.
	expr := strings.NewReplacer(`\*`, `(?:[^\\]|\\.)*`, eitherSlash, `\\?/`).Replace(regexp.QuoteMeta(folded))
	return dnPattern{regexp.MustCompile("^" + expr + "$")}
}

// matches takes a DN from foldDN.
func (p dnPattern) matches(folded string) bool { return p.expr.MatchString(folded) }
