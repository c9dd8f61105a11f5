package siteinfo

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/beevik/etree"

	"gridgate/certs"
	"gridgate/internal/info/bdii"
	"gridgate/soap"
	"gridgate/soap/wsrf"
)

const (
	indexPath = "/wsrf/services/DefaultIndexService"
	// factories selects the entries of job factories.
	factories     = `//*[local-name()="Entry"][contains(*[local-name()="MemberServiceEPR"]/*[local-name()="Address"],"/ManagedJobFactoryService")]`
	maxReplyBytes = 64 << 20
)

// queryIndex tries the namespaces of Globus 4.0, and those of 4.2 if the index refuses them.
func (r *Reader) queryIndex(ctx context.Context, address url.URL) ([]bdii.Element, error) {
	if strings.Trim(address.Path, "/") == "" {
		address.Path = indexPath
	}
	reply, err := r.ask(ctx, &address, wsrf.Draft)
	if err == nil && reply.Fault() != nil {
		reply, err = r.ask(ctx, &address, wsrf.Standard)
	}
	if err != nil {
		return nil, err
	}
	if fault := reply.Fault(); fault != nil {
		return nil, fault
	}
	var elements []bdii.Element
	for entry := range reply.Body.ChildElementsSeq() {
		factory := wsrf.ReadReference(entry.SelectElement("MemberServiceEPR"))
		at, err := url.Parse(factory.Address)
		if err != nil {
			continue // another site's fault
		}
		var tags []string
		for _, tag := range entry.FindElements(".//RunTimeEnvironment") {
			tags = append(tags, tag.SelectAttrValue("Name", ""))
		}
		for _, queue := range entry.FindElements(".//ComputingElement") {
			e := elementOf(queue)
			e.Address, e.Service, e.Gateways = at.Host, wsrf.Key(factory.Parameters, "ResourceID"), bdii.GatewaysIn(tags)
			elements = append(elements, e)
		}
	}
	return elements, nil
}

func elementOf(queue *etree.Element) bdii.Element {
	state := queue.SelectElement("State").NotNil()
	total := bdii.Count(queue.SelectElement("Info").NotNil().SelectAttrValue("TotalCPUs", ""))
	return bdii.Element{
		Queue: queue.SelectAttrValue("Name", ""), Total: total, Free: min(bdii.Count(state.SelectAttrValue("FreeCPUs", "")), total),
		Open: bdii.IsOpen(state.SelectAttrValue("Status", "")),
	}
}

func (r *Reader) ask(ctx context.Context, address *url.URL, g *wsrf.Generation) (*soap.Message, error) {
	query := g.Properties.New("QueryResourceProperties")
	g.Properties.AddText(query, "QueryExpression", factories).CreateAttr("Dialect", wsrf.XPathDialect)
	message := g.Message(wsrf.Reference{Address: address.String()}, g.Action(query), query)
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address.String(), bytes.NewReader(message.Marshal()))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", message.Version.ContentType())
	request.Header.Set("SOAPAction", `"`+g.Action(query)+`"`)
	var credential *certs.Credential
	if r.options.Credential != nil {
		credential = r.options.Credential()
	}
	transport := &http.Transport{TLSClientConfig: r.options.Trust.HostClient(credential, address.Hostname()), DisableKeepAlives: true}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	reply, unreadable := soap.Read(response.Body, response.Header.Get("Content-Type"), soap.Limits{MaxBytes: maxReplyBytes})
	if unreadable != nil {
		return nil, fmt.Errorf("it is not an MDS4 index: it answered %s, and %s", response.Status, unreadable.Reason)
	}
	return reply, nil
}
