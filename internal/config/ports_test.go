package config

import (
	"slices"
	"testing"
)

func TestUserPorts(t *testing.T) {
	for text, want := range map[string][]int{
		"20000-20002": {20000, 20001, 20002}, "65535-65535": {65535},
		"": nil, "20000": nil, "9-8": nil, "0-5": nil, "65535-65536": nil, "1000-2000": nil, "a-b": nil,
	} {
		if got := (Listen{GRAMUserPorts: text}).UserPorts(); !slices.Equal(got, want) {
			t.Errorf("%q gives %v, want %v", text, got, want)
		}
	}
}
