package usage

import (
	"bufio"
	"fmt"
	"iter"
	"math"
	"strconv"
	"strings"
)

// writeAPEL writes one message of individual jobs. APEL has no record for a booking, or for a job that never started.
func writeAPEL(w *bufio.Writer, site Site, records iter.Seq2[*Record, error]) error {
	const separator = "%%"
	field := func(name, value string) {
		// APEL cuts a message at the separator wherever that stands.
		if value = strings.ReplaceAll(oneLine(value), separator, "%25%25"); strings.TrimSpace(value) != "" {
			fmt.Fprintf(w, "%s: %s\n", name, value)
		}
	}
	fmt.Fprintln(w, "APEL-individual-job-message: v0.3")
	for r, err := range records {
		if err != nil {
			return err
		}
		if r.Kind != Attempt || r.Started.IsZero() {
			continue
		}
		field("Site", site.Name)
		field("SubmitHost", site.Hostname)
		field("MachineName", site.Hostname)
		field("Queue", r.Backend)
		field("LocalJobId", r.ID)
		field("LocalUserId", r.Account)
		field("GlobalUserName", r.Owner)
		if r.VO != "" {
			field("FQAN", "/"+r.VO)
			field("VO", r.VO)
		}
		field("WallDuration", whole(int64(math.Round(r.WallSeconds))))
		field("CpuDuration", whole(int64(math.Round(r.cpuSeconds()))))
		field("Processors", strconv.Itoa(r.Slots))
		field("StartTime", whole(r.Started.Unix()))
		field("EndTime", whole(max(r.Ended.Unix(), r.Started.Unix())))
		field("InfrastructureType", "grid")
		if r.PeakMemoryBytes > 0 {
			field("MemoryReal", whole((r.PeakMemoryBytes+1023)>>10))
		}
		fmt.Fprintln(w, separator)
	}
	return nil
}
