package wsgram

import (
	"context"
	"sync"
	"time"

	"gridgate/federation"
	"gridgate/federation/adapters/internal/parcel"
	"gridgate/federation/job"
)

// How soon a job is asked about when it has been submitted, and when its output has arrived.
const (
	startPause = 250 * time.Millisecond
	endPause   = 10 * time.Millisecond
)

// awaitNews does not wait for the next round of questions when a change is due, since the slot would idle meanwhile.
func (b *Backend) awaitNews(ctx context.Context, task *federation.Task, known job.State) (news, error) {
	var asking sync.WaitGroup
	defer asking.Wait()
	listening, stop := context.WithCancel(ctx)
	defer stop()
	matters := func(n news) bool { return n.state != known && n.state != job.Queued }
	early := make(chan news, 2)
	press := func(pause time.Duration) {
		if now, learnt := b.press(listening, task, pause, matters); learnt {
			early <- now
			stop()
		}
	}
	if known == job.Queued {
		asking.Go(func() { press(startPause) })
	}
	if b.storage == nil {
		asking.Go(func() {
			if b.bells.Await(listening, task, inControl(task, parcel.OutputFile)) {
				press(endPause)
			}
		})
	}
	now, err := b.board.Await(listening, task, matters)
	if err != nil && len(early) > 0 {
		return <-early, nil
	}
	return now, err
}

// press asks about one job after pauses that double, until the rounds come sooner. Those report any trouble.
func (b *Backend) press(ctx context.Context, task *federation.Task, pause time.Duration, matters func(news) bool) (_ news, learnt bool) {
	for ; pause < b.options.Poll; pause *= 2 {
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return news{}, false
		}
		if now, err := b.look(ctx, task); err != nil || matters(now) {
			return now, err == nil
		}
	}
	return news{}, false
}
