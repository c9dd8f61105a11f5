package server

import (
	"fmt"
	"os"
	"time"

	"gridgate/certs"
	"gridgate/federation"
	"gridgate/federation/adapters/driver"
	"gridgate/federation/adapters/gridway"
	"gridgate/federation/adapters/wsgram"
	"gridgate/gram/jdd"
	"gridgate/internal/config"
)

func openWSGRAM(g *generation, b config.Backend) (federation.Backend, error) {
	credential, err := certs.OpenCredential(b.Credential, b.Credential)
	if err != nil {
		return nil, fmt.Errorf("credential: %w", err)
	}
	maxBytes := int64(g.config.Limits.StagedBytes)
	options := wsgram.Options{
		URL: b.URL, InfoURL: b.InfoURL, FactoryType: b.FactoryType, Queue: b.Queue, Slots: slotsOf(b), Credential: credential, Trust: g.trust,
		StorageURL: b.StorageURL, Store: g.stager.Store(maxBytes), MaxBytes: maxBytes, Poll: time.Duration(b.Poll),
	}
	if b.Edition == "4.2" {
		options.Edition = jdd.GT42
	}
	return wsgram.New(options)
}

func openGridWay(g *generation, b config.Backend) (federation.Backend, error) {
	return gridway.New(gridway.Options{
		Location: b.GWLocation, Env: withToolsEnv(b), Requirements: b.Requirements, MaxBytes: int64(g.config.Limits.StagedBytes),
		Poll: time.Duration(b.Poll), Timeout: time.Duration(b.CommandTimeout),
	}), nil
}

func openDriver(g *generation, b config.Backend) (federation.Backend, error) {
	env := withToolsEnv(b, "PATH="+os.Getenv("PATH"), "HOME="+os.Getenv("HOME"), "X509_CERT_DIR="+g.config.TLS.CADir)
	return driver.New(driver.Options{
		Execution: b.Drivers.Execution, Transfer: b.Drivers.Transfer, Information: b.Drivers.Information, Env: env,
		Contact: b.URL, Queue: b.Queue, StorageURL: b.StorageURL, Slots: slotsOf(b),
		Spool: spoolOf(g.config), MaxBytes: int64(g.config.Limits.StagedBytes),
		Poll: time.Duration(b.Poll), Timeout: time.Duration(b.CommandTimeout), Log: g.log.With("backend", b.Name),
	})
}

func withToolsEnv(b config.Backend, env ...string) []string {
	for name, value := range b.ToolsEnv {
		env = append(env, name+"="+value)
	}
	return env
}
