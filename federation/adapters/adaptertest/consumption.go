package adaptertest

import (
	"fmt"
	"slices"

	"gridgate/federation/job"
	"gridgate/internal/testenv"
	"gridgate/internal/usage"
)

// consumption burns a known time in a child of the program, however busy the machine is.
func consumption(tr *trial) {
	const seconds, bytes = 2.0, 48 << 20
	script := fmt.Sprintf("import os, time\nif os.fork(): os.wait()\nelse:\n held = b'x' * %d\n while time.process_time() < %v: pass", bytes, seconds)
	spec := job.Spec{Executable: testenv.Python(tr.t, "resource", "python3"), Arguments: []string{"-I", "-S", "-c", script}}
	ended := tr.finishes(tr.Accept(spec), 0)
	records := tr.Records(tr.Admin, usage.Filter{})
	at := slices.IndexFunc(records, func(r usage.Record) bool { return r.Job == ended.ID })
	if at < 0 {
		tr.t.Fatal("the job left no usage record")
	}
	used := records[at]
	if used.CPUSeconds == nil || ended.Attempt().Used.WallSeconds == nil {
		tr.t.Fatalf("a time was not measured: %+v", used)
	}
	if cpu, wall := *used.CPUSeconds, used.WallSeconds; cpu < 0.9*seconds || cpu > 1.3*seconds || wall < 0.9*seconds {
		tr.t.Errorf("the job used %v s of CPU in %v s, want about %v s", cpu, wall, seconds)
	}
	tr.t.Logf("recorded %v s of CPU", *used.CPUSeconds)
	if used.PeakMemoryBytes < bytes || used.PeakMemoryBytes > 4*bytes {
		tr.t.Errorf("peak memory = %d, want a little over %d", used.PeakMemoryBytes, bytes)
	}
}
