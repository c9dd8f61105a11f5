package watch_test

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"gridgate/federation"
	"gridgate/federation/adapters/internal/watch"
)

func TestOnePollServesAllAndFailuresAreWaitedOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start, polls := time.Now(), 0
		board := watch.New(time.Second, func(_ context.Context, tasks []*federation.Task) (map[string]string, error) {
			if polls++; time.Since(start) < 5*time.Second {
				return nil, errors.New("down")
			}
			news := map[string]string{}
			for _, task := range tasks {
				news[task.Token] = "done " + task.Token
			}
			return news, nil
		})
		defer board.Close()
		var waiting sync.WaitGroup
		for i := range 5000 {
			waiting.Go(func() {
				task := &federation.Task{Token: fmt.Sprint(i)}
				if news, err := board.Await(t.Context(), task, func(string) bool { return true }); news != "done "+task.Token {
					t.Errorf("task %d heard %q (%v)", i, news, err)
				}
			})
		}
		time.Sleep(2 * time.Second) // the test's clock is a fake one
		if board.Trouble() == nil {
			t.Error("the failing polls are not shown")
		}
		waiting.Wait()
		time.Sleep(time.Hour)
		if synctest.Wait(); polls != 6 {
			t.Errorf("there were %d polls, want one a second until the news, and none after", polls)
		}
	})
}
