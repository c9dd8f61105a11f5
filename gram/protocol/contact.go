package protocol

import (
	"cmp"
	"net"
	"regexp"
	"strconv"
	"strings"
)

const (
	defaultPort = "2119"
	// DefaultService is the gatekeeper service of a contact that names none.
	DefaultService = "jobmanager"
	// hostIdentity starts an identity that is a host's name rather than a DN.
	hostIdentity = "host@"
)

// Contact is where a request goes, and who must answer there.
type Contact struct {
	Host, Port string
	// Path is the target of requests: /SERVICE at a gatekeeper.
	Path string
	// ServerHost or ServerDN is who the server must be. With neither, it must be the caller itself.
	ServerHost, ServerDN string
}

// Address is the host and port to dial.
func (c Contact) Address() string { return net.JoinHostPort(c.Host, c.Port) }

const hostPattern = `(?:\[([0-9A-Fa-f:.]+)\]|([^\s\x00:/@\[\]]+))`

var (
	gatekeeperPattern = regexp.MustCompile(`^` + hostPattern + `(?::(\d*))?(?:/([^\s\x00:/]*))?(?::([^\r\n\x00]+))?$`)
	urlPattern        = regexp.MustCompile(`^https://` + hostPattern + `(?::(\d+))?(?:(/[^\s\x00:]*)(?::([^\r\n\x00]+))?)?$`)
)

// ParseGatekeeper reads host[:port][/service][:DN].
func ParseGatekeeper(text string) (Contact, error) {
	parts := gatekeeperPattern.FindStringSubmatch(text)
	if parts == nil || !validPort(parts[3]) {
		return Contact{}, Errorf(BadGatekeeperContact, "%.200q is not of the form host[:port][/service][:DN]", text)
	}
	c := Contact{Host: parts[1] + parts[2], Port: cmp.Or(parts[3], defaultPort), Path: "/" + cmp.Or(parts[4], DefaultService)}
	c.expect(cmp.Or(parts[5], hostIdentity+c.Host))
	return c, nil
}

// ParseURL reads a job contact or a callback. What follows a colon in the path says who the server is.
func ParseURL(text string) (Contact, error) {
	parts := urlPattern.FindStringSubmatch(text)
	if parts == nil || !validPort(parts[3]) {
		return Contact{}, Errorf(BadJobContact, "%.200q is not of the form https://host:port/path", text)
	}
	c := Contact{Host: parts[1] + parts[2], Port: cmp.Or(parts[3], "443"), Path: cmp.Or(parts[4], "/")}
	c.expect(parts[5])
	return c, nil
}

// JobContact is the contact of a job whose server presents a host certificate. The identity at its end
// lets one port answer for every user, with no user's key.
func JobContact(address, id, hostname string) string {
	return "https://" + address + "/" + id + "/:" + hostIdentity + hostname
}

func (c *Contact) expect(identity string) {
	if host, ok := strings.CutPrefix(identity, hostIdentity); ok {
		c.ServerHost = host
	} else {
		c.ServerDN = identity
	}
}

func validPort(port string) bool {
	_, err := strconv.ParseUint(port, 10, 16)
	return port == "" || err == nil
}
