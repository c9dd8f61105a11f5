package soap

import (
	"errors"
	"fmt"
	"strings"

	"github.com/beevik/etree"
)

// Security is WS-Security 1.0.
var Security = Namespace{"wsse", "http://docs.oasis-open.org/wss/2004/01/oasis-200401-wss-wssecurity-secext-1.0.xsd"}

const passwordText = "http://docs.oasis-open.org/wss/2004/01/oasis-200401-wss-username-token-profile-1.0#PasswordText"

// UsernameToken is a user name with its password in clear.
type UsernameToken struct{ Username, Password string }

// AddTo appends the token to parent.
func (t UsernameToken) AddTo(parent *etree.Element) {
	token := Security.Add(parent, "UsernameToken")
	Security.AddText(token, "Username", t.Username)
	Security.AddText(token, "Password", t.Password).CreateAttr("Type", passwordText)
}

// ReadUsernameToken reads a wsse:UsernameToken. It refuses the digest form, which only the holder of the clear
// password can use.
func ReadUsernameToken(token *etree.Element) (*UsernameToken, error) {
	password := token.SelectElement("Password").NotNil()
	kind := password.SelectAttrValue("Type", passwordText)
	if kind = kind[strings.LastIndexAny(kind, "#:")+1:]; kind != "PasswordText" {
		return nil, fmt.Errorf("a UsernameToken of the type %s is not supported: send PasswordText, which TLS protects", kind)
	}
	username := Text(token.SelectElement("Username"))
	if username == "" {
		return nil, errors.New("the UsernameToken has no Username")
	}
	return &UsernameToken{Username: username, Password: password.Text()}, nil
}

// SignIn adds a Security header that holds the token.
func (m *Message) SignIn(token UsernameToken) {
	header := Security.New("Security")
	token.AddTo(header)
	m.Headers = append(m.Headers, header)
}

// UsernameToken returns the token in the Security header, or nil. A Timestamp beside it is not checked: it is
// unsigned, so it proves nothing, and TLS already prevents a replay.
func (m *Message) UsernameToken() (*UsernameToken, error) {
	for _, header := range m.Headers {
		if token := Security.Child(header, "UsernameToken"); token != nil && Security.Is(header, "Security") {
			return ReadUsernameToken(token)
		}
	}
	return nil, nil
}
