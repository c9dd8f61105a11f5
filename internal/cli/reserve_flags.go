package cli

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"gridgate/federation/job"
	"gridgate/federation/reservation"
	"gridgate/internal/duration"
)

const timeHelp = `A TIME is such as 2030-01-31T18:00:00Z, "2030-01-31 18:00" in your own zone, or +2h from now.`

// requestFlags reads a reservation.Request from a command's flags.
type requestFlags struct{ cmd *cobra.Command }

func addRequestFlags(cmd *cobra.Command) requestFlags {
	flags := cmd.Flags()
	flags.String("start", "", "start at this `TIME`, or earliest")
	flags.String("not-before", "", "take the earliest start from this `TIME` on")
	flags.String("end-by", "", "refuse a booking that would end after this `TIME`")
	flags.String("duration", "", "last for this `LENGTH` of time, such as 10m or 2d")
	flags.StringArray("slots", nil, "book `SLOTS` on named backends, as a=4,b=2, or on any, as 32")
	flags.StringP("queue", "q", "", "take the slots that name no backend from the queue of this `NAME`")
	flags.Int("max-sites", 0, "take the slots that name no backend from at most this `NUMBER` of backends")
	flags.StringArray("link", nil, "book a `PATH` between two places, as a:b=1Gbit, or one link, as NAME=1Gbit")
	flags.String("bandwidth", "", "join each two of the booked backends at this `RATE`, such as 1Gbit")
	return requestFlags{cmd}
}

// readFlag passes over a flag that was not given. One that is empty is read, and so refused.
func readFlag(cmd *cobra.Command, name string, read func(text string) error) error {
	if flag := cmd.Flag(name); flag.Changed {
		if err := read(strings.TrimSpace(flag.Value.String())); err != nil {
			return usageError("--%s: %v", name, err)
		}
	}
	return nil
}

func (f requestFlags) request(now time.Time) (r reservation.Request, err error) {
	err = cmp.Or(
		readFlag(f.cmd, "not-before", timeInto(&r.NotBefore, now)),
		readFlag(f.cmd, "end-by", timeInto(&r.EndBy, now)),
		readFlag(f.cmd, "start", func(text string) error {
			if strings.EqualFold(text, "earliest") {
				r.NotBefore = cmp.Or(r.NotBefore, longAgo)
				return nil
			}
			if !r.NotBefore.IsZero() {
				return errors.New("an exact start does not go with --not-before")
			}
			return timeInto(&r.Start, now)(text)
		}),
		readFlag(f.cmd, "duration", func(text string) error {
			var length duration.Duration
			err := length.UnmarshalText([]byte(text))
			if r.Duration = job.Seconds(math.Ceil(time.Duration(length).Seconds())); err == nil && r.Duration == 0 {
				return errors.New("it must be above zero")
			}
			return err
		}),
		readFlag(f.cmd, "bandwidth", func(text string) (err error) {
			r.Bandwidth, err = reservation.ParseBandwidth(text)
			return err
		}),
		readFlag(f.cmd, "queue", func(text string) error { r.Queue = text; return nil }),
		readFlag(f.cmd, "max-sites", func(text string) (err error) {
			r.MaxSites, err = readCount(text)
			return err
		}),
		f.eachItem("slots", &r, addSlots), f.eachItem("link", &r, addPath),
	)
	if err == nil && r.Slots == 0 && (r.Queue != "" || r.MaxSites > 0) {
		err = usageError("--queue and --max-sites are for slots that name no backend, as in --slots 32")
	}
	return r, err
}

// longAgo asks for the earliest start whatever the client's clock says. With no time at all, modify would keep the start.
var longAgo = time.Unix(0, 0).UTC()

// eachItem reads a flag that may be repeated, and may list several items with commas between them.
func (f requestFlags) eachItem(name string, r *reservation.Request, add func(*reservation.Request, string) error) error {
	return readFlag(f.cmd, name, func(string) error {
		texts, err := f.cmd.Flags().GetStringArray(name)
		for item := range strings.SplitSeq(strings.Join(texts, ","), ",") {
			err = cmp.Or(err, add(r, strings.TrimSpace(item)))
		}
		return err
	})
}

func readCount(text string) (int, error) {
	count, err := strconv.ParseInt(strings.TrimSpace(text), 10, 32)
	if err != nil || count < 1 {
		return 0, fmt.Errorf("%.40q is not a whole number from 1 to %d", text, math.MaxInt32)
	}
	return int(count), nil
}

func addSlots(r *reservation.Request, item string) (err error) {
	backend, count, named := strings.Cut(item, "=")
	switch backend = strings.TrimSpace(backend); {
	case named && backend != "":
		site := reservation.Site{Backend: backend}
		site.Slots, err = readCount(count)
		r.Sites = append(r.Sites, site)
	case r.Slots > 0:
		err = errors.New("only one number may come without a backend's name")
	default:
		if r.Slots, err = readCount(item); err != nil {
			err = fmt.Errorf("%.40q is neither a number of slots nor such as a=4", item)
		}
	}
	return err
}

func addPath(r *reservation.Request, item string) (err error) {
	way, rate, hasRate := strings.Cut(item, "=")
	from, to, hasEnds := strings.Cut(way, ":")
	path := reservation.Path{From: strings.TrimSpace(from), To: strings.TrimSpace(to)}
	if !hasRate || path.From == "" || (hasEnds && path.To == "") {
		return fmt.Errorf("%.80q is neither such as a:b=1Gbit nor such as NAME=1Gbit", item)
	}
	if !hasEnds {
		path = reservation.Path{Link: path.From}
	}
	path.Bandwidth, err = reservation.ParseBandwidth(rate)
	r.Paths = append(r.Paths, path)
	return err
}

// timeInto reads what timeHelp describes.
func timeInto(at *time.Time, now time.Time) func(string) error {
	return func(text string) error {
		var ahead duration.Duration
		if length, relative := strings.CutPrefix(text, "+"); relative && ahead.UnmarshalText([]byte(length)) == nil {
			*at = now.Add(time.Duration(ahead))
			return nil
		}
		for _, layout := range []string{time.RFC3339, "2006-01-02T15:04Z07:00", "2006-01-02T15:04:05", "2006-01-02T15:04"} {
			// The zero time would read as no time.
			if parsed, err := time.ParseInLocation(layout, strings.Replace(strings.ToUpper(text), " ", "T", 1), now.Location()); err == nil && !parsed.IsZero() {
				*at = parsed
				return nil
			}
		}
		return fmt.Errorf(`%.40q is not a time such as 2030-01-31T18:00:00Z, "2030-01-31 18:00" or +2h`, text)
	}
}
