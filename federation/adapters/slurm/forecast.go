package slurm

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"time"

	"gridgate/federation/adapters/internal/batch"
	"gridgate/federation/job"
)

var (
	forecast = regexp.MustCompile(`Job \d+ to start at (\d+) `)
	// never adds the site's lasting refusals to the job's own misfits.
	never = slices.Concat(replies.Misfits, []string{"invalid qos", "invalid partition", "access/permission denied"})
)

// Forecast implements batch.Forecaster. Slurm takes each running job to last until its limit.
func (s *scheduler) Forecast(ctx context.Context, run batch.Run, submission *batch.Submission) (time.Time, error) {
	printed, err := run(ctx, batch.Command{
		Name: "sbatch", Args: append([]string{"--test-only"}, s.arguments(submission)...), Stdin: submission.Script,
		Env: inSeconds, AnswersOnStderr: true,
	})
	if complaint, failed := errors.AsType[*batch.Complaint](err); failed && complaint.Says(never...) {
		return time.Time{}, job.Errorf(job.Unsupported, "Slurm cannot run this job: %s", complaint.Text)
	} else if err != nil {
		return time.Time{}, err
	}
	found := forecast.FindStringSubmatch(printed)
	if found == nil {
		return time.Time{}, fmt.Errorf("sbatch --test-only printed no start, but %.200q", printed)
	}
	seconds, err := strconv.ParseInt(found[1], 10, 64)
	return time.Unix(seconds, 0), err
}
