package bes

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"gridgate/internal/testenv"
	"gridgate/jsdl"
	"gridgate/soap"
)

// request reaches a handler with no federation behind it, so it shows what is answered before any job is touched.
func request(method, target, body string) *httptest.ResponseRecorder {
	recorded := httptest.NewRecorder()
	NewHandler(Options{BaseURL: "https://gate:1", Limits: Limits{BodyBytes: 1000, DescriptionBytes: 1000, Nesting: 10, IDsPerQuery: 1}}).
		ServeHTTP(recorded, httptest.NewRequest(method, target, strings.NewReader(body)))
	return recorded
}

func TestServes(t *testing.T) {
	for path, want := range map[string]bool{
		"/bes": true, "//bes/": true, "/gridsam/services/bes": true, "//SITE/services/BESFactory": true, "/S/services/BESActivity": true,
		"/": false, "/best": false, "/wsrf/services/ManagedJobFactoryService": false, "/jobs/x/files/bes": false,
	} {
		if Serves(path) != want {
			t.Errorf("%s: want %v", path, want)
		}
	}
}

func TestTheWSDLDescribesEveryOperationAndImportsNothing(t *testing.T) {
	text := request(http.MethodGet, "/bes?WSDL", "").Body
	root := testenv.Must(soap.Parse(text.Bytes(), soap.Limits{}))
	for _, op := range operations {
		if got := root.FindElements("binding/operation/operation[@soapAction='" + op.Action() + "']"); len(got) != 2 {
			t.Errorf("%s has %d bindings, want one for each version of SOAP", op.Name, len(got))
		}
	}
	if root.FindElement("service/port/address[@location='https://gate:1/bes']") == nil || strings.Contains(text.String(), "schemaLocation") {
		t.Errorf("got %s", text)
	}
	if strings.Contains(text.String(), "soap12:fault") {
		t.Error("Axis 1.4 refuses a WSDL that has a soap12:fault")
	}
	if got := request(http.MethodGet, "/bes", ""); got.Code != http.StatusMethodNotAllowed || !strings.Contains(got.Body.String(), "?wsdl") {
		t.Errorf("a bare GET gave %d %s", got.Code, got.Body)
	}
}

func TestEveryOperationButTheAttributesNeedsAnIdentity(t *testing.T) {
	for _, op := range operations {
		if op.Name == "GetFactoryAttributesDocument" {
			continue
		}
		message := soap.Message{Version: soap.V12, Body: op.New(op.Name)}
		recorded := request(http.MethodPost, "/bes?wsdl", string(message.Marshal()))
		reply, _ := soap.Read(recorded.Body, "", soap.Limits{})
		if fault := reply.Fault(); reply.Version != soap.V12 || fault == nil || fault.Detail.NotNil().Tag != "NotAuthorizedFault" {
			t.Errorf("%s: got %+v", op.Name, fault)
		}
	}
}

func TestAnEchoedDocumentKeepsItsOwnUseOfOurPrefix(t *testing.T) {
	definition := testenv.Must(soap.Parse([]byte(
		`<bes:JobDefinition xmlns:bes="`+jsdl.Namespace.URI+`"><bes:JobDescription/></bes:JobDefinition>`), soap.Limits{}))
	renameForReply(definition)
	if !factory.Is(definition, "JobDefinition") || jsdl.Namespace.Child(definition, "JobDescription") == nil {
		t.Errorf("got %s", soap.Marshal(definition))
	}
}
