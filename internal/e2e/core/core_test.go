// Package core_test drives a gateway process through what every front shares: its life, its slots and its
// admin's commands.
package core_test

import (
	"testing"

	"gridgate/internal/e2e/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

func TestSlotsAreSummed(t *testing.T) {
	g := rig.Start(t)
	if slots := g.Site().Slots; slots.Total != 32 || slots.Free != 32 {
		t.Errorf("slots = %+v, want 32 free of 32", slots)
	}
}
