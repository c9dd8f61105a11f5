package config

import (
	"fmt"
	"net"
	"strconv"
	"strings"
)

// check finds what is wrong in the file itself. It opens no other.
func (c *Config) check(f *faults) {
	switch {
	case c.Version > Version:
		f.add("version", "this gridgate reads version %d, and the file is for a later one", Version)
	case c.Version != Version:
		f.add("version", "must be set to %d", Version)
	}
	if net.ParseIP(c.Hostname) == nil && (c.Hostname == "" || strings.ContainsAny(c.Hostname, ":/@ \t")) {
		f.add("hostname", "%q is not a host's name alone, such as gate.example.org", c.Hostname)
	}
	for key, value := range map[string]string{"data_dir": c.DataDir, "tls.cert": c.TLS.Cert, "tls.key": c.TLS.Key, "tls.ca_dir": c.TLS.CADir} {
		if value == "" {
			f.add(key, "must be set")
		}
	}
	c.Store.check(f)
	if c.Replica != "" && !backendName.MatchString(c.Replica) {
		f.add("replica", "%q must start with a letter or digit, and hold at most 63 of those, dots, hyphens and underscores", c.Replica)
	}
	f.oneOf("log.level", c.Log.Level, choices["log.level"]...)
	f.oneOf("log.format", c.Log.Format, choices["log.format"]...)
	f.atLeast("staging.transfers", int64(c.Staging.Transfers), 1)
	f.atLeast("staging.retries", int64(c.Staging.Retries), 0)
	f.atLeast("retry.moves", int64(c.Retry.Moves), 0)
	f.atLeast("retry.set_aside_after", int64(c.Retry.SetAsideAfter), 0)
	c.checkAddresses(f)
	c.Listen.checkUserPorts(f)
	c.checkIdentity(f)
	c.Broker.check(f)
	c.checkBackends(f)
	c.checkDiscover(f)
	c.Reservations.check(f)
	c.checkLinks(f)
	c.Limits.check(f)
	c.Accounting.check(f)
}

func (c *Config) checkAddresses(f *faults) {
	if len(c.Listen.HTTPS)+len(c.Listen.GRAM) == 0 {
		f.add("listen", "set https or gram to an address, such as 0.0.0.0:8443")
	}
	for name, addresses := range map[string][]string{"https": c.Listen.HTTPS, "gram": c.Listen.GRAM, "ldap": c.Listen.LDAP, "ops": c.Listen.Ops} {
		for i, address := range addresses {
			if !isHostPort(address) {
				f.add(fmt.Sprintf("listen.%s[%d]", name, i), "%q is not an address with a port, such as 0.0.0.0:8443", address)
			}
		}
	}
	for name, address := range map[string]string{"https": c.Advertise.HTTPS, "gram": c.Advertise.GRAM, "ldap": c.Advertise.LDAP} {
		if address != "" && (!isHostPort(address) || strings.HasPrefix(address, ":")) {
			f.add("advertise."+name, "%q is not a host with a port, such as gate.example.org:443", address)
		}
	}
}

func isHostPort(address string) bool {
	host, port, splitErr := net.SplitHostPort(address)
	_, portErr := strconv.ParseUint(port, 10, 16)
	return splitErr == nil && portErr == nil && !strings.ContainsAny(host, "/ ")
}

func (l *Limits) check(f *faults) {
	for key, value := range map[string]int64{
		"body_bytes": int64(l.BodyBytes), "nesting": int64(l.Nesting), "description_bytes": int64(l.DescriptionBytes),
		"jobs_per_request": int64(l.JobsPerRequest), "ids_per_query": int64(l.IDsPerQuery),
		"jobs_per_identity": l.JobsPerIdentity, "jobs": l.Jobs,
		"handshake": int64(l.Handshake), "connections": int64(l.Connections), "connections_per_address": int64(l.ConnectionsPerAddress),
		"requests_per_second": int64(l.RequestsPerSecond), "request_burst": int64(l.RequestBurst), "concurrent_body_bytes": int64(l.ConcurrentBodyBytes),
		"staged_bytes": int64(l.StagedBytes), "upload_wait": int64(l.UploadWait), "keep_finished": int64(l.KeepFinished),
	} {
		if value <= 0 {
			f.add("limits."+key, "must be above zero")
		}
	}
}
