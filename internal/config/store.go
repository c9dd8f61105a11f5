package config

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/url"
	"reflect"
	"strconv"
	"strings"
	"time"
)

// The types of store.
const (
	Bolt  = "bolt"
	Redis = "redis"
)

// leastLease leaves time for a renewal's round trip and its sync.
const leastLease = 500 * time.Millisecond

// leastTimeout leaves time for a sync.
const leastTimeout = 100 * time.Millisecond

// Store says where jobs are kept. The keys after Lease are for Redis.
type Store struct {
	Type string `yaml:"type,omitempty"`
	// Lease is how long a replica that has fallen silent keeps its backends.
	Lease Duration `yaml:"lease,omitempty"`

	// URL may hold a password, so no message quotes it.
	URL          string   `yaml:"url,omitempty"`
	PasswordFile string   `yaml:"password_file,omitempty"`
	TLS          StoreTLS `yaml:"tls,omitempty"`
	Sentinel     Sentinel `yaml:"sentinel,omitempty"`
	// MinReplicas is how many of Redis's replicas must have a job before it is acknowledged.
	MinReplicas int      `yaml:"min_replicas,omitempty"`
	Prefix      string   `yaml:"prefix,omitempty"`
	Timeout     Duration `yaml:"timeout,omitempty"`
}

// StoreTLS names the CA of Redis's certificate, if the system does not know it, and the gateway's own, if Redis asks for one.
type StoreTLS struct {
	CA   string `yaml:"ca,omitempty"`
	Cert string `yaml:"cert,omitempty"`
	Key  string `yaml:"key,omitempty"`
}

// Sentinel names those that know which Redis is the primary.
type Sentinel struct {
	Master       string   `yaml:"master,omitempty"`
	Addresses    []string `yaml:"addresses,omitempty"`
	PasswordFile string   `yaml:"password_file,omitempty"`
}

// RedisURL is what store.url says.
type RedisURL struct {
	TLS bool
	// Address is host:port, or empty.
	Address            string
	Username, Password string
	Database           int
}

// Shared reports whether other replicas may use the store too.
func (s *Store) Shared() bool { return s.Type != Bolt }

// ParseURL reads URL. Its errors quote no part of it.
func (s *Store) ParseURL() (RedisURL, error) {
	u, err := url.Parse(s.URL)
	if err != nil || (u.Scheme != "redis" && u.Scheme != "rediss") || u.Opaque != "" || u.RawQuery != "" || u.Fragment != "" {
		return RedisURL{}, errors.New("must be redis://[USER@]HOST[:PORT][/DATABASE], or rediss:// for TLS")
	}
	database, err := strconv.ParseUint(cmp.Or(strings.TrimPrefix(u.Path, "/"), "0"), 10, 31)
	if err != nil {
		return RedisURL{}, errors.New("its path must be the number of a database, such as /0")
	}
	parsed := RedisURL{TLS: u.Scheme == "rediss", Username: u.User.Username(), Database: int(database)}
	parsed.Password, _ = u.User.Password()
	if u.Host != "" {
		if parsed.Address = net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), "6379")); !isHostPort(parsed.Address) {
			return RedisURL{}, errors.New("its port must be at most 65535")
		}
	}
	return parsed, nil
}

func (s *Store) files() []*string {
	return []*string{&s.PasswordFile, &s.TLS.CA, &s.TLS.Cert, &s.TLS.Key, &s.Sentinel.PasswordFile}
}

func (s *Store) check(f *faults) {
	f.oneOf("store.type", s.Type, Bolt, Redis)
	if time.Duration(s.Lease) < leastLease {
		f.add("store.lease", "must be at least %s", leastLease)
	}
	if s.Type == Redis {
		s.checkRedis(f)
	} else if !reflect.DeepEqual(*s, Store{Type: s.Type, Lease: s.Lease}) {
		f.add("store.type", "must be redis, since the keys beside it are for Redis")
	}
}

func (s *Store) checkRedis(f *faults) {
	f.atLeast("store.min_replicas", int64(s.MinReplicas), 0)
	if s.Timeout != 0 && time.Duration(s.Timeout) < leastTimeout {
		f.add("store.timeout", "must be at least %s", leastTimeout)
	}
	if (s.TLS.Cert == "") != (s.TLS.Key == "") {
		f.add("store.tls", "set both cert and key, or neither")
	}
	watched := !reflect.ValueOf(s.Sentinel).IsZero()
	if watched {
		s.Sentinel.check(f)
	}
	switch u, err := s.ParseURL(); {
	case err != nil:
		f.check("store.url", err)
	case watched && u.Address != "":
		f.add("store.url", "must name no host, as in redis:///0, since the Sentinels name it")
	case !watched && u.Address == "":
		f.add("store.url", "must name a host, as in redis://db.example.org:6379/0")
	case u.Password != "" && s.PasswordFile != "":
		f.add("store.password_file", "store.url holds a password too: keep one")
	case !u.TLS && s.TLS != StoreTLS{}:
		f.add("store.tls", "is used only when store.url starts with rediss://")
	}
}

func (s *Sentinel) check(f *faults) {
	if s.Master == "" {
		f.add("store.sentinel.master", "must be set to the name in the Sentinels' `sentinel monitor` line")
	}
	if len(s.Addresses) == 0 {
		f.add("store.sentinel.addresses", "must list the Sentinels")
	}
	for i, address := range s.Addresses {
		if !isHostPort(address) {
			f.add(fmt.Sprintf("store.sentinel.addresses[%d]", i), "must be a host with a port, such as db1.example.org:26379")
		}
	}
}
