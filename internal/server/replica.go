package server

import (
	"cmp"
	"os"
	"path/filepath"
	"time"

	"gridgate/federation"
	"gridgate/internal/config"
)

// replicaOf is nil where the store is this gateway's alone.
func replicaOf(cfg *config.Config) *federation.Replica {
	if !cfg.Store.Shared() {
		return nil
	}
	host, _ := os.Hostname() // it does not fail on Linux
	return &federation.Replica{
		Name: cmp.Or(cfg.Replica, host), Host: host, Lease: time.Duration(cfg.Store.Lease),
		Shared: map[string]string{"name": cfg.Name, "hostname": cfg.Hostname, "session_dir": cfg.SessionDir},
	}
}

// spoolOf is where external drivers' claims and files are, which the replica that takes over must find.
func spoolOf(cfg *config.Config) string {
	if cfg.Store.Shared() {
		return filepath.Join(cfg.SessionDir, ".drivers") // no account's name starts with a dot
	}
	return filepath.Join(cfg.DataDir, "drivers")
}

// makeSharedSpool needs root, which owns session_dir.
func makeSharedSpool(cfg *config.Config) error {
	if !cfg.Store.Shared() {
		return nil
	}
	return os.MkdirAll(spoolOf(cfg), 0o700)
}
