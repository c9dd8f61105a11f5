package server

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v5"
	"golang.org/x/sys/unix"

	"gridgate/internal/config"
	"gridgate/internal/store"
	"gridgate/internal/store/bolt"
	"gridgate/internal/store/redis"
)

// lockWait lets a gateway that is stopping release data_dir.
const lockWait = 2 * time.Second

// lockedStore keeps a second gateway out of data_dir for as long as it is open, whatever store that one is set to use.
type lockedStore struct {
	store.Snapshotter
	lock *os.File
}

func (s lockedStore) Close() error { return errors.Join(s.Snapshotter.Close(), s.lock.Close()) }

// openStore reads every file that it will ever need, so it may be called before root is given up.
func openStore(ctx context.Context, cfg *config.Config, log *slog.Logger) (store.Snapshotter, error) {
	lock, err := lockDataDir(ctx, cfg)
	if err != nil {
		return nil, err
	}
	opened, err := openUnlocked(ctx, cfg, log)
	if err != nil {
		lock.Close()
		return nil, err
	}
	return lockedStore{opened, lock}, nil
}

func openUnlocked(ctx context.Context, cfg *config.Config, log *slog.Logger) (store.Snapshotter, error) {
	if cfg.Store.Type == config.Bolt {
		return bolt.Open(cfg.StoreFile())
	}
	options, err := redisOptions(&cfg.Store)
	if err != nil {
		return nil, err
	}
	options.Log = log
	return redis.Open(ctx, options)
}

func lockDataDir(ctx context.Context, cfg *config.Config) (*os.File, error) {
	lock, err := os.OpenFile(cfg.LockFile(), os.O_RDONLY|os.O_CREATE|unix.O_NOFOLLOW, 0o600)
	if err != nil {
		return nil, fmt.Errorf("data_dir: %w", err)
	}
	_, err = backoff.Retry(ctx, func() (struct{}, error) { return struct{}{}, unix.Flock(int(lock.Fd()), unix.LOCK_EX|unix.LOCK_NB) },
		backoff.WithBackOff(backoff.NewConstantBackOff(lockWait/40)), backoff.WithMaxElapsedTime(lockWait))
	if errors.Is(err, unix.EWOULDBLOCK) {
		err = bolt.ErrInUse
	}
	if err != nil {
		lock.Close()
		return nil, fmt.Errorf("data_dir %s: %w", cfg.DataDir, err)
	}
	return lock, nil
}

// mayBeRunning reports whether a gateway holds data_dir, or this account may not know.
func mayBeRunning(cfg *config.Config) bool {
	lock, err := os.Open(cfg.LockFile())
	if err != nil {
		return errors.Is(err, os.ErrPermission)
	}
	defer lock.Close()
	return unix.Flock(int(lock.Fd()), unix.LOCK_SH|unix.LOCK_NB) != nil
}

func redisOptions(cfg *config.Store) (redis.Options, error) {
	u, err := cfg.ParseURL()
	if err != nil {
		return redis.Options{}, fmt.Errorf("store.url: %w", err)
	}
	options := redis.Options{
		Address: u.Address, Database: u.Database, Username: u.Username, Password: u.Password,
		Master: cfg.Sentinel.Master, Sentinels: cfg.Sentinel.Addresses,
		MinReplicas: cfg.MinReplicas, Prefix: cfg.Prefix, Timeout: time.Duration(cfg.Timeout),
	}
	if u.TLS {
		options.TLS, err = redisTLS(cfg.TLS)
	}
	return options, errors.Join(err,
		readPassword("store.password_file", cfg.PasswordFile, &options.Password),
		readPassword("store.sentinel.password_file", cfg.Sentinel.PasswordFile, &options.SentinelPassword))
}

func readPassword(key, file string, into *string) error {
	if file == "" {
		return nil
	}
	text, err := os.ReadFile(file)
	if err != nil {
		return fmt.Errorf("%s: %w", key, err)
	}
	if *into = strings.TrimRight(string(text), "\r\n"); *into == "" {
		return fmt.Errorf("%s: %s is empty", key, file)
	}
	return nil
}

func redisTLS(files config.StoreTLS) (*tls.Config, error) {
	settings := &tls.Config{MinVersion: tls.VersionTLS12}
	if files.CA != "" {
		text, err := os.ReadFile(files.CA)
		if err != nil {
			return nil, fmt.Errorf("store.tls.ca: %w", err)
		}
		if settings.RootCAs = x509.NewCertPool(); !settings.RootCAs.AppendCertsFromPEM(text) {
			return nil, fmt.Errorf("store.tls.ca: %s holds no certificate in PEM", files.CA)
		}
	}
	if files.Cert != "" {
		pair, err := tls.LoadX509KeyPair(files.Cert, files.Key)
		if err != nil {
			return nil, fmt.Errorf("store.tls.cert: %w", err)
		}
		settings.Certificates = []tls.Certificate{pair}
	}
	return settings, nil
}

func (c *checker) checkStore(ctx context.Context) {
	cfg := &c.cfg.Store
	if cfg.Type == config.Bolt {
		if err := bolt.Check(c.cfg.StoreFile()); !errors.Is(err, bolt.ErrInUse) {
			c.noteAll(Fault, "store", err)
		}
		return
	}
	options, err := redisOptions(cfg)
	if c.noteAll(Fault, "store", err); err != nil {
		return
	}
	report := redis.Check(ctx, options)
	c.noteAll(Fault, "store", report.Faults...)
	c.noteAll(Warning, "store", report.Warnings...)
	if len(report.Faults) == 0 {
		c.note(Sound, "store", "%s", report.Summary)
	}
	if options.Password != "" && cfg.PasswordFile == "" {
		c.note(Warning, "store.url", "whoever can read this file has Redis's password: move it to store.password_file")
	}
	for _, file := range []string{cfg.PasswordFile, cfg.Sentinel.PasswordFile, cfg.TLS.Key} {
		if info, err := os.Stat(file); err == nil && info.Mode()&0o004 != 0 {
			c.note(Fault, "store", "every account, and so every job, can read a key to the store: run `chmod o-r %s`", file)
		}
	}
}
