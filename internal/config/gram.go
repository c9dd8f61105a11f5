package config

import (
	"net"
	"slices"
	"strconv"
	"strings"

	"gridgate/gram/protocol"
)

// GRAM is the backend type for a Globus gatekeeper, or another gridgate's.
const GRAM = "gram"

// firstGASSPort starts the ports of GRAM backends that name none.
const firstGASSPort = 2120

// GASS gives a GRAM backend's listener, and its address as the site sees it. By default it is on the
// interface of the gateway's first listener, and the first such backend has the port 2120, the next 2121.
// Both are empty for a backend that has only a storage_url.
func (c *Config) GASS(b Backend) (listen, advertise string) {
	if listen = b.GASSListen; listen == "" && b.StorageURL != "" {
		return "", ""
	}
	if listen == "" {
		listen = c.defaultGASS(c.Backends[:max(slices.Index(c.backendNames(), b.Name), 0)], 0)
	}
	if advertise = b.GASSAdvertise; advertise == "" {
		_, port, _ := net.SplitHostPort(listen)
		advertise = net.JoinHostPort(c.Hostname, port)
	}
	return listen, advertise
}

// defaultGASS is past the default ports of some backends, and further ports on.
func (c *Config) defaultGASS(earlier []Backend, further int) string {
	port := firstGASSPort + further
	for _, other := range earlier {
		if other.Type == GRAM && other.GASSListen == "" && other.StorageURL == "" {
			port++
		}
	}
	host, _, _ := net.SplitHostPort(slices.Concat(c.Listen.HTTPS, c.Listen.GRAM, []string{""})[0])
	return net.JoinHostPort(host, strconv.Itoa(port))
}

// gatekeepers has the host:port of each GRAM backend.
func (c *Config) gatekeepers() map[string]bool {
	addresses := map[string]bool{}
	for _, b := range c.Backends {
		if contact, err := protocol.ParseGatekeeper(b.URL); err == nil && b.Type == GRAM {
			addresses[strings.ToLower(contact.Address())] = true
		}
	}
	return addresses
}

func checkGRAM(c *Config, b *Backend, key string, f *faults) {
	if _, err := protocol.ParseGatekeeper(b.URL); err != nil {
		f.add(key+".url", "must be a gatekeeper's contact, such as old.example.org:2119/jobmanager-pbs")
	}
	if b.Credential == "" {
		f.add(key, "set credential to the gateway's own proxy file: a GRAM site refuses the limited proxies that users delegate")
	}
	checkSize(b, key, f)
	for name, address := range map[string]string{"gass_listen": b.GASSListen, "gass_advertise": b.GASSAdvertise} {
		_, port, _ := net.SplitHostPort(address)
		if number, err := strconv.ParseUint(port, 10, 16); address != "" && (err != nil || number == 0) {
			f.add(key+"."+name, "must be host:port with a fixed port, since jobs keep the address through a restart")
		}
	}
	listen, _ := c.GASS(*b)
	for _, other := range c.Backends {
		if taken, _ := c.GASS(other); other.Type == GRAM && (other.Name < b.Name || b.Discovered) && listen != "" && taken == listen {
			f.add(key, "the backend %s also listens on %s: give each a gass_listen of its own", other.Name, listen)
		}
	}
}
