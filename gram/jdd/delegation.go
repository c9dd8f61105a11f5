package jdd

import (
	"bytes"
	"crypto/x509"
	"encoding/asn1"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/beevik/etree"

	"gridgate/soap"
)

// The namespaces of delegation, which both editions share.
var (
	Delegation = soap.Namespace{Prefix: "deleg", URI: "http://www.globus.org/08/2004/delegationService"}
	Trust      = soap.Namespace{Prefix: "wst", URI: "http://schemas.xmlsoap.org/ws/2004/04/trust"}
)

const (
	tokenElement = "BinarySecurityToken"
	wss          = "http://docs.oasis-open.org/wss/2004/01/oasis-200401-wss-"
)

// AddChain appends a security token that holds certificates as a PKIPath, in the order given.
func AddChain(parent *etree.Element, chain []*x509.Certificate) {
	var path []byte
	for _, cert := range chain {
		path = append(path, cert.Raw...)
	}
	der, _ := asn1.Marshal(asn1.RawValue{Tag: asn1.TagSequence, IsCompound: true, Bytes: path}) // a raw value cannot fail
	token := soap.Security.AddText(parent, tokenElement, base64.StdEncoding.EncodeToString(der))
	token.CreateAttr("EncodingType", wss+"soap-message-security-1.0#Base64Binary")
	token.CreateAttr("ValueType", wss+"x509-token-profile-1.0#X509PKIPathv1")
}

// ReadChain reads the first such token below e, leaf first in whichever order it was sent.
func ReadChain(e *etree.Element) ([]*x509.Certificate, error) {
	token := e.NotNil().FindElement(".//" + tokenElement)
	if token == nil {
		return nil, errors.New("there is no " + tokenElement)
	}
	var path asn1.RawValue
	var chain []*x509.Certificate
	der, err := base64.StdEncoding.DecodeString(strings.Join(strings.Fields(token.Text()), ""))
	if err == nil {
		_, err = asn1.Unmarshal(der, &path)
	}
	if err == nil {
		chain, err = x509.ParseCertificates(path.Bytes)
	}
	if err != nil || len(chain) == 0 {
		return nil, fmt.Errorf("the %s is not a PKIPath of certificates in base64", tokenElement)
	}
	if len(chain) > 1 && bytes.Equal(chain[1].RawIssuer, chain[0].RawSubject) {
		slices.Reverse(chain)
	}
	return chain, nil
}
