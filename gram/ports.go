package gram

import (
	"context"
	"hash/crc32"
	"net"
	"slices"
	"strconv"

	"gridgate/certs"
	"gridgate/federation"
	"gridgate/federation/job"
	"gridgate/gram/protocol"
)

// jglobus wants a job contact that proves to be the user, and does not say whom it expects. So each of its
// users has a port, stored with the proxy that answers there for as long as that is valid.
const (
	portKind = "job contact port"
	// portNote holds the port in a job's contact, if that is not the gatekeeper's.
	portNote = "gram.port"
)

func portID(port int) job.ID { return job.ID("gram-port-" + strconv.Itoa(port)) }

// ServeUserPort is ServeConn for one of Options.UserPorts.
func (s *Server) ServeUserPort(ctx context.Context, raw net.Conn, port int) {
	kept, err := s.jobs.ResourceOfAnyone(ctx, portKind, portID(port))
	var proxy *certs.Credential
	if err == nil {
		proxy, err = certs.ParseCredential(kept.Data)
	}
	if err != nil {
		s.log.Debug("a job contact port has no proxy", "port", port, "error", err)
		raw.Close()
		return
	}
	handshaker := s.handshaker(s.options.Auth.Certificate)
	handshaker.Credential = func(string, bool) *certs.Credential { return proxy }
	s.answer(ctx, raw, handshaker)
}

// userPort finds or claims the caller's port, and has it answer with the proxy.
func (c *call) userPort(ctx context.Context, proxy *certs.Credential) (int, error) {
	if port, err := c.refreshPort(ctx, proxy); port != 0 || err != nil {
		return port, err
	}
	pem, err := proxy.PEM()
	if err != nil {
		return 0, err
	}
	// Each user starts at a place of their own, so one who comes back mostly gets the same port.
	ports := c.options.UserPorts
	first := int(crc32.ChecksumIEEE([]byte(c.who.Name)) % uint32(len(ports)))
	for _, port := range slices.Concat(ports[first:], ports[:first]) {
		if _, err := c.jobs.ResourceOfAnyone(ctx, portKind, portID(port)); job.HasCode(err, job.NotFound) {
			if err := c.jobs.Keep(ctx, c.who, federation.Resource{ID: portID(port), Kind: portKind, Expires: proxy.NotAfter(), Data: pem}); err != nil {
				return 0, err
			}
		}
		if _, err := c.jobs.Resource(ctx, c.who, portKind, portID(port)); !job.HasCode(err, job.NotFound) {
			return port, err
		}
	}
	return 0, protocol.Errorf(protocol.NotAccepting, "all %d job contact ports are other users' (listen.gram_user_ports)", len(ports))
}

// refreshPort returns the caller's port, or 0. It keeps the proxy there if that outlasts the one that it has.
func (c *call) refreshPort(ctx context.Context, proxy *certs.Credential) (int, error) {
	ports := c.options.UserPorts
	owned, err := c.jobs.Resources(ctx, c.who, portKind, len(ports))
	i := slices.IndexFunc(ports, func(port int) bool { return slices.Contains(owned, portID(port)) })
	if err != nil || i < 0 {
		return 0, err
	}
	kept, err := c.jobs.Resource(ctx, c.who, portKind, portID(ports[i]))
	if err == nil && proxy.NotAfter().After(kept.Expires) {
		err = c.jobs.EditResource(ctx, c.who, portKind, kept.ID, func(r *federation.Resource) (err error) {
			if proxy.NotAfter().After(r.Expires) {
				r.Expires = proxy.NotAfter()
				r.Data, err = proxy.PEM()
			}
			return err
		})
	}
	if job.HasCode(err, job.NotFound) {
		return 0, nil // it has just expired
	}
	return ports[i], err
}
