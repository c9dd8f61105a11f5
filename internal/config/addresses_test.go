package config_test

import (
	"testing"

	"gridgate/internal/testenv"
)

func TestABrokersAddressIsAnHTTPSURLWithNoPath(t *testing.T) {
	_, _, err := load(t, least+"broker: {addresses: ['https://a.example.org:8443/', 'https://b']}\n")
	testenv.Check(t, err)
	for _, address := range []string{"a.example.org:8443", "http://a", "https://", "https://a/bes", "https://me@a", "https://a?"} {
		_, _, err = load(t, least+"broker: {addresses: ['"+address+"']}\n")
		testenv.WantError(t, err, "broker.addresses[0]: must be a URL with no path")
	}
}
