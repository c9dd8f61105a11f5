package config

import (
	"testing"

	"gridgate/internal/testenv"
)

func TestGASSAddresses(t *testing.T) {
	c := &Config{Hostname: "gate", Listen: Listen{HTTPS: []string{"127.0.0.1:8443"}}, Backends: []Backend{
		{Name: "a", Type: GRAM},
		{Name: "stored", Type: GRAM, Grid: Grid{StorageURL: "gsiftp://store/jobs"}},
		{Name: "set", Type: GRAM, Grid: Grid{GASSListen: ":9000", GASSAdvertise: "nat:443"}},
		{Name: "b", Type: GRAM},
	}}
	var got []string
	for _, b := range c.Backends {
		listen, advertise := c.GASS(b)
		got = append(got, listen+" "+advertise)
	}
	testenv.WantEqual(t, got, []string{"127.0.0.1:2120 gate:2120", " ", ":9000 nat:443", "127.0.0.1:2121 gate:2121"})
}
