package server

import (
	"maps"
	"reflect"

	"gridgate/federation"
	"gridgate/federation/adapters/fork"
	"gridgate/internal/config"
)

// backendsOf makes the configured backends, and keeps those of old whose settings are the same.
func backendsOf(cfg *config.Config, old *generation) []federation.BackendSettings {
	var all []federation.BackendSettings
	for _, b := range cfg.Backends {
		// Grid tools inside a job need the trust directory.
		env := map[string]string{"X509_CERT_DIR": cfg.TLS.CADir}
		maps.Copy(env, b.Env)
		backend := old.unchanged(b)
		if backend == nil {
			backend = newBackend(b)
		}
		all = append(all, federation.BackendSettings{Name: b.Name, Type: b.Type, Backend: backend, MaxQueued: b.MaxQueued, Env: env})
	}
	return all
}

func (g *generation) unchanged(b config.Backend) federation.Backend {
	if g == nil {
		return nil
	}
	for i, known := range g.config.Backends {
		if reflect.DeepEqual(known, b) {
			return g.backends[i].Backend
		}
	}
	return nil
}

func newBackend(b config.Backend) federation.Backend {
	options := fork.Options{MPILauncher: b.MPILauncher}
	if b.Slots != nil {
		options.Slots = *b.Slots
	}
	return fork.New(options)
}
