package rig

import (
	"context"
	"fmt"
	"net/netip"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"gridgate/federation"
	"gridgate/internal/config"
	"gridgate/internal/testbed/haproxy"
	"gridgate/internal/testbed/redis"
)

// Lease is a cluster's store.lease, unless an edit changes it.
const Lease = 2 * time.Second

// Cluster is replicas r0, r1 and so on, behind haproxy. Its Gateway has no process of its own: its URL and Gatekeeper are
// the balancer's, its log is that of all replicas, and its questions as an admin go to one that is running.
type Cluster struct {
	*Gateway
	Replicas []*Gateway

	balancer *haproxy.Balancer
}

// OnRedis is an edit that keeps the jobs in a lone Redis.
func OnRedis(server *redis.Server) func(*config.Config) {
	return func(c *config.Config) { c.Store.Type, c.Store.URL = config.Redis, server.URL }
}

// OnSentinels is an edit that keeps the jobs in a set, and has each on one of its replicas before it is acknowledged.
func OnSentinels(set *redis.Set) func(*config.Config) {
	return func(c *config.Config) {
		c.Store.Type, c.Store.URL, c.Store.MinReplicas = config.Redis, set.URL, 1
		c.Store.Sentinel = config.Sentinel{Master: redis.Master, Addresses: set.SentinelAddresses}
	}
}

// StartCluster is Start for replicas. One edit must give them a store, as OnRedis does. At first r0 holds every lease.
func StartCluster(t testing.TB, replicas int, edits ...func(*config.Config)) *Cluster {
	t.Helper()
	c := NewCluster(t, replicas)
	c.Start(edits...)
	return c
}

// NewCluster starts only the balancer.
func NewCluster(t testing.TB, replicas int) *Cluster {
	t.Helper()
	c := &Cluster{Gateway: New(t)}
	https, gram := haproxy.Frontend{Port: portOf(c.Config.Listen.HTTPS)}, haproxy.Frontend{Port: portOf(c.Config.Listen.GRAM)}
	for i := range replicas {
		r := c.newSibling(func(own *config.Config) {
			own.Replica, own.Store.Lease = fmt.Sprint("r", i), config.Duration(Lease)
			own.SessionDir, own.SecretFile = filepath.Join(c.Dir, "sessions"), filepath.Join(c.Dir, "secret")
			own.Staging.LocalRoots = c.Config.Staging.LocalRoots
			own.Advertise = config.Advertise{HTTPS: strings.TrimPrefix(c.URL, "https://"), GRAM: c.Gatekeeper}
			own.Listen.Proxies = []config.Network{{Prefix: netip.MustParsePrefix("127.0.0.1/32")}}
		})
		r.log.copy = c.log
		listen := &r.Config.Listen
		https.Servers = append(https.Servers, haproxy.Server{Address: listen.HTTPS[0], Ops: listen.Ops[0]})
		gram.Servers = append(gram.Servers, haproxy.Server{Address: listen.GRAM[0], Ops: listen.Ops[0]})
		c.Replicas = append(c.Replicas, r)
	}
	c.replicas, c.balancer = c.Replicas, haproxy.Start(t, https, gram)
	return c
}

func portOf(addresses []string) int { return int(netip.MustParseAddrPort(addresses[0]).Port()) }

// Start starts the replicas in turn, each with the edits.
func (c *Cluster) Start(edits ...func(*config.Config)) {
	c.t.Helper()
	c.t.Cleanup(c.stopAll) // now, so that it comes before the end of a store that was started after NewCluster
	for _, r := range c.Replicas {
		r.Restart(edits...)
	}
	c.AwaitBalanced()
}

// AwaitBalanced waits until haproxy uses exactly as many replicas as are running.
func (c *Cluster) AwaitBalanced() {
	c.t.Helper()
	const frontends = 2
	c.balancer.AwaitUp(frontends * len(slices.DeleteFunc(slices.Clone(c.Replicas), func(r *Gateway) bool { return !r.Running() })))
}

// Leader waits until a running replica leads.
func (c *Cluster) Leader() *Gateway {
	c.t.Helper()
	return c.holder("a leader", func(r federation.ReplicaStatus) bool { return r.Leads })
}

// Driver waits until a running replica drives a backend.
func (c *Cluster) Driver(backend string) *Gateway {
	c.t.Helper()
	return c.holder("a driver of "+backend, func(r federation.ReplicaStatus) bool { return slices.Contains(r.Drives, backend) })
}

func (c *Cluster) holder(what string, holds func(federation.ReplicaStatus) bool) (found *Gateway) {
	c.t.Helper()
	c.Until(what, func() bool {
		all, _ := c.admin().Replicas(context.Background()) // the store may be failing over
		for _, status := range slices.DeleteFunc(all, func(r federation.ReplicaStatus) bool { return !holds(r) }) {
			for _, r := range c.Replicas {
				// The process before this one may have had the same name.
				if r.Config.Replica == status.Name && r.Running() && status.Started.After(r.process.started) {
					found = r
				}
			}
		}
		return found != nil
	})
	return found
}

func (c *Cluster) stopAll() {
	defer func() {
		for _, r := range c.Replicas {
			r.Stop()
		}
	}()
	for _, r := range c.Replicas {
		r.Resume()
	}
	if slices.ContainsFunc(c.Replicas, (*Gateway).Running) {
		c.endJobs()
	}
}
