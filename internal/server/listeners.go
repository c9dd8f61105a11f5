package server

import (
	"errors"
	"net"
	"net/netip"
	"slices"
	"strconv"

	"gridgate/internal/admin"
	"gridgate/internal/config"
)

type listeners struct{ https, gram, gramUsers, ldap, ops, admin []net.Listener }

// openPorts has an error for each key whose address cannot be had.
func (l *listeners) openPorts(addresses config.Listen) (errs []error) {
	for _, kind := range []struct {
		key       string
		addresses []string
		into      *[]net.Listener
	}{
		{"https", addresses.HTTPS, &l.https}, {"gram", addresses.GRAM, &l.gram}, {"ldap", addresses.LDAP, &l.ldap}, {"ops", addresses.Ops, &l.ops},
		{"gram_user_ports", userAddresses(addresses), &l.gramUsers},
	} {
		for _, address := range kind.addresses {
			listener, err := listen("listen."+kind.key, address)
			if err != nil {
				errs = append(errs, err)
				break
			}
			*kind.into = append(*kind.into, listener)
		}
	}
	return errs
}

func (l *listeners) open(cfg *config.Config) error {
	if err := errors.Join(l.openPorts(cfg.Listen)...); err != nil {
		return err
	}
	socket, err := admin.Listen(cfg.AdminSocket())
	if err == nil {
		l.admin = []net.Listener{socket}
	}
	return err
}

func (l *listeners) close() {
	for _, listener := range slices.Concat(l.https, l.gram, l.gramUsers, l.ldap, l.ops, l.admin) {
		listener.Close()
	}
}

func publicAddress(advertised, hostname string, listeners []net.Listener) string {
	if len(listeners) == 0 {
		return ""
	}
	if advertised != "" {
		return advertised
	}
	return net.JoinHostPort(hostname, strconv.Itoa(int(addressOf(listeners[0].Addr()).Port())))
}

func addressOf(addr net.Addr) netip.AddrPort {
	tcp, _ := addr.(*net.TCPAddr) // nil gives the zero address
	return tcp.AddrPort()
}
