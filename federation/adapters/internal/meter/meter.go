// Package meter lets a job's shell script measure its program.
package meter

import (
	_ "embed"
	"math"
	"regexp"
	"strconv"
	"strings"

	"gridgate/federation/job"
)

// Script defines the shell functions gg_clock and gg_measure.
//
//go:embed meter.sh
var Script string

// `times` prints the shell's own user and system time, and then its children's.
var report = regexp.MustCompile(`clock +(?:([\d.]+) ([\d.]+))?\s*(?:\S+s \S+s\s+(\d+)m([\d.,]+)s (\d+)m([\d.,]+)s)?\s*(?:peak (\d{1,12})\b)?`)

// Read sums what gg_measure printed for copies that ran side by side.
func Read(text string) (used job.Consumption) {
	var wall, cpu float64
	for _, m := range report.FindAllStringSubmatch(text, -1) {
		if m[1] != "" {
			wall = max(wall, number(m[2])-number(m[1]))
			used.WallSeconds = rounded(wall)
		}
		if m[3] != "" {
			cpu += 60*(number(m[3])+number(m[5])) + number(m[4]) + number(m[6])
			used.CPUSeconds = rounded(cpu)
		}
		used.PeakMemoryBytes += int64(number(m[7])) << 10
	}
	return used
}

// number takes the decimal comma that bash prints in some locales.
func number(text string) float64 {
	n, _ := strconv.ParseFloat(strings.Replace(text, ",", ".", 1), 64) // what is missing adds nothing
	return n
}

func rounded(seconds float64) *float64 { return new(math.Round(seconds*1000) / 1000) }
