package outbound

import (
	"errors"
	"net"
	"net/netip"
	"strings"
	"testing"

	"gridgate/internal/testenv"
)

func policyOf(allow, deny string) *Policy {
	parse := func(list string) (prefixes []netip.Prefix) {
		for prefix := range strings.FieldsSeq(list) {
			prefixes = append(prefixes, netip.MustParsePrefix(prefix))
		}
		return prefixes
	}
	return NewPolicy(parse(allow), parse(deny))
}

// These addresses are only judged, never dialled.
func TestVerdicts(t *testing.T) {
	const everything = "0.0.0.0/0 ::/0"
	for _, c := range []struct {
		allow, deny, addresses, refusal string
		ownerPasses                     bool
	}{
		{addresses: "203.0.113.9 2001:db8::1 ::ffff:203.0.113.9 64:ff9b::203.0.113.9 172.32.0.1", ownerPasses: true},
		{addresses: "127.0.0.1 127.9.9.9 ::1 ::1%lo ::ffff:127.0.0.1 64:ff9b::127.0.0.1 2002:7f00:1::", refusal: "loopback", ownerPasses: true},
		{addresses: "10.0.0.1 172.16.0.1 192.168.0.1 100.64.0.1 fd12::1 fec0::1 ::ffff:10.0.0.1", refusal: "private", ownerPasses: true},
		{addresses: "169.254.169.254 fe80::1%eth0 ::ffff:169.254.0.1 64:ff9b::169.254.0.1", refusal: "link-local"},
		{addresses: "100.100.100.200 168.63.129.16 fd00:ec2::254 0.1.2.3 240.0.0.1 ::127.0.0.1 2001::1", refusal: "reserved"},
		{allow: everything, addresses: "0.0.0.0 :: ::ffff:0.0.0.0 224.0.0.1 ff02::1 255.255.255.255", refusal: "no single host"},
		{allow: "10.1.0.0/16", addresses: "10.1.2.3 ::ffff:10.1.2.3", ownerPasses: true},
		{allow: "::ffff:10.1.0.0/112", addresses: "10.1.2.3", ownerPasses: true},
		{allow: "10.1.0.0/16", addresses: "10.2.0.1", refusal: "outbound.allow", ownerPasses: true},
		{allow: "::/0", addresses: "64:ff9b::169.254.0.1 ::ffff:169.254.0.1", refusal: "link-local"},
		{allow: everything, deny: "10.0.0.0/8 203.0.113.0/24", addresses: "10.1.2.3 203.0.113.9 64:ff9b::10.0.0.1", refusal: "outbound.deny"},
	} {
		policy := policyOf(c.allow, c.deny)
		for text := range strings.FieldsSeq(c.addresses) {
			t.Run(text, func(t *testing.T) {
				addr := netip.MustParseAddr(text)
				testenv.WantError(t, policy.Check(addr), c.refusal)
				testenv.WantEqual(t, errors.Is(policy.CheckOwner(addr), ErrRefused), !c.ownerPasses)
			})
		}
	}
}

func TestANameIsJudgedByItsAddress(t *testing.T) {
	listener := testenv.Must(net.Listen("tcp", "127.0.0.1:0"))
	defer listener.Close()
	addr := strings.Replace(listener.Addr().String(), "127.0.0.1", "localhost", 1)
	_, err := policyOf("", "").Dial(t.Context(), "tcp4", addr)
	testenv.WantError(t, err, "the loopback address 127.0.0.1 is refused")
	_, err = policyOf("", "127.0.0.0/8").DialOwner(t.Context(), "tcp4", addr)
	testenv.WantError(t, err, "outbound.deny")

	allowed := testenv.Must(policyOf("127.0.0.1/32", "").Dial(t.Context(), "tcp4", addr))
	defer allowed.Close()
	first := testenv.Must(listener.Accept())
	defer first.Close()
	testenv.WantEqual(t, first.RemoteAddr().String(), allowed.LocalAddr().String())
	testenv.Check(t, testenv.Must(policyOf("", "").DialOwner(t.Context(), "tcp4", addr)).Close())
}
