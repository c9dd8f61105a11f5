package jsdl

import (
	"regexp"
	"strings"

	"github.com/beevik/etree"

	"gridgate/soap"
)

// Mask stands in for a secret.
const Mask = "***"

var (

	// A user name with no password is often a token, so all that comes before the host goes.
	userInfo        = regexp.MustCompile(`(://)[^/\s]*@`)
	secretParameter = regexp.MustCompile(`(?i)([?&][^=&]*(?:token|sig|key|secret|pass|credential|auth)[^=&]*=)[^&#]*`)
)

// Redact returns a self-contained copy of a document, without its passwords and the logins in its URIs.
func Redact(root *etree.Element) *etree.Element {
	redacted := soap.Detach(root)
	soap.Walk(redacted, func(e *etree.Element) {
		switch {
		case isSecret(e.Tag):
			e.Child = nil
			e.SetText(Mask)
		case strings.EqualFold(e.Tag, "URI"), functions.Is(e, "Value"):
			e.SetText(RedactURI(e.Text()))
		}
	})
	return redacted
}

// RedactURI masks a URI's login, and the query parameters whose names suggest a token or a signature.
func RedactURI(uri string) string {
	return secretParameter.ReplaceAllString(userInfo.ReplaceAllString(uri, "${1}"+Mask+"@"), "${1}"+Mask)
}

func isSecret(tag string) bool {
	tag = strings.ToLower(tag)
	return strings.Contains(tag, "password") || strings.Contains(tag, "passphrase") || strings.Contains(tag, "secret")
}
