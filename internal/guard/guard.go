// Package guard decides, from a backend's load, whether its owner wants it back.
package guard

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"time"

	"gridgate/internal/broker/expression"
)

// State is how far a backend is closed. The values are stored.
type State int64

// The states.
const (
	Open State = iota
	Suspended
	Vacated
)

// Rules are conditions over a backend's variables. An empty one never holds, but an empty Resume always does.
type Rules struct{ Cancel, Suspend, Resume string }

// Next is the state that follows one, and the rule that has closed the backend if one has. On an error, nothing changes.
func (r Rules) Next(state State, variables map[string]float64) (next State, cause string, err error) {
	holds := func(key, text string) bool {
		condition, fault := expression.Condition(text)
		var met bool
		if fault == nil {
			met, fault = condition.Holds(variables)
		}
		if fault != nil && err == nil {
			err = fmt.Errorf("guard.%s %w", key, fault)
		}
		return met
	}
	cancel, suspend, resume := holds("cancel", cmp.Or(r.Cancel, "false")), holds("suspend", cmp.Or(r.Suspend, "false")), holds("resume", cmp.Or(r.Resume, "true"))
	switch {
	case err != nil:
		return state, "", err
	case cancel:
		return Vacated, r.Cancel, nil
	case suspend:
		return max(state, Suspended), r.Suspend, nil
	case resume:
		return Open, "", nil
	}
	return state, "", nil
}

// Measure gives the time, then what the backend measures of itself, then what the probe says. Each overrides the last,
// and either of those may be nil.
func Measure(ctx context.Context, now time.Time, gauge func(context.Context) (map[string]float64, error), probe []string) (map[string]float64, error) {
	variables := map[string]float64{"hour": float64(now.Hour()), "weekday": float64(now.Weekday())}
	if gauge != nil {
		measured, err := gauge(ctx)
		if maps.Copy(variables, measured); err != nil {
			return nil, fmt.Errorf("its load cannot be measured: %w", err)
		}
	}
	if len(probe) > 0 {
		probed, err := runProbe(ctx, probe)
		if maps.Copy(variables, probed); err != nil {
			return nil, fmt.Errorf("the probe %s %w", probe[0], err)
		}
	}
	return variables, nil
}
