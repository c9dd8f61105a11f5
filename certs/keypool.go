package certs

import (
	"context"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"sync"
	"time"
)

const (
	// keyBits is the only size that every Globus tool takes in a proxy.
	keyBits = 2048
	// keyLease is how long one key serves the delegations of one client credential.
	keyLease = 5 * time.Minute
	// keyGrace is how long after that a proxy for the key is still taken.
	keyGrace = 2 * time.Minute
)

// KeyPool supplies the keys of delegated proxies. Making one takes a tenth of a second, so they are made ahead.
type KeyPool struct {
	generate func() (*rsa.PrivateKey, error)
	ready    chan *rsa.PrivateKey
	decoy    func() (*rsa.PrivateKey, error)

	mu              sync.Mutex
	leases, retired map[[sha256.Size]byte]func() (*rsa.PrivateKey, error)
}

// NewKeyPool makes a pool that keeps size keys ready once Run is called. Until then, keys are made on demand.
func NewKeyPool(size int) *KeyPool {
	p := &KeyPool{
		generate: func() (*rsa.PrivateKey, error) { return rsa.GenerateKey(rand.Reader, keyBits) },
		ready:    make(chan *rsa.PrivateKey, max(size-1, 0)), // Run holds one more
		retired:  map[[sha256.Size]byte]func() (*rsa.PrivateKey, error){},
		leases:   map[[sha256.Size]byte]func() (*rsa.PrivateKey, error){},
	}
	p.decoy = sync.OnceValues(p.take)
	return p
}

// Run keeps the pool full until ctx ends.
func (p *KeyPool) Run(ctx context.Context) {
	for ctx.Err() == nil {
		key, err := p.generate()
		if err != nil {
			return // take meets the same error, and has a caller to tell
		}
		select {
		case p.ready <- key:
		case <-ctx.Done():
		}
	}
}

// Key returns the key for a delegation from a client that has proved that it holds leaf. A job can read its
// proxy's key, so a key serves no other certificate, and this one for only a few minutes.
func (p *KeyPool) Key(leaf *x509.Certificate) (*rsa.PrivateKey, error) { return p.KeyFor("", leaf) }

// KeyFor is Key for a caller who says that it holds leaf. Each caller gets a key of its own, so nobody can
// come by a key through showing a proxy that another has signed.
func (p *KeyPool) KeyFor(caller string, leaf *x509.Certificate) (*rsa.PrivateKey, error) {
	id := leaseID(caller, leaf)
	p.mu.Lock()
	lease, ok := p.leases[id]
	if !ok {
		lease = sync.OnceValues(p.take)
		p.leases[id] = lease
		time.AfterFunc(keyLease, func() { p.retire(id) })
	}
	p.mu.Unlock()
	return lease()
}

func leaseID(caller string, leaf *x509.Certificate) [sha256.Size]byte {
	return sha256.Sum256(append([]byte(caller+"\x00"), leaf.Raw...))
}

// retire keeps a key a little longer for a delegation that is under way.
func (p *KeyPool) retire(id [sha256.Size]byte) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.retired[id] = p.leases[id]
	delete(p.leases, id)
	time.AfterFunc(keyGrace, func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		delete(p.retired, id)
	})
}

// Claim joins a delegated chain to the key that KeyFor gave the caller for leaf. It is nil if the chain is for
// another key, or came too late.
func (p *KeyPool) Claim(caller string, leaf *x509.Certificate, chain []*x509.Certificate) *Credential {
	id := leaseID(caller, leaf)
	p.mu.Lock()
	leases := []func() (*rsa.PrivateKey, error){p.leases[id], p.retired[id]}
	p.mu.Unlock()
	for _, lease := range leases {
		if lease == nil {
			continue
		}
		if key, err := lease(); err == nil && key.PublicKey.Equal(chain[0].PublicKey) {
			return &Credential{Chain: chain, Key: key}
		}
	}
	return nil
}

// Fresh returns a key that serves nobody else, for a caller who shows no certificate.
func (p *KeyPool) Fresh() (*rsa.PrivateKey, error) { return p.take() }

// Decoy returns the one key that is offered to every client that will be refused, so that strangers cannot
// drain the pool. A proxy issued for it must be thrown away.
func (p *KeyPool) Decoy() (*rsa.PrivateKey, error) { return p.decoy() }

func (p *KeyPool) take() (*rsa.PrivateKey, error) {
	select {
	case key := <-p.ready:
		return key, nil
	default:
		return p.generate()
	}
}
