package server

import (
	"context"
	"errors"
	"fmt"
	"os"

	"gridgate/internal/admin"
	"gridgate/internal/config"
	"gridgate/internal/store"
	"gridgate/internal/store/bolt"
	"gridgate/internal/store/redis"
)

// Snapshot reads the store through the gateway of a configuration, or if that is not running, directly.
func Snapshot(ctx context.Context, cfg *config.Config) store.Snapshot {
	return func(yield func(*store.Batch, error) bool) {
		for batch, err := range (admin.Client{Socket: cfg.AdminSocket()}).Snapshot(ctx) {
			if errors.Is(err, admin.ErrNoGateway) {
				directSnapshot(ctx, cfg)(yield)
				return
			}
			if !yield(batch, err) {
				return
			}
		}
	}
}

func directSnapshot(ctx context.Context, cfg *config.Config) store.Snapshot {
	if cfg.Store.Type == config.Bolt {
		return bolt.SnapshotOf(ctx, cfg.StoreFile())
	}
	return func(yield func(*store.Batch, error) bool) {
		options, err := redisOptions(&cfg.Store)
		var shared *redis.Store
		if err == nil {
			shared, err = redis.OpenExisting(ctx, options)
		}
		if err != nil {
			yield(nil, err)
			return
		}
		defer shared.Close()
		shared.Snapshot(ctx)(yield)
	}
}

// Restore makes the store of a configuration from a snapshot. There must be none yet, and no gateway running.
func Restore(ctx context.Context, cfg *config.Config, snapshot store.Snapshot) error {
	if err := os.MkdirAll(cfg.DataDir, 0o711); err != nil {
		return fmt.Errorf("data_dir: %w", err)
	}
	lock, err := lockDataDir(ctx, cfg)
	if err != nil {
		return err
	}
	defer lock.Close()
	if cfg.Store.Type == config.Bolt {
		return bolt.Restore(ctx, cfg.StoreFile(), snapshot)
	}
	options, err := redisOptions(&cfg.Store)
	if err != nil {
		return err
	}
	return redis.Restore(ctx, options, snapshot)
}
