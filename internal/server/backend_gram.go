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
	return gram.New(gram.Options{
		Contact: b.URL, InfoURL: b.InfoURL, Queue: b.Queue, Slots: slotsOf(b), Credential: credential, Trust: g.trust, Poll: time.Duration(b.Poll),
		Listen: listen, Advertise: advertise, StorageURL: b.StorageURL, Store: g.stager.Store(maxBytes), MaxBytes: maxBytes,
	})
}

// sameGASS is false where a reload has moved a backend's default port, which another may now need.
func sameGASS(old, next *config.Config, b config.Backend) bool {
	oldListen, oldAdvertise := old.GASS(b)
	listen, advertise := next.GASS(b)
	return b.Type != config.GRAM || (oldListen == listen && oldAdvertise == advertise)
}
