package soap_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"gridgate/soap"
)

const (
	envelope11 = "http://schemas.xmlsoap.org/soap/envelope/"
	envelope12 = "http://www.w3.org/2003/05/soap-envelope"
)

func read(t *testing.T, namespace, headers string) *soap.Message {
	t.Helper()
	text := fmt.Sprintf(`<s:Envelope xmlns:s=%q><s:Header>%s</s:Header><s:Body><op/></s:Body></s:Envelope>`, namespace, headers)
	message, fault := soap.Read(strings.NewReader(text), "text/xml", soap.Limits{})
	if fault != nil {
		t.Fatal(fault)
	}
	return message
}

func reread(t *testing.T, recorded *httptest.ResponseRecorder) *soap.Message {
	t.Helper()
	message, fault := soap.Read(recorded.Body, recorded.Header().Get("Content-Type"), soap.Limits{})
	if fault != nil {
		t.Fatal(fault)
	}
	return message
}

func TestAFaultTravelsInTheRequestsVersion(t *testing.T) {
	for namespace, want := range map[string]struct {
		status  int
		version soap.Version
	}{envelope11: {http.StatusInternalServerError, soap.V11}, envelope12: {http.StatusBadRequest, soap.V12}} {
		recorded := httptest.NewRecorder()
		sent := &soap.Fault{Code: soap.Client, Reason: "<no>", Detail: soap.Gridgate.New("Why")}
		if err := read(t, namespace, "").Refuse(recorded, "urn:fault", sent); err != nil {
			t.Fatal(err)
		}
		reply := reread(t, recorded)
		got := reply.Fault()
		if recorded.Code != want.status || reply.Version != want.version || got.Code != soap.Client || got.Reason != "<no>" ||
			!soap.Gridgate.Is(got.Detail, "Why") {
			t.Errorf("%s: got HTTP %d, version %d, %+v", namespace, recorded.Code, reply.Version, got)
		}
	}
}

func TestReadRefusesWhatIsNoMessage(t *testing.T) {
	for text, want := range map[string]soap.Code{
		`<Envelope xmlns="urn:other"/>`: soap.VersionMismatch,
		`<html/>`:                       soap.Client,
		`<Envelope xmlns="` + envelope11 + `"><Body/></Envelope>`: soap.Client,
	} {
		if _, fault := soap.Read(strings.NewReader(text), "", soap.Limits{}); fault == nil || fault.Code != want {
			t.Errorf("%s: got %+v, want %s", text, fault, want)
		}
	}
}

func TestTheTransportsCharsetCounts(t *testing.T) {
	text := `<Envelope xmlns="` + envelope11 + "\"><Body><op>\xe9</op></Body></Envelope>"
	message, fault := soap.Read(strings.NewReader(text), "text/xml; charset=iso-8859-1", soap.Limits{})
	if fault != nil || message.Body.Text() != "é" {
		t.Errorf("got %q, %v", message.Body.NotNil().Text(), fault)
	}
}

func TestOnlyUnknownMandatoryHeadersAreRefused(t *testing.T) {
	for header, refused := range map[string]bool{
		`<x/>`:                          false,
		`<x s:mustUnderstand="0"/>`:     false,
		`<x s:mustUnderstand="1"/>`:     true,
		`<known s:mustUnderstand="1"/>`: false,
		`<x s:mustUnderstand="1" s:actor="urn:another"/>`:                       false,
		`<Security xmlns="` + soap.Security.URI + `" s:mustUnderstand="1"/>`:    false,
		`<Action xmlns="` + soap.Addressing.URI + `" s:mustUnderstand="true"/>`: false,
	} {
		if fault := read(t, envelope11, header).CheckHeaders("known"); (fault != nil) != refused {
			t.Errorf("%s: got %v", header, fault)
		}
	}
}

func TestAReplyRelatesToItsRequestInTheSameAddressing(t *testing.T) {
	draft := soap.Namespace{URI: "http://schemas.xmlsoap.org/ws/2004/08/addressing"}
	recorded := httptest.NewRecorder()
	request := read(t, envelope11, `<MessageID xmlns="`+draft.URI+`" s:mustUnderstand="1">uuid:1</MessageID>`)
	if err := request.Reply(recorded, "urn:done", soap.Gridgate.New("done")); err != nil {
		t.Fatal(err)
	}
	text := recorded.Body.String()
	headers := reread(t, recorded).Headers
	if len(headers) != 2 || !draft.Is(headers[1], "RelatesTo") || headers[1].Text() != "uuid:1" || strings.Contains(text, "mustUnderstand") {
		t.Errorf("got %s", text)
	}
}

func TestUsernameToken(t *testing.T) {
	sent := soap.UsernameToken{Username: "ann", Password: " <p> "}
	message := soap.Message{Body: soap.Gridgate.New("op")}
	message.SignIn(sent)
	received, _ := soap.Read(strings.NewReader(string(message.Marshal())), "", soap.Limits{})
	if got, err := received.UsernameToken(); err != nil || *got != sent {
		t.Errorf("got %+v, %v", got, err)
	}
	digest := `<Security xmlns="` + soap.Security.URI + `"><UsernameToken><Username>ann</Username>` +
		`<Password Type="urn:profile#PasswordDigest">x</Password></UsernameToken></Security>`
	if _, err := read(t, envelope11, digest).UsernameToken(); err == nil || !strings.Contains(err.Error(), "PasswordDigest") {
		t.Errorf("a digest gave %v", err)
	}
}
