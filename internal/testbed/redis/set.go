package redis

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"testing"
	"time"
)

// Master is the name under which the Sentinels know a Set.
const Master = "gridgate"

// Set is three servers, of which one is the primary, and three Sentinels.
type Set struct {
	Access
	// URL is for store.url, and SentinelAddresses for store.sentinel.addresses.
	URL                string
	SentinelAddresses  []string
	Servers, Sentinels []*Server

	t testing.TB
}

// StartSet runs a set until the test ends, and returns once it is whole.
func StartSet(t testing.TB, options Options) *Set {
	t.Helper()
	s := &Set{Access: newAccess(t, options), t: t}
	s.URL = s.scheme() + ":///0"
	primary := startServer(t, s.Access, options)
	s.Servers = append(s.Servers, primary)
	for range 2 {
		s.Servers = append(s.Servers, startServer(t, s.Access, options, fmt.Sprint("replicaof 127.0.0.1 ", primary.port)))
	}
	// A Sentinel asks for the replicas when it starts, and then only every ten seconds.
	until(t, func() error { return s.replicating(primary) })
	downAfter := cmp.Or(options.DownAfter, time.Second).Milliseconds()
	settings := []string{
		fmt.Sprintf("sentinel monitor %s 127.0.0.1 %d 2", Master, primary.port),
		fmt.Sprintf("sentinel down-after-milliseconds %s %d", Master, downAfter),
		fmt.Sprintf("sentinel failover-timeout %s %d", Master, 2*downAfter),
		fmt.Sprintf("sentinel parallel-syncs %s 2", Master),
	}
	if s.Password != "" {
		settings = append(settings, fmt.Sprintf("sentinel auth-pass %s %q", Master, s.Password))
	}
	for range 3 {
		sentinel := start(t, "redis-sentinel", s.Access, "", settings)
		s.Sentinels, s.SentinelAddresses = append(s.Sentinels, sentinel), append(s.SentinelAddresses, sentinel.Address)
	}
	s.WaitWhole()
	return s
}

// Primary waits until most Sentinels name one server, which answers as a primary.
func (s *Set) Primary() (primary *Server) {
	s.t.Helper()
	until(s.t, func() (err error) {
		primary, err = s.primary(len(s.Sentinels)/2 + 1)
		return err
	})
	return primary
}

func (s *Set) primary(quorum int) (*Server, error) {
	votes := map[string]int{}
	for _, sentinel := range s.Sentinels {
		if named, _ := sentinel.Do("sentinel", "get-master-addr-by-name", Master).StringSlice(); len(named) == 2 {
			votes[net.JoinHostPort(named[0], named[1])]++
		}
	}
	for _, server := range s.Servers {
		if votes[server.Address] >= quorum && server.Info()["role"] == "master" {
			return server, nil
		}
	}
	return nil, fmt.Errorf("the Sentinels agree on no primary that answers: %v", votes)
}

// WaitWhole waits until the set could fail over again, and returns the primary. Every server and Sentinel must be running.
func (s *Set) WaitWhole() (primary *Server) {
	s.t.Helper()
	until(s.t, func() (err error) {
		for _, sentinel := range s.Sentinels {
			// Otherwise an old primary is put right only after eight seconds.
			sentinel.Do("sentinel", "debug", "info-period", 500, "publish-period", 200, "ping-period", 200, "ask-period", 200, "tilt-period", 1000)
		}
		if primary, err = s.primary(len(s.Sentinels)); err != nil {
			return err
		}
		return errors.Join(s.replicating(primary), s.watched())
	})
	return primary
}

func (s *Set) replicating(primary *Server) error {
	info := primary.Info()
	for i := range len(s.Servers) - 1 {
		if state := info[fmt.Sprint("slave", i)]; !strings.Contains(state, "state=online") {
			return fmt.Errorf("replica %d of %s is not in step: %q", i, primary.Address, state)
		}
	}
	for _, server := range s.Servers {
		if server != primary && server.Info()["master_link_status"] != "up" {
			return fmt.Errorf("%s has not loaded the primary's data", server.Address)
		}
	}
	return nil
}

func (s *Set) watched() error {
	for _, sentinel := range s.Sentinels {
		master, _ := sentinel.Do("sentinel", "master", Master).StringSlice()
		if field(master, "flags") != "master" || field(master, "num-other-sentinels") != fmt.Sprint(len(s.Sentinels)-1) {
			return fmt.Errorf("the Sentinel %s sees the primary as %q", sentinel.Address, master)
		}
		replicas, _ := sentinel.Do("sentinel", "replicas", Master).Slice()
		replicas = slices.DeleteFunc(replicas, func(replica any) bool {
			fields, _ := replica.([]any)
			return field(fields, "flags") != "slave" || field(fields, "master-link-status") != "ok"
		})
		if len(replicas) != len(s.Servers)-1 {
			return fmt.Errorf("the Sentinel %s sees %d sound replicas", sentinel.Address, len(replicas))
		}
	}
	return nil
}

// field finds a value in a list of names and values.
func field[T any](pairs []T, name string) string {
	for pair := range slices.Chunk(pairs, 2) {
		if fmt.Sprint(pair[0]) == name {
			return fmt.Sprint(pair[1])
		}
	}
	return ""
}
