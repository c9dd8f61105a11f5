package overload

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"gridgate/federation/job"
)

const (
	// SmallBody bounds a request that waits for no memory.
	SmallBody = 64 << 10
	// SmallResult bounds what is made of such a request.
	SmallResult = 256 << 10
	// largeAtOnce bounds the large requests that are worked on, since even a modest one may have a large reply.
	largeAtOnce = 8
	// A body can be this many times denser than the parsers allow one of limits.body_bytes to be.
	densest = 8
	// keptUnits is the room for bodies that are arriving or wait, and for replies that are leaving.
	keptUnits = 6
	// transferTimes is how many times limits.handshake a large body or reply may take in all.
	transferTimes = 4
)

// memory is counted in bytes on the wire. A body's tree is many times as large, so few are worked on at once, and
// never one whose client could make it wait.
type memory struct {
	unit int64
	// strangers is one share for all callers with no identity.
	kept, work, strangers *semaphore.Weighted

	mu      sync.Mutex
	waiting int
	// calm ends when a request has to wait.
	calm    context.Context
	disturb context.CancelFunc
}

func newMemory(unit int64) *memory {
	m := &memory{unit: unit, kept: semaphore.NewWeighted(keptUnits * unit), work: semaphore.NewWeighted(unit), strangers: semaphore.NewWeighted(unit)}
	m.calm, m.disturb = context.WithCancel(context.Background())
	return m
}

func (m *memory) weigh(size int64) int64 { return max(size, m.unit/largeAtOnce) }

func (m *memory) queue(delta int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.waiting += delta; m.waiting > 0 {
		m.disturb()
	} else {
		m.calm, m.disturb = context.WithCancel(context.Background())
	}
}

func (p *Pass) take(ctx context.Context, from *semaphore.Weighted, n int64, taken *int64) error {
	if p.large.Store(true); !from.TryAcquire(n) {
		p.gate.memory.queue(1)
		defer p.gate.memory.queue(-1)
		ctx, cancel := context.WithTimeout(ctx, p.gate.limits.Handshake)
		defer cancel()
		if from.Acquire(ctx, n) != nil {
			p.release()
			return job.Errorf(job.OverLimit, "other large requests left no room for this one within %s (limits.concurrent_body_bytes): try again", p.gate.limits.Handshake)
		}
	}
	*taken += n
	return nil
}

func (p *Pass) release() {
	p.gate.memory.work.Release(p.work)
	p.gate.memory.kept.Release(p.kept)
	p.account.share.Release(p.share)
	p.share, p.kept, p.work = 0, 0, 0
}

// Large reports whether the request has asked for memory.
func (p *Pass) Large() bool { return p != nil && p.large.Load() }

// TransferTime is how long a large body or reply may take.
func (g *Gate) TransferTime() time.Duration { return transferTimes * g.limits.Handshake }

// ErrTooLarge is the cause of an error about a body past limits.body_bytes.
var ErrTooLarge = errors.New("the request is larger than the limit")

// ReadBody reads a whole body, whose length may be unknown (-1). With a large one it waits until there is room, first to
// keep it and then to work on it. An error is ErrTooLarge or a *job.Error.
func (p *Pass) ReadBody(ctx context.Context, body io.Reader, length int64) ([]byte, error) {
	if p == nil {
		return readAll(body, length)
	}
	most, m := p.gate.limits.BodyBytes, p.gate.memory
	tooLarge := func() error { return fmt.Errorf("%w of %d bytes (limits.body_bytes)", ErrTooLarge, most) }
	room := length
	switch {
	case length > most:
		return nil, tooLarge()
	case length < 0:
		start, err := readAll(io.LimitReader(body, min(SmallBody, most)+1), length)
		if err != nil || int64(len(start)) <= min(SmallBody, most) {
			return start, err
		}
		body, room = io.LimitReader(io.MultiReader(bytes.NewReader(start), body), most+1), most
	case length <= SmallBody:
		return readAll(body, length)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if err := p.take(ctx, p.account.share, m.weigh(room), &p.share); err != nil {
		return nil, err
	}
	if err := p.take(ctx, m.kept, room, &p.kept); err != nil {
		return nil, err
	}
	data, err := readAll(timedBody{body, time.Now().Add(p.gate.TransferTime())}, length)
	if err == nil && int64(len(data)) > most {
		err = tooLarge()
	}
	if err != nil {
		p.release()
		return nil, err
	}
	return data, p.take(ctx, m.work, m.weigh(min(densest*int64(len(data)), most)), &p.work)
}

func readAll(body io.Reader, length int64) (data []byte, err error) {
	if length < 0 {
		data, err = io.ReadAll(body)
	} else {
		data = make([]byte, length)
		_, err = io.ReadFull(body, data)
	}
	if err != nil {
		return nil, job.Errorf(job.Invalid, "the request was cut short: %v", err)
	}
	return data, nil
}

// timedBody ends a body that trickles.
type timedBody struct {
	io.Reader
	end time.Time
}

func (b timedBody) Read(p []byte) (int, error) {
	if time.Now().After(b.end) {
		return 0, fmt.Errorf("it took more than %d times limits.handshake", transferTimes)
	}
	return b.Reader.Read(p)
}

// Enlarge waits for room for a small request that is about to make more than SmallResult.
func (p *Pass) Enlarge(ctx context.Context) error {
	if p == nil {
		return nil
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.share > 0 {
		return nil
	}
	return p.takeMost(ctx)
}

// takeMost gives up its room for work first, since two requests could otherwise wait for each other's.
func (p *Pass) takeMost(ctx context.Context) error {
	m, most := p.gate.memory, p.gate.limits.BodyBytes
	if p.share == 0 {
		if err := p.take(ctx, p.account.share, m.weigh(most), &p.share); err != nil {
			return err
		}
	}
	m.work.Release(p.work)
	p.work = 0
	return p.take(ctx, m.work, m.weigh(most), &p.work)
}

// Expand reads a description that substitution may make up to limit bytes long. It first tries with the room that the
// request has, and waits for more only if read reports that to be too little.
func (p *Pass) Expand(ctx context.Context, limit int64, read func(limit int64) (outgrew bool)) error {
	if p != nil {
		p.mu.Lock()
		defer p.mu.Unlock()
		if room := max(p.work, SmallResult); room < min(limit, p.gate.limits.BodyBytes) {
			if !read(room) {
				return nil
			}
			if err := p.takeMost(ctx); err != nil {
				return err
			}
		}
	}
	read(limit)
	return nil
}

// Outgrew reports whether a translator refused a description for its size. Each language has its own kind of error for
// that, and all name the limit.
func Outgrew(err error) bool {
	return err != nil && strings.Contains(err.Error(), "limits.description_bytes")
}

// Reply says that the work is done but for sending so many bytes. If there is room to keep those, others may work.
func (p *Pass) Reply(size int64) {
	if !p.Large() {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if m, more := p.gate.memory, max(size-p.kept, 0); more == 0 || m.kept.TryAcquire(more) {
		m.work.Release(p.work)
		p.kept, p.work = p.kept+more, 0
	}
}

// Yielding is for a long poll. If the request is large, the context ends once another needs room.
func (p *Pass) Yielding(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	if !p.Large() {
		return ctx, cancel
	}
	m := p.gate.memory
	m.mu.Lock()
	defer m.mu.Unlock()
	stop := context.AfterFunc(m.calm, cancel)
	return ctx, func() { stop(); cancel() }
}
