package config_test

import (
	"testing"

	"gridgate/internal/testenv"
)

func TestARCSettings(t *testing.T) {
	c, dir, err := load(t, least+"  - {name: b, type: arc, url: 'https://ce.example.org/arex', token_file: token}\n")
	testenv.Check(t, err)
	testenv.WantEqual(t, c.Backends[1].TokenFile, dir+"/token")

	_, _, err = load(t, least+"  - {name: b, type: arc, url: ce.example.org}\n")
	testenv.WantError(t, err, "url: must be the site's service")
	testenv.WantError(t, err, "or token_file to a file with a bearer token")
}
