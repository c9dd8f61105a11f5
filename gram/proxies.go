package gram

import (
	"encoding/asn1"
	"maps"
	"strings"
	"sync"
	"time"

	"gridgate/certs"
)

var oidCommonName = asn1.ObjectIdentifier{2, 5, 4, 3}

// proxiesByName remembers each user's latest delegated proxy. A Globus client that was given a credential
// ignores the identity in a job contact: it wants to meet itself, and asks for its first CN as the server's name.
type proxiesByName struct {
	mu     sync.Mutex
	latest map[string]*certs.Credential
}

func (p *proxiesByName) keep(proxy *certs.Credential) {
	name := serverNameOf(proxy)
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.latest == nil {
		p.latest = map[string]*certs.Credential{}
	}
	if p.latest[name] == nil {
		maps.DeleteFunc(p.latest, func(_ string, kept *certs.Credential) bool { return isExpired(kept) })
	}
	p.latest[name] = proxy
}

func (p *proxiesByName) find(serverName string) *certs.Credential {
	p.mu.Lock()
	defer p.mu.Unlock()
	if proxy := p.latest[serverName]; proxy != nil && serverName != "" && !isExpired(proxy) {
		return proxy
	}
	return nil
}

func isExpired(proxy *certs.Credential) bool { return time.Now().After(proxy.NotAfter()) }

// serverNameOf is the first CN, without the service of one such as svc/box.example.org.
func serverNameOf(proxy *certs.Credential) string {
	for _, attribute := range proxy.Chain[0].Subject.Names {
		if name, ok := attribute.Value.(string); ok && attribute.Type.Equal(oidCommonName) {
			return name[strings.Index(name, "/")+1:]
		}
	}
	return ""
}
