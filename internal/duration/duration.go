// Package duration reads lengths of time as people write them.
package duration

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// Duration is a length of time with its unit, such as 30s, 1h30m or 7d.
type Duration time.Duration

const day = 24 * time.Hour

var (
	durationPart  = regexp.MustCompile(`^(\d+(?:\.\d+)?) *([a-z]+) *`)
	durationUnits = map[string]time.Duration{
		"ms": time.Millisecond, "s": time.Second, "sec": time.Second, "second": time.Second,
		"m": time.Minute, "min": time.Minute, "minute": time.Minute, "h": time.Hour, "hour": time.Hour,
		"d": day, "day": day, "w": 7 * day, "week": 7 * day,
	}
)

// UnmarshalText implements encoding.TextUnmarshaler.
func (d *Duration) UnmarshalText(text []byte) error {
	wrong := fmt.Errorf("%q is not a time with its unit, such as 30s, 1h30m or 7d", text)
	var total float64
	for rest := strings.ToLower(string(text)); ; {
		part := durationPart.FindStringSubmatch(rest)
		if part == nil {
			return wrong
		}
		unit, known := durationUnits[part[2]]
		if !known && len(part[2]) > 3 {
			unit, known = durationUnits[strings.TrimSuffix(part[2], "s")]
		}
		amount, err := strconv.ParseFloat(part[1], 64)
		if total += amount * float64(unit); !known || err != nil || total >= math.MaxInt64/2 {
			return wrong
		}
		if rest = rest[len(part[0]):]; rest == "" {
			*d = Duration(total)
			return nil
		}
	}
}

// MarshalText implements encoding.TextMarshaler.
func (d Duration) MarshalText() ([]byte, error) { return []byte(time.Duration(d).String()), nil }
