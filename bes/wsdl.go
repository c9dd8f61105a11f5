package bes

import (
	"embed"
	"net/http"

	"gridgate/bes/protocol"
	"gridgate/internal/wsdl"
	"gridgate/soap"
)

//go:embed wsdl/*.tmpl
var wsdlFiles embed.FS

var description = wsdl.Parse(wsdlFiles, "wsdl/*.tmpl")

type portType struct {
	Name, Port string
	Operations []describedOperation
}

type describedOperation struct {
	protocol.Operation
	// Faults holds the qualified names of its typed faults.
	Faults []faultName
}

type faultName struct{ Prefix, Name string }

func describe(operation protocol.Operation, namespace soap.Namespace, faults ...string) describedOperation {
	described := describedOperation{Operation: operation}
	for _, name := range faults {
		described.Faults = append(described.Faults, faultName{namespace.Prefix, name + "Fault"})
	}
	return described
}

var portTypes = []portType{
	{"BESFactory", "Factory", []describedOperation{
		describe(protocol.CreateActivity, factory, "NotAuthorized", "NotAcceptingNewActivities", "UnsupportedFeature", "InvalidRequestMessage"),
		describe(protocol.GetActivityStatuses, factory, "NotAuthorized", "InvalidRequestMessage"),
		describe(protocol.TerminateActivities, factory, "NotAuthorized", "InvalidRequestMessage"),
		describe(protocol.GetActivityDocuments, factory, "NotAuthorized", "InvalidRequestMessage"),
		describe(protocol.GetFactoryAttributesDocument, factory, "NotAuthorized"),
	}},
	{"BESManagement", "Management", []describedOperation{
		describe(protocol.StopAcceptingNewActivities, protocol.Management, "NotAuthorized"),
		describe(protocol.StartAcceptingNewActivities, protocol.Management, "NotAuthorized"),
	}},
	{"Gridgate", "Gridgate", []describedOperation{
		describe(protocol.ListActivities, factory, "NotAuthorized"),
		describe(protocol.CleanActivities, factory, "NotAuthorized", "InvalidRequestMessage"),
		describe(protocol.GetProxyKey, factory, "NotAuthorized", "InvalidRequestMessage"),
		describe(protocol.RenewActivities, factory, "NotAuthorized", "InvalidRequestMessage", "CantApplyOperationToCurrentState"),
		describe(protocol.GetOffers, factory, "NotAuthorized", "NotAcceptingNewActivities", "UnsupportedFeature", "InvalidRequestMessage"),
		describe(protocol.RestartActivities, factory, "NotAuthorized", "InvalidRequestMessage"),
		describe(protocol.ExplainActivities, factory, "NotAuthorized", "InvalidRequestMessage"),
		describe(protocol.GetShare, factory, "NotAuthorized", "UnsupportedFeature"),
		describe(protocol.GetChanges, factory, "NotAuthorized", "InvalidRequestMessage"),
	}},
}

func (h *handler) serveWSDL(w http.ResponseWriter) {
	wsdl.Serve(w, description, struct {
		URL       string
		PortTypes []portType
	}{h.factoryURL, portTypes}, h.Log)
}
