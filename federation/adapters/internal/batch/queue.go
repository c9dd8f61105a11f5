package batch

import (
	"context"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"gridgate/federation"
)

// namePrefix, the owner's mark, a hyphen and the token make a job's name.
const namePrefix = "gg"

// listing is the gateways' jobs at one moment, by token.
type listing struct {
	begun   time.Time
	byToken map[string][]Entry
	err     error
}

// queue lets all who need a listing at about the same time share one.
type queue struct {
	list   func(context.Context) ([]Entry, error)
	turn   *semaphore.Weighted
	latest atomic.Pointer[listing]
}

func newQueue(list func(context.Context) ([]Entry, error)) *queue {
	q := &queue{list: list, turn: semaphore.NewWeighted(1)}
	q.latest.Store(&listing{})
	return q
}

// since returns a listing that was begun after a moment.
func (q *queue) since(ctx context.Context, moment time.Time) (map[string][]Entry, error) {
	if err := q.turn.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer q.turn.Release(1)
	if latest := q.latest.Load(); latest.begun.After(moment) {
		return latest.byToken, latest.err
	}
	next := &listing{begun: time.Now(), byToken: map[string][]Entry{}}
	var entries []Entry
	if entries, next.err = q.list(ctx); ctx.Err() != nil {
		return nil, ctx.Err()
	}
	for _, entry := range entries {
		if mark, token, ok := strings.Cut(entry.Name, "-"); ok && strings.HasPrefix(mark, namePrefix) {
			next.byToken[token] = append(next.byToken[token], entry)
		}
	}
	q.latest.Store(next)
	return next.byToken, next.err
}

// poll gives every task its entries, which may be none. However often the board asks, it keeps the rest.
func (b *Backend) poll(ctx context.Context, tasks []*federation.Task) (map[string][]Entry, error) {
	asked := time.Now()
	select {
	case <-time.After(time.Until(b.queue.latest.Load().begun.Add(b.options.Poll))):
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	listed, err := b.queue.since(ctx, asked)
	if err != nil {
		return nil, err
	}
	news := make(map[string][]Entry, len(tasks))
	for _, task := range tasks {
		news[task.Token] = listed[task.Token]
	}
	return news, nil
}
