package federation

import "sync"

// slowLock is a mutex that may be held while the store is called. Waiting for a sync.Mutex would stop the simulation's clock.
type slowLock struct {
	mu    sync.Mutex
	freed sync.Cond
	held  bool
}

func (l *slowLock) Lock() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.freed.L == nil {
		l.freed.L = &l.mu
	}
	for l.held {
		l.freed.Wait()
	}
	l.held = true
}

func (l *slowLock) Unlock() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.held = false
	l.freed.Signal()
}
