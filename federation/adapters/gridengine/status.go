package gridengine

import (
	"context"
	"encoding/xml"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"gridgate/federation/adapters/internal/batch"
	"gridgate/federation/job"
)

type listedJob struct {
	ID    string `xml:"JB_job_number"`
	Name  string `xml:"JB_name"`
	User  string `xml:"JB_owner"`
	State string `xml:"state"`
	Slots int    `xml:"slots"`
}

// states is tried in order against a job's letters.
var states = []struct {
	letters string
	state   batch.State
}{{"E", batch.Stuck}, {"sST", batch.Suspended}, {"rt", batch.Running}, {"qw", batch.Queued}}

func (*scheduler) List(ctx context.Context, run batch.Run) ([]batch.Entry, error) {
	printed, err := run(ctx, batch.Command{Name: "qstat", Args: []string{"-xml", "-u", "*", "-s", "prs"}})
	if err != nil {
		return nil, err
	}
	return parseJobs(printed)
}

func parseJobs(printed string) (entries []batch.Entry, err error) {
	var listing struct {
		XMLName xml.Name    `xml:"job_info"`
		Started []listedJob `xml:"queue_info>job_list"`
		Pending []listedJob `xml:"job_info>job_list"`
	}
	if err := decode("qstat", printed, &listing); err != nil {
		return nil, err
	}
	for _, j := range slices.Concat(listing.Started, listing.Pending) {
		entry := batch.Entry{ID: j.ID, Name: j.Name, User: j.User, Slots: j.Slots}
		for _, row := range states {
			if entry.State == batch.Unknown && strings.ContainsAny(j.State, row.letters) {
				entry.State = row.state
			}
		}
		if entry.State == batch.Stuck {
			entry.Failure = job.Errorf(job.SiteFailed, "Grid Engine put the job in its error state")
		}
		entries = append(entries, entry)
	}
	return entries, nil
}

// decode reads generously, since one person's job name must not hide all other jobs.
func decode[T any](command, printed string, into *T) error {
	legal := func(r rune) rune {
		if (r < ' ' && r != '\n') || r == 0xfffe || r == 0xffff {
			return ' '
		}
		return r
	}
	decoder := xml.NewDecoder(strings.NewReader(strings.Map(legal, printed)))
	decoder.Strict = false
	if err := decoder.Decode(into); err != nil {
		return fmt.Errorf("reading what %s printed: %w", command, err)
	}
	return nil
}

var (
	errorReason = regexp.MustCompile(`(?m)^error reason\s+\d+:\s*(?:\S+ \S+ \[\d+:\d+\]: )?(.*)$`)
	failedField = regexp.MustCompile(`(?m)^failed\s+(\d+)[ :]*(.*)$`)
)

func (*scheduler) Inquire(ctx context.Context, run batch.Run, id string) (batch.Entry, error) {
	printed, err := run(ctx, batch.Command{Name: "qstat", Args: []string{"-j", id}})
	if err == nil {
		// The job is there, but this form does not say in what state.
		entry := batch.Entry{ID: id, State: batch.Queued}
		if reason := errorReason.FindStringSubmatch(printed); reason != nil {
			entry.Failure = job.Errorf(job.SiteFailed, "Grid Engine put the job in its error state: %s", strings.TrimSpace(reason[1]))
		}
		return entry, nil
	}
	if complaint, failed := errors.AsType[*batch.Complaint](err); !failed || !complaint.Says("do not exist") {
		return batch.Entry{}, err
	}
	// This fails until the record is written, and for ever on a host that does not see the accounting file.
	printed, _ = run(ctx, batch.Command{Name: "qacct", Args: []string{"-j", id}})
	return parseAccount(id, printed), nil
}

// parseAccount reads the last of a job's records, as ids come round again.
func parseAccount(id, printed string) batch.Entry {
	records := failedField.FindAllStringSubmatch(printed, -1)
	if len(records) == 0 {
		return batch.Entry{ID: id, State: batch.Absent}
	}
	entry, last := batch.Entry{ID: id, State: batch.Ended}, records[len(records)-1]
	switch code, _ := strconv.Atoi(last[1]); code {
	case 0:
	case 37:
		entry.Failure = job.Errorf(job.TimeLimit, "the job passed its limit of run time, CPU time or memory, and Grid Engine ended it")
	case 100:
		entry.Failure = job.Errorf(job.SystemCancelled, "the job was deleted in Grid Engine, or killed on its host")
	case 18, 19, 20, 21, 22: // the host lost sight of it
		entry.Failure = job.Errorf(job.Lost, "how the job ended cannot be learnt: Grid Engine says %q", strings.TrimSpace(last[2]))
	case 15, 16, 17, 32, 33: // the site's own steps after the job
	default:
		entry.Failure = job.Errorf(job.SiteFailed, "Grid Engine failed the job (%d: %s)", code, strings.TrimSpace(last[2]))
	}
	return entry
}
