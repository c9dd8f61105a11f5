package bes

import (
	"context"
	"errors"
	"sync"
	"time"

	"gridgate/bes/client"
	"gridgate/federation"
	"gridgate/federation/adapters/internal/watch"
	"gridgate/federation/job"
)

// newsRetry is the pause before a gridgate that gave no news is asked again.
const newsRetry = 500 * time.Millisecond

// follower learns the states of a site's jobs, with one call for all. A gridgate says which have changed, and
// is asked only about those.
type follower struct {
	client func() *client.Client
	board  *watch.Board[client.Result]

	listen    func()
	stop      context.CancelFunc
	listening sync.WaitGroup

	mu sync.Mutex
	// unchanged holds the activities whose state has been told to a waiter and still stands.
	unchanged map[client.Activity]*federation.Task
}

func newFollower(site func() *client.Client, every time.Duration) *follower {
	ctx, stop := context.WithCancel(context.Background())
	f := &follower{client: site, stop: stop, unchanged: map[client.Activity]*federation.Task{}}
	f.listen = sync.OnceFunc(func() { f.listening.Go(func() { f.takeNews(ctx) }) })
	f.board = watch.New(every, f.poll)
	return f
}

func (f *follower) close() {
	f.stop()
	f.listen() // so that none starts later
	f.listening.Wait()
	f.board.Close()
}

// await returns a result that has a state, or says that the site does not know the job.
func (f *follower) await(ctx context.Context, task *federation.Task, matters func(client.Result) bool) (client.Result, error) {
	activity := activityOf(task)
	if !activity.AtGateway() {
		return f.board.Await(ctx, task, matters)
	}
	f.listen()
	defer f.doubt(activity)
	return f.board.AwaitNow(ctx, new(*task), matters) // a copy, which stands for this waiter
}

func (f *follower) doubt(activities ...client.Activity) (awaited bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, activity := range activities {
		awaited = awaited || f.unchanged[activity] != nil
		delete(f.unchanged, activity)
	}
	return awaited
}

func (f *follower) poll(ctx context.Context, tasks []*federation.Task) (map[string]client.Result, error) {
	var activities []client.Activity
	var tokens []string
	f.mu.Lock()
	for _, task := range tasks {
		// Marked before the call, so that news which comes during it brings another.
		if activity := activityOf(task); f.unchanged[activity] != task {
			activities, tokens = append(activities, activity), append(tokens, task.Token)
			if activity.AtGateway() {
				f.unchanged[activity] = task
			}
		}
	}
	f.mu.Unlock()

	results, err := f.statuses(ctx, activities)
	f.doubt(activities[len(results):]...)
	learnt := map[string]client.Result{}
	for i, result := range results {
		if result.Err == nil || job.HasCode(result.Err, job.NotFound) {
			learnt[tokens[i]] = result
		} else {
			f.doubt(activities[i])
			err = result.Err
		}
	}
	return learnt, err
}

// statuses halves a query that the site refuses whole, as some do for its size or for one unknown job. After
// an error, the results are those of the first activities.
func (f *follower) statuses(ctx context.Context, activities []client.Activity) ([]client.Result, error) {
	results, err := f.client().Statuses(ctx, activities...)
	refusal, refused := errors.AsType[*job.Error](err)
	switch {
	case !refused || refusal.Code == job.Denied:
		return results, err
	case len(activities) == 1 && refusal.Code == job.Internal:
		return nil, err
	case len(activities) == 1:
		return []client.Result{{Err: err}}, nil
	}
	half := len(activities) / 2
	if results, err = f.statuses(ctx, activities[:half]); err != nil {
		return results, err
	}
	rest, err := f.statuses(ctx, activities[half:])
	return append(results, rest...), err
}

func (f *follower) takeNews(ctx context.Context) {
	for cursor := uint64(0); ctx.Err() == nil; {
		news, err := f.client().Changes(ctx, cursor)
		if cursor = news.Cursor; err != nil || news.Unknown {
			f.mu.Lock()
			clear(f.unchanged)
			f.mu.Unlock()
			f.board.Poke()
		}
		for _, id := range news.Changed {
			if f.doubt(client.Activity(id)) {
				f.board.Poke()
			}
		}
		if err != nil {
			select {
			case <-time.After(newsRetry):
			case <-ctx.Done():
			}
		}
	}
}
