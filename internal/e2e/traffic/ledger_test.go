package traffic_test

import (
	"errors"
	"os/exec"
	"path/filepath"
	"testing"

	"gridgate/internal/e2e/traffic"
	"gridgate/internal/testenv"
)

func TestTheLedgerFindsEachBrokenPromise(t *testing.T) {
	ledger := traffic.NewLedger(filepath.Join(t.TempDir(), "runs"))
	run := func(token string) { testenv.Check(t, exec.Command("/bin/sh", "-c", ledger.Mark(token)).Run()) }
	for _, promise := range []traffic.Promise{traffic.Never, traffic.AtMostOnce, traffic.Once} {
		for runs := range 3 {
			token := ledger.NewToken()
			ledger.Promise(promise, token)
			for range runs {
				run(token)
			}
		}
	}
	run("unheard-of")
	ledger.Blame("t6", nil)
	ledger.Blame("t7", errors.New("no output"))

	verdict := testenv.Must(ledger.Judge())
	testenv.WantEqual(t, verdict, traffic.Verdict{
		Acknowledged: 3, RanUnanswered: 1, Unanswered: map[traffic.Front]int{},
		Lost: []string{"t6"}, Doubled: []string{"t2", "t5", "t8"}, Unexpected: []string{"t1", "unheard-of"}, Failed: []string{"t7: no output"},
	})
	testenv.WantError(t, verdict.Err(), "3 doubled")
}
