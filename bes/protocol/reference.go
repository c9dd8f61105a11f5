package protocol

import (
	"net/url"
	"path"

	"github.com/beevik/etree"

	"gridgate/federation/job"
	"gridgate/soap"
)

// GridWay looks for the literal tags ID and unic:ResourceId, so these prefixes are part of the protocol.
var (
	unprefixed = soap.Namespace{URI: gg.URI}
	unicore    = soap.Namespace{Prefix: "unic", URI: "http://www.unicore.eu/unicore6"}
)

// WriteReference fills e with the endpoint reference of a job at a gateway's factory.
func WriteReference(e *etree.Element, factoryURL string, id job.ID) {
	soap.Addressing.Declare(e)
	soap.Addressing.AddText(e, "Address", factoryURL+"?res="+url.QueryEscape(string(id)))
	parameters := soap.Addressing.Add(e, "ReferenceParameters")
	unprefixed.AddText(parameters, "ID", string(id))
	unicore.AddText(parameters, "ResourceId", string(id))
}

// ReadReference finds the job in a reference that a client may have rewritten or invented. The id is empty
// if there is none.
func ReadReference(e *etree.Element) job.ID {
	var id, address string
	soap.Walk(e, func(part *etree.Element) {
		switch {
		case id == "" && (part.Tag == "ID" || part.Tag == "ResourceId"):
			id = soap.Text(part)
		case address == "" && part.Tag == "Address":
			address = soap.Text(part)
		}
	})
	parsed, err := url.Parse(address)
	if id != "" || err != nil {
		return job.ID(id)
	}
	// GridWay's handle in the GridSAM dialect is the factory's URL, which ends in ?wsdl, a slash and the id.
	if folder, last := path.Split(parsed.RawQuery); folder == "wsdl/" {
		return job.ID(last)
	}
	return job.ID(parsed.Query().Get("res"))
}

// IssuedID is the id in a reference that a gridgate issued, and empty for any other site's.
func IssuedID(e *etree.Element) job.ID {
	return job.ID(gg.Text(soap.Addressing.Child(e, "ReferenceParameters"), "ID"))
}
