// Package outbound decides which addresses the gateway may reach on a user's word. It judges the address that
// is about to be dialled, after any name is resolved, so neither DNS nor a redirect gets around it.
package outbound

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"syscall"
	"time"
)

// ErrRefused is in the error of every address that the policy rules out.
var ErrRefused = errors.New("refused by the site's outbound policy")

const dialTimeout = 30 * time.Second

// Policy is the site's outbound rules. Deny beats allow, and allow beats the defaults.
type Policy struct{ allow, deny []netip.Prefix }

// NewPolicy makes a Policy. With no prefixes, it passes public addresses only.
func NewPolicy(allow, deny []netip.Prefix) *Policy {
	return &Policy{allow: unmapAll(allow), deny: unmapAll(deny)}
}

// unmapAll writes ::ffff:10.0.0.0/104 as 10.0.0.0/8, the form in which addresses are judged.
func unmapAll(prefixes []netip.Prefix) []netip.Prefix {
	const mappedBits = 96
	out := slices.Clone(prefixes)
	for i, p := range out {
		if p.Addr().Is4In6() && p.Bits() >= mappedBits {
			out[i] = netip.PrefixFrom(p.Addr().Unmap(), p.Bits()-mappedBits)
		}
	}
	return out
}

// Dial connects to an address that a user supplied.
func (p *Policy) Dial(ctx context.Context, network, addr string) (net.Conn, error) {
	return dial(ctx, network, addr, p.Check)
}

// DialOwner is Dial for a peer that must prove to be the job's owner before it is sent anything, as a
// callback listener or a GASS server must. It may also be at a loopback or private address.
func (p *Policy) DialOwner(ctx context.Context, network, addr string) (net.Conn, error) {
	return dial(ctx, network, addr, p.CheckOwner)
}

// Check says why Dial would refuse an address.
func (p *Policy) Check(addr netip.Addr) error { return p.judge(addr, false) }

// CheckOwner says why DialOwner would refuse an address.
func (p *Policy) CheckOwner(addr netip.Addr) error { return p.judge(addr, true) }

func (p *Policy) judge(addr netip.Addr, owner bool) error {
	addr = addr.WithZone("").Unmap() // no prefix contains an address with a zone
	target := embeddedIPv4(addr)
	listed := func(prefix netip.Prefix) bool { return prefix.Contains(addr) || prefix.Contains(target) }
	if slices.ContainsFunc(p.deny, listed) {
		return fmt.Errorf("the address %s is %w (outbound.deny)", addr, ErrRefused)
	}
	// Allowing all of IPv6 must not open the IPv4 addresses that a translator would lead to.
	allowed := slices.ContainsFunc(p.allow, func(prefix netip.Prefix) bool { return prefix.Contains(target) })
	switch kind := classify(target); {
	case kind == unusable:
		return fmt.Errorf("the address %s names no single host, and is %w", addr, ErrRefused)
	case kind == public, allowed, owner && (kind == loopback || kind == private):
		return nil
	default:
		return fmt.Errorf("the %s address %s is %w (outbound.allow does not list it)", kind, addr, ErrRefused)
	}
}

func dial(ctx context.Context, network, addr string, check func(netip.Addr) error) (net.Conn, error) {
	dialer := net.Dialer{
		Timeout: dialTimeout,
		Control: func(_, resolved string, _ syscall.RawConn) error {
			target, err := netip.ParseAddrPort(resolved)
			if err != nil {
				return fmt.Errorf("%q is not an IP address, and is %w", resolved, ErrRefused)
			}
			return check(target.Addr())
		},
	}
	conn, err := dialer.DialContext(ctx, network, addr)
	if op, ok := errors.AsType[*net.OpError](err); ok && errors.Is(err, ErrRefused) {
		return nil, op.Err
	}
	return conn, err
}
