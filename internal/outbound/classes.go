package outbound

import "net/netip"

// class is a kind of address, named as error messages name it.
type class string

const (
	public    class = "public"
	loopback  class = "loopback"
	private   class = "private"
	linkLocal class = "link-local"
	reserved  class = "reserved"
	// unusable cannot be allowed. The unspecified address, for one, would reach the gateway's own host.
	unusable class = "unusable"
)

// ranges holds what netip does not classify. The first match counts.
var ranges = []struct {
	prefix netip.Prefix
	class  class
}{
	// Some clouds serve instance metadata outside the link-local range.
	{netip.MustParsePrefix("100.100.100.200/32"), reserved},
	{netip.MustParsePrefix("168.63.129.16/32"), reserved},
	{netip.MustParsePrefix("fd00:ec2::/32"), reserved},

	{netip.MustParsePrefix("100.64.0.0/10"), private}, // carrier-grade NAT
	{netip.MustParsePrefix("198.18.0.0/15"), private}, // benchmarking, and so used inside sites
	{netip.MustParsePrefix("fec0::/10"), private},     // site-local
	{netip.MustParsePrefix("0.0.0.0/8"), reserved},
	{netip.MustParsePrefix("192.0.0.0/24"), reserved},
	{netip.MustParsePrefix("240.0.0.0/4"), reserved},
	{netip.MustParsePrefix("::/96"), reserved},           // IPv4-compatible
	{netip.MustParsePrefix("::ffff:0:0:0/96"), reserved}, // IPv4-translated
	{netip.MustParsePrefix("64:ff9b:1::/48"), reserved},  // a site's own NAT64, whose layout only it knows
	{netip.MustParsePrefix("2001::/32"), reserved},       // Teredo
}

var (
	broadcast = netip.MustParseAddr("255.255.255.255")
	nat64     = netip.MustParsePrefix("64:ff9b::/96")
	sixToFour = netip.MustParsePrefix("2002::/16")
)

func classify(addr netip.Addr) class {
	switch {
	case !addr.IsValid(), addr.IsUnspecified(), addr.IsMulticast(), addr == broadcast:
		return unusable
	case addr.IsLoopback():
		return loopback
	case addr.IsLinkLocalUnicast():
		return linkLocal
	}
	for _, r := range ranges {
		if r.prefix.Contains(addr) {
			return r.class
		}
	}
	if addr.IsPrivate() {
		return private
	}
	return public
}

// embeddedIPv4 is the IPv4 address to which a NAT64 or 6to4 address leads. Any other leads to itself.
func embeddedIPv4(addr netip.Addr) netip.Addr {
	switch bytes := addr.As16(); {
	case nat64.Contains(addr):
		return netip.AddrFrom4([4]byte(bytes[12:]))
	case sixToFour.Contains(addr):
		return netip.AddrFrom4([4]byte(bytes[2:6]))
	}
	return addr
}
