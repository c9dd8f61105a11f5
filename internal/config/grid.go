package config

import "slices"

// Grid holds the keys of sites that are reached over a grid protocol.
type Grid struct {
	URL string `yaml:"url,omitempty"`
	// Credential is a file with the gateway's own proxy, or with a certificate and its key.
	Credential string `yaml:"credential,omitempty"`
	// StorageURL is where a site that cannot reach the gateway keeps jobs' files.
	StorageURL string `yaml:"storage_url,omitempty"`
}

var gridKeys = slices.Concat(queueKeys, []string{"url", "credential", "storage_url", "slots", "charge_account"})

var gridKinds = map[string]kind{}

// files lists the paths on the gateway's host, which Load makes absolute.
func (g *Grid) files() []*string { return []*string{&g.Credential} }
