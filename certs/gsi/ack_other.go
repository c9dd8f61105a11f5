//go:build !linux

package gsi

import "net"

// acknowledgeNow does nothing where TCP_QUICKACK does not exist.
func acknowledgeNow(net.Conn) {}
