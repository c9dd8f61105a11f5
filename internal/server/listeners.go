package server

import (
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"

	"gridgate/internal/admin"
	"gridgate/internal/config"
)

type listeners struct{ https, gram, gramUsers, ldap, ops, admin []net.Listener }

func (l *listeners) open(cfg *config.Config) error {
	for _, kind := range []struct {
		key       string
		addresses []string
		into      *[]net.Listener
	}{{"https", cfg.Listen.HTTPS, &l.https}, {"gram", cfg.Listen.GRAM, &l.gram}, {"ldap", cfg.Listen.LDAP, &l.ldap}, {"ops", cfg.Listen.Ops, &l.ops}} {
		for _, address := range kind.addresses {
			listener, err := net.Listen("tcp", address)
			if err != nil {
				return fmt.Errorf("listen.%s: %w", kind.key, err)
			}
			*kind.into = append(*kind.into, listener)
		}
	}
	if err := l.openUserPorts(cfg.Listen); err != nil {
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
