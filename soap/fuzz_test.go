package soap_test

import (
	"bytes"
	"testing"

	"github.com/beevik/etree"

	"gridgate/soap"
)

func FuzzMessage(f *testing.F) {
	for _, version := range []soap.Version{soap.V11, soap.V12} {
		message := soap.Message{Version: version, Body: soap.Gridgate.NewText("Ask", "a < b")}
		message.SignIn(soap.UsernameToken{Username: "carol", Password: "secret"})
		f.Add(message.Marshal(), version.ContentType())
	}
	f.Add([]byte(`<?xml version="1.0" encoding="latin1"?><s:Envelope xmlns:s="http://schemas.xmlsoap.org/soap/envelope/"><s:Body><s:Fault a='&#10;'>`+
		`<faultcode>s:Client</faultcode><faultstring><![CDATA[x]]></faultstring><detail><d xmlns="urn:d"/></detail></s:Fault></s:Body></s:Envelope>`), "")
	f.Fuzz(func(t *testing.T, data []byte, contentType string) {
		const nesting = 8
		message, fault := soap.Read(bytes.NewReader(data), contentType, soap.Limits{MaxDepth: nesting})
		if fault != nil {
			if fault.Reason == "" {
				t.Fatal("the fault gives no reason")
			}
			return
		}
		if token, _ := message.UsernameToken(); token != nil && token.Username == "" {
			t.Fatal("a token with no name was taken")
		}
		_ = soap.ReadFault(message.Body)
		if depthOf(message.Body) > nesting-2 {
			t.Fatalf("the body is %d deep", depthOf(message.Body))
		}
		// Replies echo parts of requests, so a part must stand alone.
		echoed := soap.Marshal(soap.Detach(message.Body))
		again, err := soap.Parse(echoed, soap.Limits{})
		if err != nil || again.NamespaceURI() != message.Body.NamespaceURI() || again.Text() != message.Body.Text() {
			t.Fatalf("the echo %q is not the same element: %v", echoed, err)
		}
	})
}

func depthOf(e *etree.Element) (deepest int) {
	for child := range e.ChildElementsSeq() {
		deepest = max(deepest, depthOf(child))
	}
	return deepest + 1
}
