package gram

import (
	"context"
	"crypto/sha256"
	"encoding/asn1"
	"fmt"
	"log/slog"
	"maps"
	"strings"
	"sync"
	"time"

	"gridgate/certs"
	"gridgate/federation"
	"gridgate/federation/job"
)

var oidCommonName = asn1.ObjectIdentifier{2, 5, 4, 3}

const (
	proxyKind = "job contact proxy"
	// proxySlack spares the store a write for each job, whose proxies differ little.
	proxySlack = time.Minute
	// proxyPatience bounds the wait for the store during a handshake.
	proxyPatience = 5 * time.Second
)

// proxyKeeper owns the stored proxies, since two users may have one name.
var proxyKeeper = certs.Identity{Name: "job contacts"}

// proxiesByName remembers each user's latest delegated proxy. A Globus client that was given a credential
// ignores the identity in a job contact: it wants to meet itself, and asks for its first CN as the server's name.
// The store has a copy, for other replicas and later starts.
type proxiesByName struct {
	jobs *federation.Federation
	log  *slog.Logger

	mu     sync.Mutex
	latest map[string]*certs.Credential
}

func proxyID(serverName string) job.ID {
	return job.ID(fmt.Sprintf("gram-proxy-%.16x", sha256.Sum256([]byte(serverName))))
}

func (p *proxiesByName) keep(proxy *certs.Credential) {
	name := serverNameOf(proxy)
	if known := p.recent(name); name == "" || (known != nil && known.DN() == proxy.DN() && proxy.NotAfter().Sub(known.NotAfter()) < proxySlack) {
		return
	}
	// Not the request's context, since this is no act of the user's for the audit log.
	ctx, cancel := context.WithTimeout(context.Background(), proxyPatience)
	defer cancel()
	pem, err := proxy.PEM()
	if err == nil {
		err = p.jobs.Replace(ctx, proxyKeeper, federation.Resource{ID: proxyID(name), Kind: proxyKind, Expires: proxy.NotAfter(), Data: pem})
	}
	if err != nil {
		p.log.Warn("a job contact's proxy was not stored, so only this process can answer with it", "error", err)
	}
	p.remember(name, proxy)
}

func (p *proxiesByName) remember(name string, proxy *certs.Credential) {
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

func (p *proxiesByName) recent(serverName string) *certs.Credential {
	p.mu.Lock()
	defer p.mu.Unlock()
	if proxy := p.latest[serverName]; proxy != nil && !isExpired(proxy) {
		return proxy
	}
	return nil
}

func (p *proxiesByName) find(serverName string) *certs.Credential {
	if proxy := p.recent(serverName); proxy != nil || serverName == "" {
		return proxy
	}
	ctx, cancel := context.WithTimeout(context.Background(), proxyPatience)
	defer cancel()
	kept, err := p.jobs.Resource(ctx, proxyKeeper, proxyKind, proxyID(serverName))
	if err != nil {
		return nil
	}
	proxy, err := certs.ParseCredential(kept.Data)
	if err != nil {
		return nil
	}
	p.remember(serverName, proxy)
	return proxy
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
