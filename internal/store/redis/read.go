package redis

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"time"

	goredis "github.com/redis/go-redis/v9"

	"gridgate/internal/store"
)

// maxReads bounds the reads that share a round trip.
const maxReads = 512

// read is one caller's part of a round trip.
type read struct {
	commands []goredis.Cmder
	done     chan error
}

// read fills in the commands' results. After an error they must be left alone.
func (s *Store) read(ctx context.Context, commands ...goredis.Cmder) error {
	r := &read{commands, make(chan error, 1)}
	if err := submit(ctx, s, s.reads, r); err != nil {
		return err
	}
	select {
	case err := <-r.done:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (s *Store) serveReads() {
	for {
		select {
		case first := <-s.reads:
			group := gather([]*read{first}, s.reads, func(group []*read) bool { return len(group) < maxReads })
			var commands []goredis.Cmder
			for _, r := range group {
				commands = append(commands, r.commands...)
			}
			err := s.readAll(commands)
			for _, r := range group {
				r.done <- err
			}
		case <-s.closing:
			return
		}
	}
}

func (s *Store) readAll(commands []goredis.Cmder) error {
	// Asked last, it vouches for the answers before it: a Redis that has lost its data would say "no such record".
	found := s.askStanding(s.life)
	commands = append(commands, found.meta, found.count)
	for deadline := time.Now().Add(s.Timeout); ; {
		c, err := s.link.await(s.life, deadline, s.Timeout)
		if err != nil {
			return s.unavailable(err)
		}
		began := time.Now()
		if err = pipeline(s.life, c.Client, commands...); err == nil {
			err = found.judge(s.site)
		}
		if err == nil {
			return nil
		}
		if s.link.drop(c, err, began); time.Now().After(deadline) {
			return s.unavailable(err)
		}
		for _, command := range commands {
			command.SetErr(nil)
		}
	}
}

// Get implements store.Store.
func (s *Store) Get(ctx context.Context, key store.Key) (store.Record, error) {
	get := goredis.NewStringCmd(ctx, "hget", s.keys.records, join(key.Kind, key.ID))
	if err := s.read(ctx, get); err != nil {
		return store.Record{}, err
	}
	if errors.Is(get.Err(), goredis.Nil) {
		return store.Record{}, store.ErrNotFound
	}
	return recordOf(key, get.Val())
}

func recordOf(key store.Key, stored string) (store.Record, error) {
	if len(stored) < 8 {
		return store.Record{}, fmt.Errorf("%w: the %s %q has no version", store.ErrDamaged, key.Kind, key.ID)
	}
	return store.Record{Version: number(stored), Value: []byte(stored[8:])}, nil
}

// Range implements store.Store.
func (s *Store) Range(ctx context.Context, index, after string, limit int) ([]string, error) {
	return s.between(ctx, "zrangebylex", index, "("+join(index, after), "("+index+"\x01", limit)
}

// RangeBack implements store.Store.
func (s *Store) RangeBack(ctx context.Context, index, before string, limit int) ([]string, error) {
	return s.between(ctx, "zrevrangebylex", index, "("+join(index, before), "["+join(index, ""), limit)
}

func (s *Store) between(ctx context.Context, command, index, from, to string, limit int) ([]string, error) {
	members := goredis.NewStringSliceCmd(ctx, command, s.keys.indexes, from, to, "limit", 0, max(limit, 0))
	if err := s.read(ctx, members); err != nil {
		return nil, err
	}
	var entries []string
	for _, member := range members.Val() {
		entries = append(entries, member[len(index)+1:])
	}
	return entries, nil
}

// Counters implements store.Store.
func (s *Store) Counters(ctx context.Context, group string) (map[string]int64, error) {
	values := goredis.NewMapStringStringCmd(ctx, "evalsha", countersScript.Hash(), 2, s.keys.names, s.keys.counters, group)
	if err := s.read(ctx, values); err != nil {
		return nil, err
	}
	counters := make(map[string]int64, len(values.Val()))
	for name, value := range values.Val() {
		counters[name[len(group)+1:]] = int64(number(value))
	}
	return counters, nil
}

// Holders implements store.Store.
func (s *Store) Holders(ctx context.Context) (map[string]string, error) {
	leases, now := goredis.NewMapStringStringCmd(ctx, "hgetall", s.keys.leases), goredis.NewTimeCmd(ctx, "time")
	if err := s.read(ctx, leases, now); err != nil {
		return nil, err
	}
	holders := map[string]string{}
	for name, held := range leases.Val() {
		if name != "" && len(held) >= 16 && now.Val().UnixMicro() < int64(number(held[8:])) {
			holders[name[:len(name)-1]] = held[16:]
		}
	}
	return holders, nil
}

// Position implements store.Store.
func (s *Store) Position(ctx context.Context) (uint64, error) {
	position := goredis.NewStringCmd(ctx, "hget", s.keys.meta, "position")
	if err := s.read(ctx, position); err != nil {
		return 0, err
	}
	return position.Uint64()
}

func bytesOf(n uint64) []byte { return binary.BigEndian.AppendUint64(nil, n) }

// number reads the first 8 bytes of a value. A missing value is zero.
func number(value string) uint64 {
	if len(value) < 8 {
		return 0
	}
	return binary.BigEndian.Uint64([]byte(value[:8]))
}
