// Package ws serves WS-GRAM as Globus Toolkit 4.0 has it, and in the namespaces of 4.2. It holds no job state.
package ws

import (
	"net/http"

	"github.com/beevik/etree"

	"gridgate/certs"
	"gridgate/federation/job"
	"gridgate/gram/jdd"
	"gridgate/internal/info"
	"gridgate/internal/wsrfhost"
	"gridgate/soap/wsrf"
)

// Front is the name under which the federation knows this protocol's jobs and subscriptions.
const Front = "wsgram"

// The services' names.
const (
	factoryService           = "ManagedJobFactoryService"
	executableService        = "ManagedExecutableJobService"
	multiService             = "ManagedMultiJobService"
	delegationFactoryService = "DelegationFactoryService"
	delegationService        = "DelegationService"
)

const resourceKey = "ResourceID"

// Options configures the services.
type Options struct {
	*wsrfhost.Host
	Keys *certs.KeyPool
	Info *info.Publisher
	// Hostname is the site's, which is also that of its GridFTP server if it has one.
	Hostname string
	// DescriptionBytes and JobsPerRequest bound what createManagedJob takes.
	DescriptionBytes int64
	JobsPerRequest   int
}

type server struct{ Options }

// Services returns a handler for each service, by its name under wsrfhost.Path.
func Services(options Options) map[string]http.Handler {
	s, handlers := &server{options}, map[string]http.Handler{}
	for name, service := range map[string]wsrfhost.Service{
		factoryService: s.serveFactory, executableService: s.serveJob, multiService: s.serveMulti,
		delegationFactoryService: s.serveDelegationFactory, delegationService: s.serveDelegation,
	} {
		handlers[name] = s.Handle(service, false)
	}
	return handlers
}

// editionOf also settles the generation in which the call's faults are written.
func editionOf(c *wsrfhost.Call) *jdd.Edition {
	for _, ed := range []*jdd.Edition{jdd.GT40, jdd.GT42} {
		if c.Body.NamespaceURI() == ed.Job.URI {
			c.Generation = ed.WSRF
		}
	}
	return editionFor(c.Generation)
}

func editionFor(g *wsrf.Generation) *jdd.Edition {
	if g == wsrf.Standard {
		return jdd.GT42
	}
	return jdd.GT40
}

// reference needs no property but the id, since clients keep a job as ADDRESS?ID.
func reference(ed *jdd.Edition, baseURL, service string, id job.ID) wsrf.Reference {
	return wsrf.Reference{Address: baseURL + wsrfhost.Path + service, Parameters: []*etree.Element{ed.Job.NewText(resourceKey, string(id))}}
}
