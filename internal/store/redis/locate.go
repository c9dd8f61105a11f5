package redis

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"
	"time"

	goredis "github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/maintnotifications"
)

// sentinelPoll is how often the Sentinels are asked, and how long those that are slower than the first are waited for.
const sentinelPoll = 250 * time.Millisecond

// unsentError is a failure that came before a request left.
type unsentError struct{ error }

func (e unsentError) Unwrap() error { return e.error }

// locator finds the primary, and makes clients for it.
type locator struct {
	Options
	keys      layout
	sentinels []*goredis.Client
}

func newLocator(options Options) *locator {
	l := &locator{Options: options.withDefaults()}
	l.keys = layoutOf(l.Prefix)
	for _, address := range l.Sentinels {
		sentinel := l.clientOptions(address)
		sentinel.Password = l.SentinelPassword
		l.sentinels = append(l.sentinels, goredis.NewClient(sentinel))
	}
	return l
}

func (l *locator) closeSentinels() {
	for _, sentinel := range l.sentinels {
		sentinel.Close()
	}
}

// place names the store in messages, without a password.
func (l *locator) place() string {
	if len(l.sentinels) > 0 {
		return fmt.Sprintf("Redis %q of the Sentinels %s", l.Master, strings.Join(l.Sentinels, ", "))
	}
	return "Redis at " + l.Address
}

func (l *locator) clientOptions(address string) *goredis.Options {
	dial := (&net.Dialer{}).DialContext
	if l.TLS != nil {
		dial = (&tls.Dialer{Config: l.TLS}).DialContext
	}
	return &goredis.Options{
		Addr: address, Protocol: 2, DisableIdentity: true, PoolSize: 8, PipelinePoolSize: -1, ConnMaxIdleTime: -1,
		MaxRetries: -1, DialerRetries: 1, // only this package knows what is safe to repeat
		DialTimeout: l.Timeout, ReadTimeout: l.Timeout, WriteTimeout: l.Timeout, ContextTimeoutEnabled: true,
		MaintNotificationsConfig: &maintnotifications.Config{Mode: maintnotifications.ModeDisabled},
		Dialer: func(ctx context.Context, network, address string) (net.Conn, error) {
			conn, err := dial(ctx, network, address)
			if err != nil {
				return nil, unsentError{err}
			}
			return conn, nil
		},
	}
}

// opinion is one Sentinel's word on where the primary is.
type opinion struct {
	address string
	epoch   uint64
	err     error
}

func (l *locator) ask(ctx context.Context, sentinel *goredis.Client) opinion {
	state := goredis.NewMapStringStringCmd(ctx, "sentinel", "master", l.Master)
	address := goredis.NewStringSliceCmd(ctx, "sentinel", "get-master-addr-by-name", l.Master)
	if err := pipeline(ctx, sentinel, state, address); err != nil || len(address.Val()) != 2 {
		return opinion{err: fmt.Errorf("the Sentinel %s names no primary: %w", sentinel.Options().Addr, err)}
	}
	epoch, err := strconv.ParseUint(state.Val()["config-epoch"], 10, 64)
	return opinion{net.JoinHostPort(address.Val()[0], address.Val()[1]), epoch, err}
}

// locate believes the Sentinel that knows of the latest failover, since one that was cut off still names the old primary.
func (l *locator) locate(ctx context.Context) opinion {
	if len(l.sentinels) == 0 {
		return opinion{address: l.Address}
	}
	ctx, cancel := context.WithTimeout(ctx, l.Timeout)
	defer cancel()
	opinions := make(chan opinion, len(l.sentinels))
	for _, sentinel := range l.sentinels {
		go func() { opinions <- l.ask(ctx, sentinel) }()
	}
	var best opinion
	var failures []error
	var enough <-chan time.Time
	for range l.sentinels {
		select {
		case <-enough:
			return best
		case next := <-opinions:
			if next.err != nil {
				failures = append(failures, next.err)
			} else if best.address == "" || next.epoch > best.epoch {
				best, enough = next, time.After(sentinelPoll)
			}
		}
	}
	if best.address == "" {
		best.err = failures[0]
	}
	return best
}

// pipeline sends commands in one round trip, and returns the first error other than a missing value.
func pipeline(ctx context.Context, client *goredis.Client, commands ...goredis.Cmder) error {
	pipe := client.Pipeline()
	if err := pipe.BatchProcess(ctx, commands...); err != nil {
		return err
	}
	if _, err := pipe.Exec(ctx); err != nil && !errors.Is(err, goredis.Nil) {
		return err
	}
	for _, command := range commands {
		if err := command.Err(); err != nil && !errors.Is(err, goredis.Nil) {
			return err
		}
	}
	return nil
}
