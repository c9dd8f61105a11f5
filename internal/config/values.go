package config

import (
	"errors"
	"fmt"
	"math"
	"net/netip"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"go.yaml.in/yaml/v3"

	"gridgate/internal/duration"
)

// Words is a command: a sequence of words, or one text that is split at its spaces.
type Words []string

// UnmarshalYAML implements yaml.Unmarshaler.
func (w *Words) UnmarshalYAML(node *yaml.Node) error {
	if node.Kind == yaml.ScalarNode {
		*w = strings.Fields(node.Value)
		return nil
	}
	if node.Decode((*[]string)(w)) != nil {
		return errors.New("expected a command, as a text or a list of words; quote a word that holds braces")
	}
	return nil
}

// Size is a number of bytes, written plain or with a unit such as MB or GiB.
type Size int64

// UnmarshalText implements encoding.TextUnmarshaler.
func (s *Size) UnmarshalText(text []byte) error {
	// The parser drops commas, and would read a decimal one as a tenfold size.
	bytes, err := humanize.ParseBytes(strings.ReplaceAll(string(text), "_", ""))
	if err != nil || bytes > math.MaxInt64 || strings.Contains(string(text), ",") {
		return fmt.Errorf("%q is not a size, such as 500MB or 16MiB", text)
	}
	*s = Size(bytes)
	return nil
}

// Duration is a length of time with its unit, such as 30s, 1h30m or 7d.
type Duration = duration.Duration

const day = 24 * time.Hour

// Network is an address range in CIDR form, or one address.
type Network struct{ netip.Prefix }

// UnmarshalText implements encoding.TextUnmarshaler.
func (n *Network) UnmarshalText(text []byte) (err error) {
	if addr, err := netip.ParseAddr(string(text)); err == nil {
		n.Prefix = netip.PrefixFrom(addr, addr.BitLen())
		return nil
	}
	if n.Prefix, err = netip.ParsePrefix(string(text)); err != nil {
		return fmt.Errorf("%q is not an address or a range of them, such as 10.1.0.0/16", text)
	}
	return nil
}

// Prefixes converts networks for package netip.
func Prefixes(networks []Network) []netip.Prefix {
	prefixes := make([]netip.Prefix, len(networks))
	for i, network := range networks {
		prefixes[i] = network.Prefix
	}
	return prefixes
}
