package soap

import (
	"fmt"
	"strings"

	"github.com/beevik/etree"
)

// Code says whose fault it is, in SOAP 1.1's words.
type Code string

// The fault codes.
const (
	Client          Code = "Client" // the same request would fail again
	Server          Code = "Server" // it may work later
	MustUnderstand  Code = "MustUnderstand"
	VersionMismatch Code = "VersionMismatch"
)

// codes12 holds the codes that SOAP 1.2 renamed.
var codes12 = map[Code]string{Client: "Sender", Server: "Receiver"}

// unqualified is the namespace of the parts of a SOAP 1.1 fault.
var unqualified = Namespace{}

// Fault is a SOAP fault of either version.
type Fault struct {
	Code   Code
	Reason string
	// Detail is the element that types the fault. It may be nil.
	Detail *etree.Element
}

// Faultf makes a fault with no detail.
func Faultf(code Code, format string, args ...any) *Fault {
	return &Fault{Code: code, Reason: fmt.Sprintf(format, args...)}
}

func (f *Fault) Error() string { return f.Reason }

// Fill writes the fault into e in the form of SOAP 1.1, which some protocols use inside their own replies.
func (f *Fault) Fill(e *etree.Element) {
	envelopes[V11].Declare(e)
	unqualified.AddText(e, "faultcode", envelopes[V11].Qualify(string(f.Code)))
	unqualified.AddText(e, "faultstring", f.Reason)
	if f.Detail != nil {
		unqualified.Add(e, "detail").AddChild(f.Detail.Copy())
	}
}

func (f *Fault) element(version Version) *etree.Element {
	envelope := envelopes[version]
	e := envelope.New("Fault")
	if version == V11 {
		f.Fill(e)
		return e
	}
	code, renamed := codes12[f.Code]
	if !renamed {
		code = string(f.Code)
	}
	envelope.AddText(envelope.Add(e, "Code"), "Value", envelope.Qualify(code))
	envelope.AddText(envelope.Add(e, "Reason"), "Text", f.Reason).CreateAttr("xml:lang", "en")
	if f.Detail != nil {
		envelope.Add(e, "Detail").AddChild(f.Detail.Copy())
	}
	return e
}

// Fault returns the fault that the message carries, or nil.
func (m *Message) Fault() *Fault {
	if !envelopes[m.Version].Is(m.Body, "Fault") {
		return nil
	}
	return ReadFault(m.Body)
}

// ReadFault reads the parts of a fault of either version from e, whatever their namespace.
func ReadFault(e *etree.Element) *Fault {
	fault := &Fault{}
	for part := range e.ChildElementsSeq() {
		switch part.Tag {
		case "faultcode":
			fault.Code = readCode(Text(part))
		case "Code":
			fault.Code = readCode(Text(part.SelectElement("Value")))
		case "faultstring":
			fault.Reason = Text(part)
		case "Reason":
			fault.Reason = Text(part.SelectElement("Text"))
		case "detail", "Detail":
			if details := part.ChildElements(); len(details) > 0 {
				fault.Detail = Detach(details[0])
			}
		}
	}
	if fault.Reason == "" {
		fault.Reason = strings.TrimSpace("the service gave no reason for its fault " + fault.Detail.NotNil().Tag)
	}
	return fault
}

// readCode drops the prefix, and the refinement that SOAP 1.1 allows after a dot.
func readCode(qualified string) Code {
	local, _, _ := strings.Cut(qualified[strings.IndexByte(qualified, ':')+1:], ".")
	for code, name := range codes12 {
		if name == local {
			return code
		}
	}
	return Code(local)
}
