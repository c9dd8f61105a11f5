// Package protocol holds the parts of OGSA-BES 1.0 messages that the server and the client share, with
// gridgate's extensions.
package protocol

import "gridgate/soap"

// The namespaces of BES.
var (
	Factory    = soap.Namespace{Prefix: "bes", URI: "http://schemas.ggf.org/bes/2006/08/bes-factory"}
	Management = soap.Namespace{Prefix: "mgmt", URI: "http://schemas.ggf.org/bes/2006/08/bes-management"}
	// Profile is that of the HPC Basic Profile, which holds BasicFilter.
	Profile = soap.Namespace{Prefix: "hpcp", URI: "http://schemas.ogf.org/hpcp/2007/01/bp"}

	gg = soap.Gridgate
)

// Operation is named by the element in a request's body.
type Operation struct {
	soap.Namespace
	Name string
}

// The operations. Those in gg are gridgate's own.
var (
	CreateActivity               = Operation{Factory, "CreateActivity"}
	GetActivityStatuses          = Operation{Factory, "GetActivityStatuses"}
	TerminateActivities          = Operation{Factory, "TerminateActivities"}
	GetActivityDocuments         = Operation{Factory, "GetActivityDocuments"}
	GetFactoryAttributesDocument = Operation{Factory, "GetFactoryAttributesDocument"}
	StopAcceptingNewActivities   = Operation{Management, "StopAcceptingNewActivities"}
	StartAcceptingNewActivities  = Operation{Management, "StartAcceptingNewActivities"}
	ListActivities               = Operation{gg, "ListActivities"}
	CleanActivities              = Operation{gg, "CleanActivities"}
	GetProxyKey                  = Operation{gg, "GetProxyKey"}
	RenewActivities              = Operation{gg, "RenewActivities"}
	RestartActivities            = Operation{gg, "RestartActivities"}
	ExplainActivities            = Operation{gg, "ExplainActivities"}
	GetShare                     = Operation{gg, "GetShare"}
	GetChanges                   = Operation{gg, "GetChanges"}
)

var portTypes = map[soap.Namespace]string{Factory: "BESFactoryPortType", Management: "BESManagementPortType", gg: "GridgatePortType"}

// Action is the operation's SOAPAction and wsa:Action.
func (o Operation) Action() string { return o.URI + "/" + portTypes[o.Namespace] + "/" + o.Name }

// KeyElement is the local name of the element, in any namespace, that makes CreateActivity safe to repeat.
const KeyElement = "IdempotentActivityID"

// ProxyElement is the gg element that holds a delegated chain.
const ProxyElement = "Proxy"
