package server

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"os"
	"reflect"
	"time"

	"gridgate/federation"
	"gridgate/federation/adapters/fork"
	"gridgate/internal/config"
)

// openers make each type of backend. None touches the network: a site that is down shows in its probe.
var openers = map[string]func(g *generation, b config.Backend) (federation.Backend, error){
	config.Fork:       openFork,
	config.Slurm:      openSlurm,
	config.GridEngine: openGridEngine,
	config.HTCondor:   openHTCondor,
	config.PBS:        openPBS,
	config.SSH:        openSSH,
	config.GRAM:       openGRAM,
	config.BES:        openBES,
	config.WSGRAM:     openWSGRAM,
	config.GridWay:    openGridWay,
	config.Driver:     openDriver,
	config.ARC:        openARC,
}

// openBackends makes the configured backends, and keeps those of old whose settings are the same.
func (g *generation) openBackends(old *generation) (err error) {
	g.inheritGASS(old)
	var opened []federation.Backend
	for _, b := range g.config.Backends {
		settings := g.settingsOf(b, old.unchanged(g, b))
		if settings.Runtimes, err = runtimesOf(b); err == nil && settings.Backend == nil {
			if settings.Backend, err = openers[b.Type](g, b); err == nil {
				opened = append(opened, settings.Backend)
			}
		}
		if err != nil {
			for _, unused := range opened {
				err = errors.Join(err, unused.Close())
			}
			return fmt.Errorf("the backend %s: %w", b.Name, err)
		}
		g.backends = append(g.backends, settings)
	}
	return nil
}

func (g *generation) unchanged(next *generation, b config.Backend) federation.Backend {
	if g == nil || g.trust != next.trust {
		return nil
	}
	for i, known := range g.config.Backends {
		if reflect.DeepEqual(known, b) && sameGASS(g.config, next.config, b) {
			return g.backends[i].Backend
		}
	}
	return nil
}

func (g *generation) settingsOf(b config.Backend, backend federation.Backend) federation.BackendSettings {
	settings := federation.BackendSettings{
		Name: b.Name, Type: b.Type, Backend: backend, Retired: b.Gone, Env: map[string]string{}, Batch: b.Batch,
		MaxRunning: b.MaxRunning, Attributes: attributesOf(&b.Attributes), MaxQueued: b.MaxQueued, MaxQueueTime: time.Duration(b.MaxQueueTime),
	}
	settings.HostBound, settings.Host = b.HostBound(), b.OnHost
	settings.Admission, settings.Guard = admissionOf(&b.Limits), guardOf(b.Guard)
	if b.Type == config.Fork {
		settings.Env["X509_CERT_DIR"] = g.config.TLS.CADir // for grid tools inside a job
	}
	maps.Copy(settings.Env, b.Env)
	for _, a := range b.Applications {
		settings.Applications = append(settings.Applications, federation.Application{
			Name: a.Name, Version: a.Version, Executable: a.Executable, Arguments: a.Arguments, Env: a.Env, Model: federation.Model(a.Model),
		})
	}
	return settings
}

// maxScriptBytes keeps the scripts of one job within the size of one argument.
const maxScriptBytes = 32 << 10

func runtimesOf(b config.Backend) (map[string]string, error) {
	scripts := map[string]string{}
	for name, file := range b.Runtimes {
		text, err := os.ReadFile(file)
		if err == nil && (len(text) > maxScriptBytes || bytes.Contains(text, []byte{0})) {
			err = fmt.Errorf("%s is not a script of at most %d bytes", file, maxScriptBytes)
		}
		if err != nil {
			return nil, fmt.Errorf("the runtime environment %s: %w", name, err)
		}
		scripts[name] = string(text)
	}
	return scripts, nil
}

// slotsOf is zero where the configuration gives none.
func slotsOf(b config.Backend) int {
	if b.Slots == nil {
		return 0
	}
	return *b.Slots
}

func openFork(g *generation, b config.Backend) (federation.Backend, error) {
	return fork.New(fork.Options{
		Slots: slotsOf(b), MPILauncher: b.MPILauncher, SessionDir: g.config.SessionDir,
		Allowance: allowanceOf(&b.JobLimits), Cgroup: cgroupOf(g.config, &b.JobLimits),
	}), nil
}
