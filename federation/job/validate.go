package job

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"time"

	"gridgate/internal/checksum"
)

// maxSeconds is the longest time that a time.Duration can hold.
const maxSeconds = Seconds(math.MaxInt64 / time.Second)

// Validate reports the first thing that no site could honour, as an *Error with the code Invalid.
func (s *Spec) Validate() error {
	for field, text := range s.markable() {
		if holdsNUL(*text) {
			return invalid(field, "%s holds a NUL byte", field)
		}
	}
	for name, value := range s.Environment {
		if name == "" || strings.ContainsAny(name, "=\x00") {
			return invalid("environment", "%q cannot name an environment variable", name)
		}
		if holdsNUL(value) {
			return invalid("environment", "the variable %s holds a NUL byte", name)
		}
	}
	if err := cmp.Or(s.validateNames(), s.validateAmounts()); err != nil {
		return err
	}
	if err := s.Wishes.validate(); err != nil {
		return invalid("wishes", "%v", err)
	}
	if s.Sweep != nil {
		if err := validateLoops(s.Sweep.Loops, 0); err != nil {
			return invalid("sweep", "the sweep is wrong: %v", err)
		}
		if s.Sweep.Size() == 0 {
			return invalid("sweep", "the sweep has no members")
		}
		if s.longestMember() > maxMemberBytes {
			return invalid("sweep", "with the sweep's longest values, a member's texts would be longer than %d MiB", maxMemberBytes>>20)
		}
	}
	if !slices.Contains([]Launch{LaunchSingle, LaunchMultiple, LaunchMPI}, s.Launch) {
		return invalid("launch", "%q is not a way to launch a job", s.Launch)
	}
	if !s.RunsProgram() && len(s.Arguments) > 0 {
		return invalid("executable", "the job has arguments but no executable")
	}
	if err := validateTransfers("stage_in", s.StageIn); err != nil {
		return err
	}
	return validateTransfers("stage_out", s.StageOut)
}

// validateNames covers the texts that hold no marker, but may reach a command line.
func (s *Spec) validateNames() error {
	for _, named := range [][2]string{{"name", s.Name}, {"project", s.Project}} {
		if holdsNUL(named[1]) {
			return invalid(named[0], "%s holds a NUL byte", named[0])
		}
	}
	for _, runtime := range s.Runtimes {
		if holdsNUL(runtime.Name) || slices.ContainsFunc(runtime.Options, holdsNUL) {
			return invalid("runtimes", "a runtime environment holds a NUL byte")
		}
	}
	return nil
}

func (s *Spec) validateAmounts() error {
	for _, amount := range []struct {
		field       string
		value, most int64
	}{
		{"slots", int64(s.Slots), math.MaxInt32},
		{"processes", int64(s.Processes), math.MaxInt32},
		{"hosts", int64(s.Hosts), math.MaxInt32},
		{"slots_per_host", int64(s.SlotsPerHost), math.MaxInt32},
		{"gpus", int64(s.GPUs), math.MaxInt32},
		{"wall_time_s", int64(s.WallTime), int64(maxSeconds)},
		{"cpu_time_s", int64(s.CPUTime), int64(maxSeconds)},
		{"memory_bytes", s.MemoryBytes, math.MaxInt64},
		{"disk_bytes", s.DiskBytes, math.MaxInt64},
	} {
		if amount.value < 0 || amount.value > amount.most {
			return invalid(amount.field, "%s is %d, and must be from 0 to %d", amount.field, amount.value, amount.most)
		}
	}
	if s.ProcessCount() > s.SlotCount() {
		return invalid("processes", "%d processes do not fit in %d slots", s.ProcessCount(), s.SlotCount())
	}
	if s.Hosts > s.SlotCount() {
		return invalid("hosts", "%d slots cannot be spread over %d hosts", s.SlotCount(), s.Hosts)
	}
	return nil
}

func validateTransfers(field string, transfers []Transfer) error {
	for _, t := range transfers {
		if t.Path == "" {
			return invalid(field, "an entry of %s names no file", field)
		}
		if !slices.Contains([]Creation{Overwrite, Append, DontOverwrite}, t.Creation) {
			return invalid(field, "%q is not a creation flag", t.Creation)
		}
		if t.List && (field != "stage_out" || t.Live || strings.HasSuffix(t.Path, "/")) {
			return invalid(field, "%s cannot be a list of outputs: that is one file, which is read when the job has ended", Readable.Expand(t.Path))
		}
		if _, err := checksum.New(t.Checksum); err != nil {
			return invalid(field, "%s: %v", Readable.Expand(t.Path), err)
		}
		if t.Checksum != "" && (field != "stage_in" || strings.HasSuffix(t.Path, "/")) {
			return invalid(field, "%s has a checksum, which only an input that is one file can have", Readable.Expand(t.Path))
		}
	}
	return nil
}

func holdsNUL(text string) bool { return strings.Contains(Places{}.Expand(text), "\x00") }

func invalid(field, format string, args ...any) error {
	return Errorf(Invalid, format, args...).In(field)
}
