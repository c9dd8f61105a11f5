package directory

import (
	"context"
	"fmt"
	"strings"

	"github.com/go-ldap/ldap/v3"
)

// The object identifiers that the server knows.
const (
	whoAmI        = ldap.ControlTypeWhoAmI
	disconnection = "1.3.6.1.4.1.1466.20036"
)

// result is an LDAPResult. The zero value is success.
type result struct {
	code             int
	matched, message string
}

func operationTag(number byte) byte { return application | constructed | number }

func (r result) encode(operation byte, extra []byte) []byte {
	fields := appendText(appendText(encodeNumber(tagEnumerated, r.code), r.matched), r.message)
	return appendValue(nil, operationTag(operation), fields, extra)
}

// exchange is one request and its replies.
type exchange struct {
	*Server
	// id is the encoded message id.
	id      []byte
	request reader
	replies []byte
}

func (x *exchange) reply(operation []byte) {
	x.replies = appendValue(x.replies, tagSequence, x.id, operation)
}

// operation is how one kind of request is answered.
type operation struct {
	response byte
	perform  func(*exchange, context.Context) result
}

var operations = map[byte]operation{
	operationTag(ldap.ApplicationBindRequest):     {ldap.ApplicationBindResponse, (*exchange).bind},
	operationTag(ldap.ApplicationSearchRequest):   {ldap.ApplicationSearchResultDone, (*exchange).search},
	operationTag(ldap.ApplicationCompareRequest):  {ldap.ApplicationCompareResponse, (*exchange).compare},
	operationTag(ldap.ApplicationExtendedRequest): {ldap.ApplicationExtendedResponse, (*exchange).extended},
	operationTag(ldap.ApplicationModifyRequest):   {ldap.ApplicationModifyResponse, (*exchange).write},
	operationTag(ldap.ApplicationAddRequest):      {ldap.ApplicationAddResponse, (*exchange).write},
	operationTag(ldap.ApplicationModifyDNRequest): {ldap.ApplicationModifyDNResponse, (*exchange).write},
	application | ldap.ApplicationDelRequest:      {ldap.ApplicationDelResponse, (*exchange).write},
}

// checkControls passes over all but the critical ones. There are no referrals, so ManageDsaIT is met.
func checkControls(message *reader) result {
	if !message.more() {
		return result{}
	}
	for controls := message.take(contextual | constructed); controls.more(); {
		control := controls.take(tagSequence)
		if name := control.text(tagText); control.at(tagBoolean) && control.number(tagBoolean) != 0 && name != ldap.ControlTypeManageDsaIT {
			return result{code: ldap.LDAPResultUnavailableCriticalExtension, message: fmt.Sprintf("the critical control %.64q is not supported", name)}
		}
	}
	return result{}
}

func (x *exchange) write(context.Context) result {
	return result{code: ldap.LDAPResultUnwillingToPerform, message: "this directory is read-only"}
}

func (x *exchange) bind(context.Context) result {
	const advice = "this directory is public: bind anonymously (ldapsearch -x, with no -D)"
	version, name := x.request.number(tagInteger), x.request.text(tagText)
	switch method, password := x.request.next(); {
	case version != 2 && version != 3:
		return result{code: ldap.LDAPResultProtocolError, message: "the LDAP version must be 2 or 3"}
	case method != contextual:
		return result{code: ldap.LDAPResultAuthMethodNotSupported, message: advice}
	case len(password.rest) > 0:
		return result{code: ldap.LDAPResultInvalidCredentials, message: advice}
	case name != "":
		return result{code: ldap.LDAPResultUnwillingToPerform, message: advice}
	}
	return result{}
}

func (x *exchange) extended(context.Context) result {
	if name := x.request.text(contextual); name != whoAmI {
		return result{code: ldap.LDAPResultProtocolError, message: fmt.Sprintf("the extended operation %.64q is not supported", name)}
	}
	return result{}
}

// locate finds an entry in the directory as it is now.
func (x *exchange) locate(ctx context.Context, dn string) (*Tree, *node, result) {
	tree, err := x.Tree(ctx)
	if err != nil {
		x.Log.Error("the directory could not be made", "error", err)
		return nil, nil, result{code: ldap.LDAPResultUnavailable, message: "the site's figures cannot be read now"}
	}
	entry, failure := tree.find(dn)
	return tree, entry, failure
}

func (x *exchange) search(ctx context.Context) (outcome result) {
	r := &x.request
	base, scope, _ := r.text(tagText), r.number(tagEnumerated), r.number(tagEnumerated)
	sizeLimit, _, typesOnly := r.number(tagInteger), r.number(tagInteger), r.number(tagBoolean) != 0
	tree, entry, failure := x.locate(ctx, base)
	if entry == nil {
		return failure
	}
	c := &compiler{schema: tree.schema, nesting: x.Nesting}
	matches, wanted := c.compile(r, 1), readSelection(r.take(tagSequence), typesOnly)
	switch {
	case c.excess != "":
		return result{code: ldap.LDAPResultAdminLimitExceeded, message: c.excess}
	case scope > ldap.ScopeChildren:
		return result{code: ldap.LDAPResultProtocolError, message: "invalid scope"}
	case entry.dn == "" && scope != ldap.ScopeBaseObject:
		return result{code: ldap.LDAPResultNoSuchObject, message: "search under " + strings.Join(entry.byKey["namingcontexts"].Values, " or ")}
	}
	found := 0
	entry.walk(scope, func(n *node) bool {
		if matches(n) != yes {
			return true
		}
		if found++; sizeLimit > 0 && found > sizeLimit {
			outcome.code = ldap.LDAPResultSizeLimitExceeded
			return false
		}
		x.reply(n.encode(wanted))
		return true
	})
	return outcome
}

func readSelection(names reader, typesOnly bool) selection {
	if !names.more() {
		return selection{user: true, typesOnly: typesOnly}
	}
	keys := map[string]bool{}
	for names.more() {
		keys[strings.ToLower(names.text(tagText))] = true
	}
	return selection{user: keys["*"], operational: keys["+"], typesOnly: typesOnly, keys: keys}
}

func (x *exchange) compare(ctx context.Context) result {
	dn, assertion := x.request.text(tagText), x.request.take(tagSequence)
	key, value := strings.ToLower(assertion.text(tagText)), assertion.text(tagText)
	tree, entry, failure := x.locate(ctx, dn)
	if entry == nil {
		return failure
	}
	c := compiler{schema: tree.schema}
	switch holds := c.equality(key, value)(entry); {
	case holds == yes:
		return result{code: ldap.LDAPResultCompareTrue}
	case tree.schema.ruleOf(key) == Unknown:
		return result{code: ldap.LDAPResultUndefinedAttributeType}
	case holds == undefined:
		return result{code: ldap.LDAPResultInvalidAttributeSyntax}
	case entry.byKey[key] == nil:
		return result{code: ldap.LDAPResultNoSuchAttribute}
	}
	return result{code: ldap.LDAPResultCompareFalse}
}
