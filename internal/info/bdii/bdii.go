// Package bdii reads the computing elements that an LDAP information service publishes in GLUE 1.3.
package bdii

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/go-ldap/ldap/v3"

	"gridgate/federation/job"
)

// Base is where a BDII keeps GLUE 1.3, unless its URL says otherwise.
const Base = "mds-vo-name=local,o=grid"

const gatewaysPrefix = "gridgate-gateways="

// GatewaysTag is how a gridgate publishes its own id, and then those of the gateways whose slots it includes,
// so that gateways that read each other's figures do not count their own slots again.
func GatewaysTag(ids []string) string { return gatewaysPrefix + strings.Join(ids, " ") }

// GatewaysIn reads the GatewaysTag among a site's tags.
func GatewaysIn(tags []string) []string {
	for _, tag := range tags {
		if ids, ok := strings.CutPrefix(tag, gatewaysPrefix); ok {
			return strings.Fields(ids)
		}
	}
	return nil
}

const defaultPort = "2170"

// Element is one queue at one site.
type Element struct {
	// Address is host:port, and Service such as jobmanager-pbs.
	Address, Service, Queue string
	Total, Free             int
	// Open says that it takes jobs.
	Open bool
	// Gateways is empty for a site that is not a gridgate.
	Gateways []string
}

// Directory is an LDAP information service.
type Directory struct{ address, base string }

// ParseURL reads ldap://host[:port][/base].
func ParseURL(text string) (Directory, error) {
	u, err := url.Parse(text)
	if err != nil || u.Scheme != "ldap" || u.Hostname() == "" || u.User != nil || u.RawQuery != "" {
		return Directory{}, errors.New("must be ldap://HOST[:PORT][/BASE], such as ldap://bdii.example.org:2170")
	}
	d := Directory{net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), defaultPort)), cmp.Or(strings.TrimPrefix(u.Path, "/"), Base)}
	if _, err := ldap.ParseDN(d.base); err != nil {
		return d, fmt.Errorf("its path must be a DN, such as %s", Base)
	}
	return d, nil
}

// CheckFilter says what is wrong with a filter for Elements.
func CheckFilter(filter string) error {
	if _, err := ldap.CompileFilter(elementsWhere(filter)); err != nil {
		return fmt.Errorf("%q is not an LDAP filter, such as (GlueCEAccessControlBaseRule=VO:atlas)", filter)
	}
	return nil
}

// AtHost is a filter for the elements of one host.
func AtHost(host string) string {
	return fmt.Sprintf("(|(GlueCEUniqueID=%[1]s:*)(GlueCEUniqueID=%[1]s/*))", ldap.EscapeFilter(host))
}

func elementsWhere(filter string) string { return "(&(objectClass=GlueCE)" + filter + ")" }

// Elements lists those that match a filter, which may be empty. A list that was cut short is an error.
func (d Directory) Elements(ctx context.Context, filter string) (elements []Element, err error) {
	raw, err := new(net.Dialer).DialContext(ctx, "tcp", d.address)
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, func() { raw.Close() })()
	conn := ldap.NewConn(raw, false)
	conn.Start()
	defer conn.Close()
	found, err := conn.Search(&ldap.SearchRequest{BaseDN: d.base, Scope: ldap.ScopeWholeSubtree, Filter: elementsWhere(filter), Attributes: []string{
		"GlueCEUniqueID", "GlueCEName", "GlueCEInfoTotalCPUs", "GlueCEPolicyAssignedJobSlots", "GlueCEStateFreeCPUs",
		"GlueCEStateFreeJobSlots", "GlueCEStateStatus", "GlueCECapability",
	}})
	if err != nil {
		return nil, fmt.Errorf("searching %s: %w", d.base, cmp.Or(ctx.Err(), err))
	}
	for _, entry := range found.Entries {
		elements = append(elements, elementOf(entry))
	}
	return elements, nil
}

// elementOf reads an id of the form host:port/jobmanager-manager-queue.
func elementOf(entry *ldap.Entry) (e Element) {
	value := entry.GetEqualFoldAttributeValue
	e.Address, e.Service, _ = strings.Cut(value("GlueCEUniqueID"), "/")
	if parts := strings.SplitN(e.Service, "-", 3); len(parts) == 3 {
		e.Service, e.Queue = parts[0]+"-"+parts[1], parts[2]
	}
	e.Queue = cmp.Or(e.Queue, value("GlueCEName"))
	e.Total = cmp.Or(Count(value("GlueCEInfoTotalCPUs")), Count(value("GlueCEPolicyAssignedJobSlots")))
	e.Free = min(Count(cmp.Or(value("GlueCEStateFreeCPUs"), value("GlueCEStateFreeJobSlots"))), e.Total)
	e.Open = IsOpen(value("GlueCEStateStatus"))
	e.Gateways = GatewaysIn(entry.GetEqualFoldAttributeValues("GlueCECapability"))
	return e
}

// Count reads a published number of slots. What cannot be one counts as none, and so do the placeholders
// that providers publish when their batch system does not answer.
func Count(text string) int {
	const most = 100_000_000
	n, err := strconv.Atoi(strings.TrimSpace(text))
	if err != nil || n < 0 || n > most || n == 444444 || n == 999999 {
		return 0
	}
	return n
}

// IsOpen reads a queue's published status.
func IsOpen(status string) bool {
	switch strings.ToLower(strings.TrimSpace(status)) {
	case "closed", "draining", "disabled":
		return false
	}
	return true
}

// Host is the element's, without the port.
func (e Element) Host() string { return (&url.URL{Host: e.Address}).Hostname() }

// Main picks the queue that stands for a site, of at least one: an open one, named default or else the largest.
func Main(queues []Element) Element {
	rank := func(e Element) int {
		switch {
		case !e.Open:
			return -1
		case e.Queue == job.AnyQueue:
			return math.MaxInt
		}
		return e.Total
	}
	return slices.MinFunc(queues, func(a, b Element) int { return cmp.Or(cmp.Compare(rank(b), rank(a)), cmp.Compare(a.Queue, b.Queue)) })
}
