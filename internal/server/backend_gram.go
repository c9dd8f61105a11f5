package server

import (
	"fmt"
	"time"

	"gridgate/certs"
	"gridgate/federation"
	"gridgate/federation/adapters/gram"
	"gridgate/internal/config"
)

func openGRAM(g *generation, b config.Backend) (federation.Backend, error) {
	credential, err := certs.OpenCredential(b.Credential, b.Credential)
	if err != nil {
		return nil, fmt.Errorf("credential: %w", err)
	}
	listen, advertise := g.config.GASS(b)
	maxBytes := int64(g.config.Limits.StagedBytes)
	options := gram.Options{
		Contact: b.URL, InfoURL: b.InfoURL, Queue: b.Queue, Slots: slotsOf(b), Credential: credential, Trust: g.trust, Poll: time.Duration(b.Poll),
		Listen: listen, Advertise: advertise, StorageURL: b.StorageURL, Store: g.stager.Store(maxBytes), MaxBytes: maxBytes,
	}
	if !b.Discovered {
		return gram.New(options)
	}
	options.Beside = g.sharedGASS[gassOf(g.config, b)]
	backend, err := gram.New(options)
	if err == nil {
		g.sharedGASS[gassOf(g.config, b)] = backend
	}
	return backend, err
}

// gass is what discovered backends have in common when they share a listener.
type gass struct{ listen, advertise, credential string }

func gassOf(cfg *config.Config, b config.Backend) gass {
	listen, advertise := cfg.GASS(b)
	return gass{listen, advertise, b.Credential}
}

// inheritGASS lets sites that are new join the listeners of those that old has, which may be nil.
func (g *generation) inheritGASS(old *generation) {
	if g.sharedGASS = map[gass]*gram.Backend{}; old == nil || old.trust != g.trust {
		return
	}
	for i, b := range old.config.Backends {
		if backend, ok := old.backends[i].Backend.(*gram.Backend); ok && b.Discovered {
			g.sharedGASS[gassOf(old.config, b)] = backend
		}
	}
}

// sameGASS is false where a reload has moved a backend's default port, which another may now need.
func sameGASS(old, next *config.Config, b config.Backend) bool {
	oldListen, oldAdvertise := old.GASS(b)
	listen, advertise := next.GASS(b)
	return b.Type != config.GRAM || (oldListen == listen && oldAdvertise == advertise)
}
