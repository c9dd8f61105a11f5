package server

import (
	"context"
	"errors"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"gridgate/certs"
	"gridgate/internal/config"
	"gridgate/internal/info/bdii"
)

// discoveryTimeout bounds one reading of a BDII.
const discoveryTimeout = time.Minute

// gatekeeperContact keeps out other kinds of service, and text that would mean more in a contact.
var gatekeeperContact = regexp.MustCompile(`^([a-z0-9][a-z0-9.-]*|\[[0-9a-f:]+\]):[1-9][0-9]{0,4}/jobmanager(-[\w.]+)?$`)

// listSites returns the queues of the gatekeepers in a BDII.
func listSites(ctx context.Context, d *config.Discovery) ([]bdii.Element, error) {
	directory, err := bdii.ParseURL(d.URL)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, discoveryTimeout)
	defer cancel()
	elements, err := directory.Elements(ctx, d.Filter)
	if err == nil && len(elements) == 0 {
		// A BDII that is starting lists nothing, and to believe it would fail every waiting job.
		var all []bdii.Element
		if all, err = directory.Elements(ctx, ""); err == nil && len(all) == 0 {
			err = errors.New("it lists no computing element at all")
		}
	}
	for i := range elements {
		elements[i].Address = strings.ToLower(elements[i].Address)
	}
	return slices.DeleteFunc(elements, func(e bdii.Element) bool { return !gatekeeperContact.MatchString(e.Address + "/" + e.Service) }), err
}

type queuesByContact map[string][]bdii.Element

func byContact(elements []bdii.Element) queuesByContact {
	queues := queuesByContact{}
	for _, e := range elements {
		contact := e.Address + "/" + e.Service
		queues[contact] = append(queues[contact], e)
	}
	return queues
}

// mergeSites updates the known sites from a reading and the one before it, which is nil after a start. A site is
// gone once both miss it, and keeps its queue for as long as that is open.
func mergeSites(known []config.Site, now, before queuesByContact) []config.Site {
	sites := slices.Clone(known)
	for i := range sites {
		site := &sites[i]
		queues := now[site.Contact()]
		delete(now, site.Contact())
		if queues == nil {
			site.Gone = site.Gone || (before != nil && before[site.Contact()] == nil)
			continue
		}
		if site.Gone = false; !slices.ContainsFunc(queues, func(e bdii.Element) bool { return e.Queue == site.Queue && e.Open }) {
			site.Queue = bdii.Main(queues).Queue
		}
	}
	for _, contact := range slices.Sorted(maps.Keys(now)) {
		main := bdii.Main(now[contact])
		sites = append(sites, config.Site{Address: main.Address, Service: main.Service, Queue: main.Queue})
	}
	return sites
}

func (c *checker) checkDiscover(ctx context.Context) {
	for _, d := range c.cfg.Discover {
		if _, err := certs.OpenCredential(d.Template.Credential, d.Template.Credential); err != nil {
			c.note(Fault, "discover", "%s: credential: %v", d.Name, err)
		}
		switch listed, err := listSites(ctx, &d); {
		case err != nil:
			c.note(Fault, "discover", "%s: %s: %v", d.Name, d.URL, err)
		case len(listed) == 0:
			c.note(Warning, "discover", "%s: %s lists no gatekeeper that passes the filter", d.Name, d.URL)
		default:
			c.note(Sound, "discover", "%s: gatekeepers listed at %s: %d", d.Name, d.URL, len(byContact(listed)))
		}
	}
}
