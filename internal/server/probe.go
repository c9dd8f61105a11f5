package server

import (
	"context"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"gridgate/internal/admin"
	"gridgate/internal/config"
)

// Probe runs a test job on each backend, through the running gateway or else through a stand-in. With a stand-in,
// this process becomes the configuration's user for good.
func Probe(ctx context.Context, cfg *config.Config, timeout time.Duration) []Finding {
	p := prober{run: admin.Client{Socket: cfg.AdminSocket()}.Probe, timeout: timeout, standsIn: !mayBeRunning(cfg)}
	if p.standsIn {
		s, err := startStandIn(ctx, cfg)
		if err != nil {
			return []Finding{{Fault, "probe", err.Error()}}
		}
		defer s.Close()
		p.run = s.runTestJob
	}
	findings := make([]Finding, len(cfg.Backends))
	var probes sync.WaitGroup
	for i, b := range cfg.Backends {
		probes.Go(func() { findings[i] = p.probe(ctx, b) })
	}
	probes.Wait()
	return findings
}

// startStandIn keeps clear of the site's store and ports, to which its clients and its jobs' workers keep coming.
func startStandIn(ctx context.Context, site *config.Config) (*Server, error) {
	cfg := *site
	cfg.Store, cfg.Audit, cfg.Discover, cfg.Links = config.Default().Store, config.Audit{}, nil, nil
	cfg.Listen, cfg.Advertise, cfg.Backends = config.Listen{}, config.Advertise{}, slices.Clone(site.Backends)
	cfg.Limits.MinFreeDisk = 0 // of the temporary folder
	for _, address := range site.Listen.HTTPS[:min(1, len(site.Listen.HTTPS))] {
		cfg.Listen.HTTPS = []string{anyPort(address)}
	}
	for i, b := range site.Backends {
		if address, _ := site.GASS(b); b.Type == config.GRAM && address != "" {
			free, err := listen("gass_listen", anyPort(address))
			if err != nil {
				return nil, err
			}
			cfg.Backends[i].GASSListen, cfg.Backends[i].GASSAdvertise = free.Addr().String(), ""
			free.Close()
		}
	}
	dir, err := os.MkdirTemp("", "gridgate-probe-")
	if err != nil {
		return nil, err
	}
	remove := func() { _ = os.RemoveAll(dir) } // it holds nothing of the site's
	cfg.DataDir, cfg.SecretFile, cfg.Staging.Cache.Dir = dir, filepath.Join(dir, "secret"), dir
	s, err := Start(ctx, &cfg, slog.New(slog.DiscardHandler))
	if err != nil {
		remove()
		return nil, err
	}
	s.closers = slices.Insert(s.closers, 0, remove)
	return s, nil
}

func anyPort(address string) string {
	host, _, _ := net.SplitHostPort(address) // the configuration has been checked
	return net.JoinHostPort(host, "0")
}

type prober struct {
	run      func(context.Context, admin.Probe) (admin.Probed, error)
	timeout  time.Duration
	standsIn bool
}

func (p prober) probe(ctx context.Context, b config.Backend) Finding {
	probed, err := p.run(ctx, admin.Probe{Backend: b.Name, Timeout: p.timeout})
	if err == nil {
		return Finding{Sound, "probe", b.Name + " ran a test job as " + probed.Account + " on " + probed.Host}
	}
	message := b.Name + ": " + err.Error()
	switch {
	case b.IsBatch() && b.SSH == nil && !b.Unshared():
		message += ". If its workers do not see session_dir, move that to a shared file system, or set shared_fs: false"
	case p.standsIn && (b.Unshared() || b.URL != ""):
		message += ". No gateway runs, so the job's files were offered on another port: if a firewall blocks that, start the gateway and probe again"
	case b.Unshared():
		message += ". Its workers need curl, and must reach listen.https"
	}
	return Finding{Fault, "probe", message}
}
