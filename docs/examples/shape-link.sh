#!/bin/sh
# Holds what leaves an interface to the bandwidth that is booked on a link, and lifts the limit when nothing is.
# It serves as both the start and the end command:   shape-link.sh INTERFACE
set -eu
interface=$1 rate=$GRIDGATE_TOTAL_BANDWIDTH

if [ "$rate" -gt 0 ]; then
	# The bucket holds 10 ms of traffic, and at least ten packets.
	tc qdisc replace dev "$interface" root handle 99: tbf rate "${rate}bit" burst $((rate / 800 + 15000)) latency 50ms
elif tc qdisc show dev "$interface" root | grep -q '^qdisc tbf 99:'; then
	tc qdisc del dev "$interface" root
fi
