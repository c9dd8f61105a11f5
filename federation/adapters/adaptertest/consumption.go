package adaptertest

import (
	"fmt"

	"gridgate/federation/job"
	"gridgate/internal/testenv"
)

// consumption burns a known time in a child of the program, however busy the machine is.
func consumption(tr *trial) {
	const seconds, bytes = 0.4, 48 << 20
	script := fmt.Sprintf("import os, time\nif os.fork(): os.wait()\nelse:\n held = b'x' * %d\n while time.process_time() < %v: pass", bytes, seconds)
	spec := job.Spec{Executable: testenv.Python(tr.t, "resource", "python3"), Arguments: []string{"-I", "-S", "-c", script}}
	used := tr.finishes(tr.Accept(spec), 0).Attempt().Used
	if used.CPUSeconds == nil || used.WallSeconds == nil {
		tr.t.Fatalf("a time was not measured: %+v", used)
	}
	if cpu, wall := *used.CPUSeconds, *used.WallSeconds; cpu < 0.9*seconds || cpu > 2*seconds || wall < 0.9*seconds {
		tr.t.Errorf("the job used %v s of CPU in %v s, want about %v s", cpu, wall, seconds)
	}
	if used.PeakMemoryBytes < bytes || used.PeakMemoryBytes > 4*bytes {
		tr.t.Errorf("peak memory = %d, want a little over %d", used.PeakMemoryBytes, bytes)
	}
}
