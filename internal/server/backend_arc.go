package server

import (
	"fmt"
	"time"

	"gridgate/certs"
	"gridgate/federation"
	"gridgate/federation/adapters/arc"
	"gridgate/internal/config"
)

func openARC(g *generation, b config.Backend) (_ federation.Backend, err error) {
	options := arc.Options{
		URL: b.URL, Queue: b.Queue, Slots: slotsOf(b), TokenFile: b.TokenFile, Trust: g.trust,
		MaxBytes: int64(g.config.Limits.StagedBytes), Poll: time.Duration(b.Poll),
	}
	if b.Credential != "" {
		if options.Credential, err = certs.OpenCredential(b.Credential, b.Credential); err != nil {
			return nil, fmt.Errorf("credential: %w", err)
		}
	}
	return arc.New(options)
}
