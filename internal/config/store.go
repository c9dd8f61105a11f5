package config

import "time"

// Bolt is the embedded store.
const Bolt = "bolt"

// leastLease leaves time for a renewal's round trip and its sync.
const leastLease = 500 * time.Millisecond

// Store says where jobs are kept.
type Store struct {
	Type string `yaml:"type,omitempty"`
	// Lease is how long a replica that has fallen silent keeps its backends.
	Lease Duration `yaml:"lease,omitempty"`
}

// Shared reports whether other replicas may use the store too.
func (s *Store) Shared() bool { return s.Type != Bolt }

func (s *Store) check(f *faults) {
	f.oneOf("store.type", s.Type, Bolt)
	if time.Duration(s.Lease) < leastLease {
		f.add("store.lease", "must be at least %s", leastLease)
	}
}
