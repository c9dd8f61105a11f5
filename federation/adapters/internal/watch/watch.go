// Package watch follows the tasks of a site that cannot push its news, with one poll for them all.
package watch

import (
	"context"
	"sync"
	"time"

	"gridgate/federation"
)

// Poll asks a site about tasks, and returns what it learnt by token. A task that it leaves out has no news.
// What it returns beside an error still counts.
type Poll[News any] func(ctx context.Context, tasks []*federation.Task) (map[string]News, error)

// Board polls while anybody waits, and costs nothing otherwise.
type Board[News any] struct {
	poll  Poll[News]
	every time.Duration
	poked chan struct{}
	stop  context.CancelFunc
	done  chan struct{}

	mu      sync.Mutex
	waiters map[*waiter[News]]bool
	trouble error
}

type waiter[News any] struct {
	task    *federation.Task
	matters func(News) bool
	news    chan News
}

// New starts a Board that rests for every between polls.
func New[News any](every time.Duration, poll Poll[News]) *Board[News] {
	ctx, stop := context.WithCancel(context.Background())
	b := &Board[News]{
		poll: poll, every: every, poked: make(chan struct{}, 1), stop: stop, done: make(chan struct{}),
		waiters: map[*waiter[News]]bool{},
	}
	go b.run(ctx)
	return b
}

// Close ends the polling.
func (b *Board[News]) Close() {
	b.stop()
	<-b.done
}

// Await blocks until a poll that began after the call brings news that matters. Failed polls are waited out.
func (b *Board[News]) Await(ctx context.Context, task *federation.Task, matters func(News) bool) (News, error) {
	return b.await(ctx, task, matters, false)
}

// AwaitNow is Await that starts a poll, for a Poll that asks only about what may have changed.
func (b *Board[News]) AwaitNow(ctx context.Context, task *federation.Task, matters func(News) bool) (News, error) {
	return b.await(ctx, task, matters, true)
}

func (b *Board[News]) await(ctx context.Context, task *federation.Task, matters func(News) bool, now bool) (News, error) {
	w := &waiter[News]{task, matters, make(chan News, 1)}
	b.mu.Lock()
	b.waiters[w] = true
	if len(b.waiters) == 1 || now {
		b.Poke()
	}
	b.mu.Unlock()
	select {
	case news := <-w.news:
		return news, nil
	case <-ctx.Done():
		b.mu.Lock()
		defer b.mu.Unlock()
		delete(b.waiters, w)
		var none News
		return none, ctx.Err()
	}
}

// Poke cuts the rest short, for a caller who knows that there is news.
func (b *Board[News]) Poke() {
	select {
	case b.poked <- struct{}{}:
	default:
	}
}

// Trouble is the last poll's error, while anybody waits.
func (b *Board[News]) Trouble() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.waiters) == 0 {
		return nil
	}
	return b.trouble
}

func (b *Board[News]) run(ctx context.Context) {
	defer close(b.done)
	var rested <-chan time.Time
	for {
		select {
		case <-ctx.Done():
			return
		case <-b.poked:
		case <-rested:
		}
		if rested = nil; b.cycle(ctx) {
			rested = time.After(b.every)
		}
	}
}

// cycle is false if nobody was waiting.
func (b *Board[News]) cycle(ctx context.Context) bool {
	var asked []*waiter[News]
	var tasks []*federation.Task
	b.mu.Lock()
	for w := range b.waiters {
		asked, tasks = append(asked, w), append(tasks, w.task)
	}
	b.mu.Unlock()
	if len(asked) == 0 {
		return false
	}
	learnt, err := b.poll(ctx, tasks)

	b.mu.Lock()
	defer b.mu.Unlock()
	b.trouble = err
	for _, w := range asked {
		if news, known := learnt[w.task.Token]; known && w.matters(news) {
			w.news <- news
			delete(b.waiters, w)
		}
	}
	return true
}
