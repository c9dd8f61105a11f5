package certs_test

import (
	"strings"
	"testing"

	"golang.org/x/crypto/bcrypt"

	"gridgate/certs"
	"gridgate/internal/testenv"
)

func login(user, password string) certs.Rule {
	hash := testenv.Must(bcrypt.GenerateFromPassword([]byte(password), bcrypt.MinCost))
	return certs.Rule{Username: user, PasswordHash: string(hash), Account: user}
}

func TestPasswords(t *testing.T) {
	both := login("alice", "pass wörd")
	both.DN, both.PasswordHash = aliceDN, strings.Replace(both.PasswordHash, "$2a$", "$2y$", 1) // as htpasswd writes it
	auth := withGridmap(t, "", both, login("bob", "bob's"))
	for range 2 { // the second time, from memory
		testenv.WantEqual(t, testenv.Must(auth.Password("alice", "pass wörd")), certs.Identity{Name: aliceDN, Account: "alice"})
		testenv.WantEqual(t, testenv.Must(auth.Password("bob", "bob's")), certs.Identity{Name: "bob", Account: "bob"})
		for _, wrong := range [][2]string{
			{"alice", "bob's"}, {"alice", ""}, {"Alice", "pass wörd"}, {"alice", both.PasswordHash}, {"", ""},
			{"unknown", "bob's"}, {"unknown", "pass wörd"}, // one of these is right for the hash that stands in
		} {
			_, err := auth.Password(wrong[0], wrong[1])
			testenv.WantError(t, err, "the user name or the password is wrong")
		}
	}
	testenv.WantEqual(t, accountsOf(auth, "bob"), "bob")
	_, err := withGridmap(t, "").Password("alice", "x")
	testenv.WantError(t, err, "takes no passwords")
}

func TestFaultyRulesAreNamed(t *testing.T) {
	sound := login("ann", "x")
	for want, rule := range map[string]certs.Rule{
		"needs a dn, an fqan":               {Account: "a"},
		"not in slash form":                 {DN: "CN=a,O=b", Account: "a"},
		"needs an account":                  {DN: "/CN=a"},
		"go together":                       {Username: "b", Account: "a"},
		"is not a bcrypt hash":              {Username: "b", PasswordHash: "clear text", Account: "a"},
		"may not start with a slash":        {Username: "/CN=a", PasswordHash: sound.PasswordHash, Account: "a"},
		"its dn may not hold *":             {DN: "/CN=*", Username: "b", PasswordHash: sound.PasswordHash, Account: "a"},
		"rule 2: an earlier rule has the u": sound,
	} {
		_, err := certs.NewAuthenticator(nil, certs.AuthOptions{Policy: certs.Policy{Rules: []certs.Rule{sound, rule}}})
		testenv.WantError(t, err, want)
	}
}
