package config_test

import (
	"testing"
	"time"

	"gridgate/internal/config"
	"gridgate/internal/testenv"
)

func TestReservationsAndLinks(t *testing.T) {
	c, _, err := load(t, least+"reservations: {horizon: 7d}\nlinks: [{name: wire, between: [a, b], capacity: 2.5 Gbit/s, start: [tc, up]}]\n")
	testenv.Check(t, err)
	testenv.WantEqual(t, []config.Duration{c.Reservations.Horizon, c.Reservations.Lead}, []config.Duration{config.Duration(7 * 24 * time.Hour), config.Duration(5 * time.Second)})
	testenv.WantEqual(t, c.Links, []config.Link{{Name: "wire", Between: []string{"a", "b"}, Capacity: 2.5e9, Start: config.Words{"tc", "up"}}})

	const wire = "{name: wire, between: [a, b], capacity: 1Gbit"
	for text, words := range map[string]string{
		"reservations: {lead: 0s}":                              "reservations.lead: must be above zero",
		"links: [" + wire + "}, " + wire + "}]":                 "another link is named wire",
		"links: [" + wire + ", backend: absent}]":               "absent is not a backend of type bes",
		"links: [" + wire + ", backend: absent, end: [tc]}]":    "its start and end commands belong there",
		"links: [{name: wire, between: [a, a], capacity: 1}]":   "must name the link's two ends",
		"links: [{name: wire, between: [a, b]}]":                "links[0].capacity: must be set",
		"links: [{name: wire, between: [a, b], capacity: 1GB}]": "is not a bandwidth in bits a second",
	} {
		_, _, err := load(t, least+text+"\n")
		testenv.WantError(t, err, words)
	}
}
