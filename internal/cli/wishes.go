package cli

import (
	"strings"

	"github.com/spf13/cobra"

	"gridgate/federation/job"
)

// wishUsage describes the flag for each of job.WishNames.
var wishUsage = map[string]string{
	"Requirements": "run only on a backend for which this `EXPRESSION` holds",
	"Rank":         "prefer the backend for which this `EXPRESSION` is highest",
	"Policy":       "place by the policy of this `NAME`: most-free, round-robin, rank, data-aware, cost, cost-time or time",
	"Priority":     "go before your jobs with a lower `NUMBER`, from -100 to 100",
	"Deadline":     "end by this `TIME`, such as 90m or 2030-01-31T18:00:00Z",
	"Budget":       "spend at most this `AMOUNT`",
	"Estimate":     "the `TIME` that the job runs on a backend of speed 1, such as 10m",
	"Terms":        "size the job by `NAME=NUMBER` in its application's model",
	"Ticket":       "claim the offer that came with this `TICKET`",
	"Reservation":  "run in the slots of the reservation of this `ID`",
	"Together":     "start with the other parts of a multi-job, as its `NAME PART/PARTS`, such as 'run7 2/3'",
	"Checkpoints":  "keep these `FILES`, with commas between them, from one attempt to the next",
	"After":        "wait until the job of this `ID` has succeeded, and take its outputs as inputs",
}

// wishFlags holds the texts given for each wish.
type wishFlags map[string]*[]string

func wishFlagName(wish string) string {
	return strings.ToLower(strings.Replace(wish, "Terms", "term", 1))
}

// addWishFlags gives a command a flag for each wish.
func addWishFlags(cmd *cobra.Command) wishFlags {
	flags := wishFlags{}
	for _, name := range job.WishNames() {
		flags[name] = cmd.Flags().StringArray(wishFlagName(name), nil, wishUsage[name])
	}
	return flags
}

// apply puts the flags' wishes in place of a description's. A term replaces only the one of its name.
func (f wishFlags) apply(spec *job.Spec) error {
	for _, name := range job.WishNames() {
		for i, text := range *f[name] {
			if name == "After" && i == 0 {
				spec.Wishes.After = nil
			}
			// An unset shell variable must not quietly lift a dependency or a reservation.
			if name == "After" && strings.Trim(text, ", \t\r\n") == "" {
				return usageError("--after needs a job's id")
			}
			if name == "Reservation" && strings.TrimSpace(text) == "" {
				return usageError("--reservation needs a reservation's id")
			}
			if err := spec.Wishes.Set(name, text); err != nil {
				return usageError("--%s%s", wishFlagName(name), strings.TrimPrefix(err.Error(), strings.ToLower(name)))
			}
		}
	}
	if err := (&job.Spec{Wishes: spec.Wishes}).Validate(); err != nil {
		return usageError("%v", err)
	}
	return nil
}

func (f wishFlags) given() bool {
	for _, texts := range f {
		if len(*texts) > 0 {
			return true
		}
	}
	return false
}
