package hostload

import "testing"

// FuzzSamples covers what a host prints, of which any user can shape a part by naming a process.
func FuzzSamples(f *testing.F) {
	f.Add("root 20\nusers 2\ncpu 100 0 0 100\n"+stat(1, 0, 0, 0)+stat(10, 1, 5, 0), "load 0.5\ncpu 200 0 0 200\n"+stat(1, 0, 0, 0)+stat(10, 10, 50, 7))
	f.Fuzz(func(t *testing.T, before, after string) {
		if load := parse(after).localLoadSince(parse(before)); !(load >= 0 && load <= 100) {
			t.Fatalf("the load is %g%%", load)
		}
	})
}
