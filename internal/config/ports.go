package config

import (
	"strconv"
	"strings"
)

// maxUserPorts bounds the listeners that the range opens.
const maxUserPorts = 1000

// UserPorts lists the ports of GRAMUserPorts. It is empty if that is not a valid range.
func (l Listen) UserPorts() (ports []int) {
	from, to, _ := strings.Cut(l.GRAMUserPorts, "-")
	first, firstErr := strconv.ParseUint(from, 10, 16)
	last, lastErr := strconv.ParseUint(to, 10, 16)
	if firstErr != nil || lastErr != nil || first == 0 || last >= first+maxUserPorts {
		return nil
	}
	for port := first; port <= last; port++ {
		ports = append(ports, int(port))
	}
	return ports
}

func (l Listen) checkUserPorts(f *faults) {
	const key = "listen.gram_user_ports"
	switch {
	case l.GRAMUserPorts == "":
	case len(l.UserPorts()) == 0:
		f.add(key, "%q is not a range of at most %d ports, such as 20000-20099", l.GRAMUserPorts, maxUserPorts)
	case len(l.GRAM) == 0:
		f.add(key, "needs listen.gram")
	}
}
