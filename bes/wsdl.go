package bes

import (
	"bytes"
	"embed"
	"net/http"
	"strconv"
	"strings"
	"text/template"

	"gridgate/bes/protocol"
	"gridgate/soap"
)

//go:embed wsdl/*.tmpl
var wsdlFiles embed.FS

// The WSDL is one document with its schemas inside, so that a generator needs no second request.
var wsdl = template.Must(template.New("service.tmpl").Funcs(template.FuncMap{"words": strings.Fields}).ParseFS(wsdlFiles, "wsdl/*.tmpl"))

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
	var text bytes.Buffer
	err := wsdl.Execute(&text, struct {
		URL       string
		PortTypes []portType
	}{h.factoryURL, portTypes})
	if err != nil {
		h.Log.Error("writing the WSDL failed", "error", err)
		http.Error(w, "the gateway could not write its WSDL; its log has the cause", http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", soap.V11.ContentType())
	w.Header().Set("Content-Length", strconv.Itoa(text.Len()))
	_, _ = text.WriteTo(w) // a client that has gone cannot be told
}
