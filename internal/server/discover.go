package server

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"gridgate/internal/config"
	"gridgate/internal/info/bdii"
	"gridgate/internal/store"
)

const (
	// firstDiscoveryWait is how long a start waits for the BDIIs, so that a first job finds a backend.
	firstDiscoveryWait = 3 * time.Second
	// discoveryRetry bounds the rest after a reading that failed.
	discoveryRetry = 10 * time.Second
)

// sitesKey holds every site that was ever found, so that its jobs are followed whatever its BDII says later.
var sitesKey = store.Key{Kind: "discovery", ID: "sites"}

// discovery is the state of the discover entries. Server.reloading guards it.
type discovery struct {
	store store.Store
	// file is the configuration without the sites.
	file  *config.Config
	sites map[string][]config.Site
	// stop ends the readers that were started for file.
	stop context.CancelFunc
}

// recallSites adds the backends that earlier runs have found to the first generation.
func (s *Server) recallSites(ctx context.Context, jobs store.Store, g *generation) (*generation, error) {
	sites, version, err := readSites(ctx, jobs)
	if s.discovery = (discovery{store: jobs, file: g.config, sites: sites, stop: func() {}}); err != nil || version == store.Absent {
		return g, err
	}
	return s.load(g.config.With(sites), g)
}

func readSites(ctx context.Context, jobs store.Store) (sites map[string][]config.Site, version uint64, err error) {
	sites = map[string][]config.Site{}
	record, err := jobs.Get(ctx, sitesKey)
	if err == nil {
		err = json.Unmarshal(record.Value, &sites)
	}
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return nil, 0, fmt.Errorf("reading the discovered sites: %w", err)
	}
	return sites, record.Version, nil
}

// discoverLocked replaces the readers. It returns a channel for each, which is closed after its first reading.
func (s *Server) discoverLocked(file *config.Config) (firsts []chan struct{}) {
	s.discovery.stop()
	ctx, stop := context.WithCancel(s.life)
	s.discovery.file, s.discovery.stop = file, stop
	for _, d := range file.Discover {
		first := make(chan struct{})
		firsts = append(firsts, first)
		s.workers.Go(func() { s.watchBDII(ctx, &d, first) })
	}
	return firsts
}

func (s *Server) startDiscovery(file *config.Config) {
	s.reloading.Lock()
	firsts := s.discoverLocked(file)
	s.reloading.Unlock()
	ctx, cancel := context.WithTimeout(s.life, firstDiscoveryWait)
	defer cancel()
	for _, first := range firsts {
		select {
		case <-first:
		case <-ctx.Done():
		}
	}
}

func (s *Server) watchBDII(ctx context.Context, d *config.Discovery, first chan struct{}) {
	var before queuesByContact
	for trouble := ""; ctx.Err() == nil; {
		rest := d.Rest()
		listed, err := listSites(ctx, d)
		if err == nil {
			err = s.adopt(ctx, d.Name, listed, before)
		}
		if err == nil {
			trouble, before = "", byContact(listed)
		} else if rest = min(rest, discoveryRetry); ctx.Err() == nil && err.Error() != trouble {
			trouble = err.Error()
			s.log.Warn("discovery failed, and the known sites are kept", "discover", d.Name, "error", err)
		}
		if first != nil {
			close(first)
			first = nil
		}
		select {
		case <-time.After(rest):
		case <-ctx.Done():
		}
	}
}

// adopt brings the backends in line with a reading. The sites are stored before a job can go to one.
func (s *Server) adopt(ctx context.Context, name string, listed []bdii.Element, before queuesByContact) error {
	s.reloading.Lock()
	defer s.reloading.Unlock()
	snapshot, err := s.federation.Site(ctx)
	if err != nil || ctx.Err() != nil {
		return errors.Join(err, ctx.Err())
	}
	d, own := &s.discovery, s.ownAddresses()
	listed = slices.DeleteFunc(slices.Clone(listed), func(e bdii.Element) bool {
		return slices.Contains(own, e.Address) || slices.Index(e.Gateways, snapshot.Gateways[0]) == 0
	})
	// Another replica may have found sites that this one never saw listed.
	sites, version, err := readSites(ctx, d.store)
	if err != nil {
		return err
	}
	if sites[name] = mergeSites(sites[name], byContact(listed), before); slices.Equal(sites[name], d.sites[name]) {
		return nil
	}
	value, err := json.Marshal(sites)
	if err == nil {
		err = d.store.Commit(ctx, &store.Batch{Writes: []store.Write{{Key: sitesKey, If: version, Value: value}}})
	}
	if err == nil {
		err = s.applyLocked(ctx, d.file.With(sites))
	}
	if err != nil {
		return err
	}
	for _, site := range sites[name] {
		if !slices.Contains(d.sites[name], site) {
			s.log.Info("a discovered site has changed", "discover", name, "site", site.Contact(), "queue", site.Queue, "listed", !site.Gone)
		}
	}
	d.sites = sites
	return nil
}

// ownAddresses are those under which an entry that the gateway did not write may still mean it.
func (s *Server) ownAddresses() []string {
	cfg := s.discovery.file
	own := []string{strings.ToLower(s.gatekeeper(cfg))}
	for _, listener := range s.listeners.gram {
		port := strconv.Itoa(int(addressOf(listener.Addr()).Port()))
		own = append(own, listener.Addr().String(), net.JoinHostPort(strings.ToLower(cfg.Hostname), port))
	}
	return own
}
