package redis

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync/atomic"

	goredis "github.com/redis/go-redis/v9"

	"gridgate/internal/store"
)

var (
	errNoStore   = errors.New("it holds no gridgate store under this prefix")
	errLost      = errors.New("it has lost some or all of the site's data, by eviction, a flush or a restart without its files: put its files back, or restore a backup")
	errReplaced  = errors.New("it holds another store than the one that this gateway opened: if that is meant, start the gateway again")
	errRestoring = errors.New("a restore into it is under way or was interrupted: let it end, or run it again")
	errRestarted = errors.New("it has been restarted or replaced")
)

// session is the connections to one primary, during one run of it.
type session struct {
	*goredis.Client
	epoch uint64
	// server changes whenever writes may have been undone: at a restart, and at a promotion.
	server atomic.Pointer[string]
	info   serverInfo
}

// serverInfo is the answer to INFO.
type serverInfo map[string]string

func infoOf(ctx context.Context, conn *goredis.Conn) (serverInfo, error) {
	sections, err := conn.InfoMap(ctx).Result()
	info := serverInfo{}
	for _, section := range sections {
		for name, value := range section {
			info[name] = value
		}
	}
	return info, err
}

func (i serverInfo) usable() error {
	major, _, _ := strings.Cut(i["redis_version"], ".")
	switch version, _ := strconv.Atoi(major); {
	case version < 7:
		return fmt.Errorf("it is version %s, and gridgate needs 7.0 or later", i["redis_version"])
	case i["cluster_enabled"] == "1":
		return errors.New("it is part of a Redis Cluster, and gridgate needs a single primary")
	case i["redis_mode"] == "sentinel":
		return errors.New("it is a Sentinel: name it under store.sentinel")
	case i["role"] != "master":
		return errors.New("it is a replica, not the primary")
	}
	return nil
}

// greet checks each new connection, since go-redis replaces a broken one without a word.
func (c *session) greet(ctx context.Context, conn *goredis.Conn) error {
	info, err := infoOf(ctx, conn)
	if err == nil {
		err = info.usable()
	}
	if err != nil {
		return unsentError{unsentError{err}} // go-redis takes one wrapping off
	}
	server := info["run_id"] + info["master_replid"]
	if c.server.CompareAndSwap(nil, &server) {
		c.info = info
	} else if *c.server.Load() != server {
		return unsentError{unsentError{errRestarted}}
	}
	return nil
}

// newSession finds the primary. It connects at its first command.
func (l *locator) newSession(ctx context.Context) (*session, error) {
	primary := l.locate(ctx)
	if primary.err != nil {
		return nil, primary.err
	}
	c, options := &session{epoch: primary.epoch}, l.clientOptions(primary.address)
	options.Username, options.Password, options.DB, options.OnConnect = l.Username, l.Password, l.Database, c.greet
	c.Client = goredis.NewClient(options)
	return c, nil
}

// standing is what a Redis says of the store in it.
type standing struct {
	meta  *goredis.MapStringStringCmd
	count *goredis.IntCmd
	keys  int
}

func (l *locator) askStanding(ctx context.Context) standing {
	exists := []any{"exists"}
	for _, key := range l.keys.lasting() {
		exists = append(exists, key)
	}
	return standing{goredis.NewMapStringStringCmd(ctx, "hgetall", l.keys.meta), goredis.NewIntCmd(ctx, exists...), len(exists) - 1}
}

func (l *locator) standingOf(ctx context.Context, c *session) (standing, error) {
	found := l.askStanding(ctx)
	return found, pipeline(ctx, c.Client, found.meta, found.count)
}

func (t standing) number(field string) uint64 {
	n, _ := strconv.ParseUint(t.meta.Val()[field], 10, 64) // a missing one is zero
	return n
}

// judge reports why the store cannot be used as the given site's, or with none as any site's.
func (t standing) judge(site string) error {
	switch meta := t.meta.Val(); {
	case t.count.Val() == 0 && site == "":
		return errNoStore
	case t.number("format") > store.FormatVersion:
		return &store.FormatError{Found: t.number("format")}
	case meta["restoring"] != "" && meta["site"] != site:
		return errRestoring
	case int(t.count.Val()) < t.keys || meta["site"] == "":
		return errLost
	case site != "" && meta["site"] != site:
		return errReplaced
	}
	return nil
}

// opening says what to do about a Redis that holds no store, or one.
type opening int

const (
	existing  opening = iota // there must be one
	creating                 // one is made if there is none
	restoring                // there must be none
)

// connect makes a session that is ready for use.
func (s *Store) connect(ctx context.Context, how opening) (*session, error) {
	c, err := s.newSession(ctx)
	if err != nil {
		return nil, err
	}
	s.link.trying.Store(c)
	defer context.AfterFunc(ctx, func() { c.Close() })()
	if err := s.prepare(ctx, c, how); err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

func (s *Store) create(ctx context.Context, c *session, how opening) error {
	site, mark := rand.Text(), ""
	if how == restoring {
		s.site, mark = site, "yes"
	}
	made, err := createScript.Run(ctx, c, s.keys.all(), store.FormatVersion, site, mark).Bool()
	if made {
		s.Log.Info("made a new store", "store", s.place(), "prefix", s.Prefix)
	} else if err == nil && how == restoring {
		return fmt.Errorf("%w: choose another database or store.prefix, or delete the keys %s:*", store.ErrNotEmpty, s.Prefix)
	}
	return err
}

func (s *Store) prepare(ctx context.Context, c *session, how opening) error {
	found, err := s.standingOf(ctx, c)
	if err != nil {
		return err
	}
	err = found.judge(s.site)
	if _, newer := errors.AsType[*store.FormatError](err); (how == restoring && !newer) || (how == creating && errors.Is(err, errNoStore)) {
		if err = s.create(ctx, c, how); err == nil {
			return s.prepare(ctx, c, existing)
		}
	}
	if err != nil {
		return err
	}
	if s.site == "" {
		s.site = found.meta.Val()["site"]
	}
	floor := found.number("floor")
	if server := *c.server.Load(); found.meta.Val()["server"] != server {
		if floor, err = adoptScript.Run(ctx, c, s.keys.all(), s.site, server).Uint64(); err != nil {
			return err
		}
	}
	// Before the session's first commit returns, so that whoever relies on that one can know of the gap.
	s.feed.startAt(floor)
	return errors.Join(commitScript.Load(ctx, c).Err(), countersScript.Load(ctx, c).Err())
}
