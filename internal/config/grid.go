package config

import (
	"net/url"
	"slices"

	"gridgate/internal/info/bdii"
)

// Grid holds the keys of sites that are reached over a grid protocol.
type Grid struct {
	URL string `yaml:"url,omitempty"`
	// Credential is a file with the gateway's own proxy, or with a certificate and its key.
	Credential string `yaml:"credential,omitempty"`
	// InfoURL is the BDII or MDS4 index that tells the site's slots.
	InfoURL string `yaml:"info_url,omitempty"`
	// StorageURL is where a site that cannot reach the gateway keeps jobs' files.
	StorageURL string `yaml:"storage_url,omitempty"`
	// Username and PasswordFile are for a BES site that takes no certificate.
	Username     string `yaml:"username,omitempty"`
	PasswordFile string `yaml:"password_file,omitempty"`
	// TokenFile holds a bearer token for an ARC site.
	TokenFile string `yaml:"token_file,omitempty"`
	// GASSListen is where a GRAM site calls back and fetches files. GASSAdvertise is that address as the site
	// sees it, and defaults to the gateway's hostname with the same port.
	GASSListen    string `yaml:"gass_listen,omitempty"`
	GASSAdvertise string `yaml:"gass_advertise,omitempty"`
	// Edition and FactoryType are a WS-GRAM site's. They default to 4.0 and Fork.
	Edition     string `yaml:"edition,omitempty"`
	FactoryType string `yaml:"factory_type,omitempty"`
	// GWLocation is a GridWay installation, and Requirements what each job asks of its hosts.
	GWLocation   string  `yaml:"gw_location,omitempty"`
	Requirements string  `yaml:"requirements,omitempty"`
	Drivers      Drivers `yaml:"drivers,omitempty"`
}

var gridKeys = slices.Concat(queueKeys, []string{"url", "credential", "storage_url", "slots", "charge_account"})

// BES is the backend type for an OGSA-BES site, such as another gridgate.
const BES = "bes"

var gridKinds = map[string]kind{
	BES:  {keys: append([]string{"username", "password_file"}, gridKeys...), check: checkBES},
	GRAM: {keys: append([]string{"gass_listen", "gass_advertise", "info_url"}, gridKeys...), check: checkGRAM},

	WSGRAM: wsgramKind, GridWay: gridWayKind, Driver: driverKind, ARC: arcKind,
}

func checkBES(_ *Config, b *Backend, key string, f *faults) {
	if address, err := url.Parse(b.URL); err != nil || address.Hostname() == "" || (address.Scheme != "https" && address.Scheme != "http") {
		f.add(key+".url", "must be the site's BES endpoint, such as https://partner.example.org:8443/bes")
	} else if address.Scheme == "https" && b.Credential == "" && b.Username == "" {
		f.add(key, "set credential to the gateway's proxy file, or username and password_file")
	}
	if (b.Username == "") != (b.PasswordFile == "") {
		f.add(key, "username and password_file go together")
	}
}

// checkSize is for a site whose job protocol does not tell its size.
func checkSize(b *Backend, key string, f *faults) {
	switch address, err := url.Parse(b.InfoURL); {
	case b.InfoURL == "" && b.Slots == nil:
		f.add(key, "set slots, or info_url to the site's BDII or MDS4 index: a GRAM site does not tell its size")
	case b.InfoURL == "", err == nil && address.Scheme == "https" && address.Hostname() != "":
	default:
		if _, err := bdii.ParseURL(b.InfoURL); err != nil {
			f.add(key+".info_url", "%v, or an MDS4 index's https://HOST:PORT", err)
		}
	}
}

// files lists the paths on the gateway's host, which Load makes absolute.
func (g *Grid) files() []*string { return []*string{&g.Credential, &g.PasswordFile, &g.TokenFile} }
