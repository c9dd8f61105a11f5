// Package htcondor runs jobs in the vanilla universe of an HTCondor pool, through one access point.
package htcondor

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"gridgate/federation"
	"gridgate/federation/adapters/internal/batch"
	"gridgate/federation/job"
)

// Options is what all batch systems take.
type Options = batch.Options

// New makes a backend for the pool that the commands are configured for.
func New(options Options) federation.Backend { return batch.New(scheduler{}, options) }

type scheduler struct{}

// idVariable is set by the submit description.
const idVariable = "GRIDGATE_CONDOR_ID"

// After these a command may have taken effect, or will work later.
var unanswered = []string{"can't find address", "failed to connect", "communication error", "(null)", "timeout", "timed out"}

func (scheduler) Dialect() batch.Dialect {
	return batch.Dialect{JobID: "$" + idVariable, Inherits: []string{"CONDOR_CONFIG"}}
}

func (scheduler) Control(ctx context.Context, run batch.Run, action job.Action, id string) error {
	commands := map[job.Action]string{job.Cancel: "condor_rm", job.Suspend: "condor_suspend", job.Resume: "condor_continue"}
	if !jobID.MatchString(id) {
		return nil
	}
	_, err := run(ctx, batch.Command{Name: commands[action], Args: []string{id}})
	complaint, failed := errors.AsType[*batch.Complaint](err)
	switch {
	case !failed || complaint.Says(unanswered...):
		return err
	case complaint.Says("not found", "already"), action == job.Resume && complaint.Says("not suspended", "not running"):
		return nil
	case action != job.Cancel:
		return job.Errorf(job.WrongState, "HTCondor would not %s the job: %s", action, complaint.Text)
	}
	return err
}

// query runs a command that prints ClassAds.
func query[Ad jobAd | slotAd](ctx context.Context, run batch.Run, command, attributes string, args ...string) ([]Ad, error) {
	printed, err := run(ctx, batch.Command{Name: command, Args: append(args, "-json", "-attributes", attributes)})
	if err != nil || strings.TrimSpace(printed) == "" { // no match prints nothing, not []
		return nil, err
	}
	var ads []Ad
	// An attribute that holds an expression is left at zero, and does not hide the other ads.
	err = json.Unmarshal([]byte(printed), &ads)
	if _, mistyped := errors.AsType[*json.UnmarshalTypeError](err); err != nil && (!mistyped || ads == nil) {
		return nil, fmt.Errorf("%s printed no list of ClassAds: %w", command, err)
	}
	return ads, nil
}
