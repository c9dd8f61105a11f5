package redis

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	goredis "github.com/redis/go-redis/v9"
)

// Report is what Check saw.
type Report struct {
	// Summary describes a Redis that was reached.
	Summary string
	// Faults stop a gateway or can lose jobs. Warnings may.
	Faults, Warnings []error
}

func (r *Report) fault(format string, args ...any) {
	r.Faults = append(r.Faults, fmt.Errorf(format, args...))
}

func (r *Report) warn(format string, args ...any) {
	r.Warnings = append(r.Warnings, fmt.Errorf(format, args...))
}

// Check reports whether a Redis can hold a store and will keep it, without writing to it.
func Check(ctx context.Context, options Options) (r Report) {
	l := newLocator(options)
	defer l.closeSentinels()
	c, err := l.newSession(ctx)
	var found standing
	if err == nil {
		defer c.Close()
		found, err = l.standingOf(ctx, c)
	}
	if err != nil {
		r.fault("%s: %w", l.place(), err)
		return r
	}
	if err := found.judge(""); err != nil && !errors.Is(err, errNoStore) {
		r.fault("%s: %w", l.place(), err)
	}
	r.Summary = fmt.Sprintf("Redis %s at %s, with %d replicas", c.info["redis_version"], c.Options().Addr, c.info.replicas())
	r.checkMemory(c.info)
	r.checkPersistence(ctx, c)
	r.checkReplicas(l, c.info.replicas())
	if l.Password == "" && (l.TLS == nil || len(l.TLS.Certificates) == 0) {
		r.warn("Redis asks for no password, so any job that can reach it can read and change all jobs: set requirepass and store.password_file")
	}
	return r
}

// replicas counts those that are in step.
func (i serverInfo) replicas() (online int) {
	connected, _ := strconv.Atoi(i["connected_slaves"])
	for n := range connected {
		if strings.Contains(i[fmt.Sprint("slave", n)], "state=online") {
			online++
		}
	}
	return online
}

func (r *Report) checkMemory(info serverInfo) {
	// The other policies evict only keys that expire, and the store has none.
	if policy := info["maxmemory_policy"]; strings.HasPrefix(policy, "allkeys") && info["maxmemory"] != "0" {
		r.fault("with maxmemory-policy %s, Redis drops jobs when it is full: set it to noeviction", policy)
	} else if strings.HasPrefix(policy, "allkeys") {
		r.warn("with maxmemory-policy %s, Redis will drop jobs once it has a maxmemory: set it to noeviction", policy)
	}
}

func (r *Report) checkPersistence(ctx context.Context, c *session) {
	if c.info["aof_enabled"] != "1" {
		r.fault("with appendonly no, a restart of Redis loses jobs: set appendonly yes and appendfsync always")
		return
	}
	if c.info["aof_last_write_status"] == "err" {
		r.fault("Redis cannot write its append-only file: see its log")
	}
	settings := goredis.NewMapStringStringCmd(ctx, "config", "get", "appendfsync", "no-appendfsync-on-rewrite")
	if err := c.Process(ctx, settings); err != nil || len(settings.Val()) < 2 {
		r.warn("Redis does not show its settings, so make sure of appendfsync always and no-appendfsync-on-rewrite no")
		return
	}
	if sync := settings.Val()["appendfsync"]; sync != "always" {
		r.fault("with appendfsync %s, a crash of Redis's host loses the latest jobs: set it to always", sync)
	}
	if settings.Val()["no-appendfsync-on-rewrite"] != "no" {
		r.fault("with no-appendfsync-on-rewrite yes, a crash of Redis's host during a rewrite loses the latest jobs: set it to no")
	}
}

func (r *Report) checkReplicas(l *locator, online int) {
	switch {
	case online < l.MinReplicas:
		r.fault("store.min_replicas is %d and Redis has %d in step, so every write is refused", l.MinReplicas, online)
	case len(l.Sentinels) > 0 && l.MinReplicas == 0:
		r.fault("with store.sentinel and no store.min_replicas, a failover loses the latest jobs: set it to 1 or more")
	case len(l.Sentinels) > 0 && online == l.MinReplicas:
		r.warn("store.min_replicas is %d and Redis has no more than that, so writes stop while any one of its servers is down", l.MinReplicas)
	}
}
