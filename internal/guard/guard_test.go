package guard_test

import (
	"context"
	"testing"
	"time"

	"gridgate/internal/guard"
	"gridgate/internal/testenv"
)

func TestOnlyResumeReopensAndCancelWins(t *testing.T) {
	rules, state := guard.Rules{Cancel: "load > 25", Suspend: "users > 0", Resume: "load < 15"}, guard.Open
	for i, step := range []struct {
		load, users float64
		want        guard.State
	}{
		{20, 0, guard.Open}, {20, 1, guard.Suspended}, {20, 0, guard.Suspended}, {10, 1, guard.Suspended}, {10, 0, guard.Open},
		{30, 1, guard.Vacated}, {20, 0, guard.Vacated}, {10, 1, guard.Vacated}, {10, 0, guard.Open},
	} {
		var err error
		if state, _, err = rules.Next(state, map[string]float64{"load": step.load, "users": step.users}); state != step.want || err != nil {
			t.Fatalf("step %d gives %d, %v", i, state, err)
		}
	}
	state, _, err := rules.Next(guard.Open, map[string]float64{"load": 99})
	testenv.WantEqual(t, state, guard.Open)
	testenv.WantError(t, err, "guard.suspend names the unknown variable users; there are load")
}

func TestProbes(t *testing.T) {
	friday := time.Date(2030, 1, 4, 17, 0, 0, 0, time.UTC)
	gauge := func(context.Context) (map[string]float64, error) {
		return map[string]float64{"load": 1, "users": 2}, nil
	}
	measure := func(ctx context.Context, script string) (map[string]float64, error) {
		return guard.Measure(ctx, friday, gauge, []string{"/bin/sh", "-c", script})
	}
	testenv.WantEqual(t, testenv.Must(measure(t.Context(), `printf 'Welcome\r\nBEGIN\r\n load=12.5 \r\n\r\ndocked = True\r\nEND\r\n'; sleep 600`)),
		map[string]float64{"hour": 17, "weekday": 5, "load": 12.5, "users": 2, "docked": 1})
	for script, words := range map[string]string{
		"echo BEGIN; echo load = 99; exit 3": "printed no END", "echo BEGIN; echo load = 12,5; echo END": `printed "load = 12,5"`,
		"echo BEGIN; echo load = NaN; echo END": "not a name and a number", "yes": "printed no BEGIN", "kill -SEGV $$": "printed no BEGIN",
	} {
		_, err := measure(t.Context(), script)
		testenv.WantError(t, err, words)
	}
	impatient, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	_, err := measure(impatient, "echo BEGIN; sleep 600")
	testenv.WantError(t, err, "did not print END in time")
}
