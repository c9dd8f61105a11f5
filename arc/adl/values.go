package adl

import (
	"math"
	"regexp"
	"strconv"
	"strings"
)

var (
	// ARC puts options after the host, and metadata after the path.
	hostOptions = regexp.MustCompile(`^([^:/]+://[^/;]*);([^/]*)(/.*)?$`)
	metadata    = regexp.MustCompile(`:(checksumtype|checksumvalue|guid)=[^:/]*$`)
)

// SetURL sets a file's URL, and takes ARC's options out of it.
func (f *File) SetURL(text string) {
	if m := hostOptions.FindStringSubmatch(text); m != nil {
		for option := range strings.SplitSeq(m[2], ";") {
			f.SetOption(option)
		}
		text = m[1] + m[3]
	}
	for option := metadata.FindString(text); option != ""; option = metadata.FindString(text) {
		f.SetOption(option[1:])
		text = strings.TrimSuffix(text, option)
	}
	f.URL = text
}

// SetOption sets one that is written NAME=VALUE.
func (f *File) SetOption(option string) {
	name, value, _ := strings.Cut(option, "=")
	switch name = strings.ToLower(strings.TrimSpace(name)); {
	case name == "":
	case name == "exec":
		f.Executable = value == "yes"
	case name == "preserve":
		f.EvenIfFailed = value == "yes"
	case f.Options == nil:
		f.Options = map[string]string{name: value}
	default:
		f.Options[name] = value
	}
}

const day = 24 * 3600

var (
	isoDuration = regexp.MustCompile(`^p(?:(\d+)w)?(?:(\d+)d)?(?:t(?:(\d+)h)?(?:(\d+)m)?(?:(\d+)s)?)?$`)
	periodPart  = regexp.MustCompile(`^(\d+(?:\.\d+)?) *([a-z]+)(?:[ ,]|and)*`)
	periodUnits = map[string]float64{
		"w": 7 * day, "week": 7 * day, "d": day, "day": day, "h": 3600, "hour": 3600, "m": 60, "min": 60, "minute": 60, "s": 1, "sec": 1, "second": 1,
	}
)

// Seconds reads a length of time: a bare number of some unit, words such as "1 hour, 30 minutes", or PT1H30M.
func Seconds(text string, bareUnit float64) (seconds int64, ok bool) {
	text = strings.ToLower(strings.TrimSpace(text))
	total, err := strconv.ParseFloat(text, 64)
	if m := isoDuration.FindStringSubmatch(text); m != nil {
		for i, unit := range []float64{7 * day, day, 3600, 60, 1} {
			amount, _ := strconv.ParseFloat(m[i+1], 64) // a part that is left out is zero
			total += amount * unit
		}
		ok = total > 0
	} else if ok = err == nil; ok {
		total *= bareUnit
	} else {
		total, ok = inWords(text)
	}
	if ok = ok && total >= 0 && total <= math.MaxInt32; !ok {
		return 0, false
	}
	return int64(math.Ceil(total)), true
}

func inWords(text string) (total float64, ok bool) {
	for text != "" {
		m := periodPart.FindStringSubmatch(text)
		if m == nil {
			return 0, false
		}
		unit := periodUnits[m[2]]
		if unit == 0 && len(m[2]) > 3 {
			unit = periodUnits[strings.TrimSuffix(m[2], "s")]
		}
		amount, err := strconv.ParseFloat(m[1], 64)
		if unit == 0 || err != nil {
			return 0, false
		}
		total, text, ok = total+amount*unit, text[len(m[0]):], true
	}
	return total, ok
}

var versioned = regexp.MustCompile(`^(.+?)-(\d.*)$`)

// SplitVersion parts a runtime environment's name from its version, which starts with a digit after a hyphen.
func SplitVersion(full string) (name, version string) {
	if m := versioned.FindStringSubmatch(full); m != nil {
		return m[1], m[2]
	}
	return full, ""
}
