// Package soap reads and writes XML and SOAP 1.1 and 1.2 messages, with WS-Addressing and the UsernameToken
// of WS-Security. It works on etree elements, which keep the prefixes and foreign content that real clients
// depend on.
package soap

import (
	"bytes"
	"encoding/xml"
	"slices"
	"strings"

	"github.com/beevik/etree"
)

// Namespace is an XML namespace and the prefix with which it is written. Reading ignores the prefix.
type Namespace struct{ Prefix, URI string }

var (
	// Gridgate holds what the standards cannot say, in every language and protocol.
	Gridgate = Namespace{"gg", "urn:gridgate:1"}
	// Instance holds xsi:type and xsi:nil.
	Instance = Namespace{"xsi", "http://www.w3.org/2001/XMLSchema-instance"}
)

// New makes an element with no parent.
func (n Namespace) New(tag string) *etree.Element {
	e := etree.NewElement(n.Qualify(tag))
	n.Declare(e)
	return e
}

// Add appends a new element to parent.
func (n Namespace) Add(parent *etree.Element, tag string) *etree.Element {
	e := parent.CreateElement(n.Qualify(tag))
	n.Declare(e)
	return e
}

// AddText appends an element that holds text.
func (n Namespace) AddText(parent *etree.Element, tag, text string) *etree.Element {
	e := n.Add(parent, tag)
	e.SetText(text)
	return e
}

// SetAttr gives e an attribute in this namespace.
func (n Namespace) SetAttr(e *etree.Element, key, value string) {
	n.Declare(e)
	e.CreateAttr(n.Qualify(key), value)
}

// Declare binds the prefix on e, unless it is so bound already.
func (n Namespace) Declare(e *etree.Element) {
	if resolve(e, n.Prefix) != n.URI {
		e.CreateAttr(strings.TrimSuffix("xmlns:"+n.Prefix, ":"), n.URI)
	}
}

// Qualify puts the prefix before a local name.
func (n Namespace) Qualify(local string) string {
	if n.Prefix == "" {
		return local
	}
	return n.Prefix + ":" + local
}

// Is reports whether e, which may be nil, has this name.
func (n Namespace) Is(e *etree.Element, tag string) bool {
	return e != nil && e.Tag == tag && e.NamespaceURI() == n.URI
}

// Children returns the children of parent, which may be nil, that have this name.
func (n Namespace) Children(parent *etree.Element, tag string) []*etree.Element {
	var found []*etree.Element
	for child := range parent.NotNil().ChildElementsSeq() {
		if n.Is(child, tag) {
			found = append(found, child)
		}
	}
	return found
}

// Child returns the first of Children, or nil.
func (n Namespace) Child(parent *etree.Element, tag string) *etree.Element {
	for child := range parent.NotNil().ChildElementsSeq() {
		if n.Is(child, tag) {
			return child
		}
	}
	return nil
}

// Text is the trimmed text of Child, and empty if there is none.
func (n Namespace) Text(parent *etree.Element, tag string) string { return Text(n.Child(parent, tag)) }

// Attr is the trimmed value of an attribute in this namespace, and empty if there is none.
func (n Namespace) Attr(e *etree.Element, key string) string {
	for _, attr := range e.NotNil().Attr {
		if attr.Key == key && attr.Space != "" && resolve(e, attr.Space) == n.URI {
			return strings.TrimSpace(attr.Value)
		}
	}
	return ""
}

// Text is the trimmed text of e, which may be nil.
func Text(e *etree.Element) string { return strings.TrimSpace(e.NotNil().Text()) }

// True reports whether text spells the xsd:boolean true.
func True(text string) bool { return text == "1" || strings.EqualFold(text, "true") }

// Walk calls visit on e and on every element below it, parents first.
func Walk(e *etree.Element, visit func(*etree.Element)) {
	visit(e)
	for child := range e.ChildElementsSeq() {
		Walk(child, visit)
	}
}

// Detach returns a copy of e that means the same in any other place, because it declares the prefixes that
// it inherited.
func Detach(e *etree.Element) *etree.Element {
	detached := e.Copy()
	inherit := func(from *etree.Element, prefix string) {
		if uri := resolve(e.Parent(), prefix); uri != "" && !declares(from, prefix) {
			Namespace{prefix, uri}.Declare(detached)
		}
	}
	// A value such as that of xsi:type may be a qualified name.
	inheritForValue := func(from *etree.Element, value string) {
		if prefix, _, found := strings.Cut(strings.TrimSpace(value), ":"); found && prefix != "" {
			inherit(from, prefix)
		}
	}
	Walk(detached, func(node *etree.Element) {
		inherit(node, node.Space)
		inheritForValue(node, node.Text())
		for _, attr := range node.Attr {
			if attr.Space != "" {
				inherit(node, attr.Space)
			}
			inheritForValue(node, attr.Value)
		}
	})
	return detached
}

// Marshal writes root as a UTF-8 document. A character that XML forbids becomes U+FFFD.
func Marshal(root *etree.Element) []byte {
	const usualBytes = 1 << 10
	out := bytes.NewBuffer(make([]byte, 0, usualBytes))
	write(out, root)
	return out.Bytes()
}

func write(out etree.Writer, root *etree.Element) {
	_, _ = out.WriteString(xml.Header) // it is in memory
	// The canonical forms escape the white space that a parser would otherwise normalise.
	root.WriteTo(out, &etree.WriteSettings{CanonicalText: true, CanonicalAttrVal: true})
	_ = out.WriteByte('\n')
}

// Indent lays out, for people, a tree that has no white space between its elements. It changes no text.
func Indent(root *etree.Element) { indent(root, "\n") }

func indent(e *etree.Element, margin string) {
	children := e.ChildElements()
	if len(children) == 0 {
		return
	}
	for _, child := range slices.Backward(children) {
		e.RemoveChild(child)
	}
	for _, child := range children {
		e.CreateText(margin + "  ")
		e.AddChild(child)
		indent(child, margin+"  ")
	}
	e.CreateText(margin)
}

// resolve finds the namespace that a prefix has at e. The empty prefix is the default namespace's.
func resolve(e *etree.Element, prefix string) string {
	uri, _ := binding(e, prefix)
	return uri
}

func declares(e *etree.Element, prefix string) bool {
	_, found := binding(e, prefix)
	return found
}

func binding(e *etree.Element, prefix string) (uri string, found bool) {
	for ; e != nil; e = e.Parent() {
		for _, attr := range e.Attr {
			if attr.Space == "xmlns" && attr.Key == prefix || prefix == "" && attr.Space == "" && attr.Key == "xmlns" {
				return attr.Value, true
			}
		}
	}
	return "", false
}

// Name is a qualified name.
type Name struct {
	Namespace
	Local string
}

// Name qualifies a local name.
func (n Namespace) Name(local string) Name { return Name{n, local} }

// NameIn reads the qualified name that is e's text. Its URI is empty if the prefix is not declared.
func NameIn(e *etree.Element) Name {
	prefix, local, found := strings.Cut(Text(e), ":")
	if !found {
		prefix, local = "", prefix
	}
	return Name{Namespace{prefix, resolve(e, prefix)}, local}
}

// Equal compares names whatever their prefixes.
func (n Name) Equal(other Name) bool { return n.URI == other.URI && n.Local == other.Local }

func (n Name) String() string { return "{" + n.URI + "}" + n.Local }

// SetIn makes the name e's text.
func (n Name) SetIn(e *etree.Element) {
	n.Declare(e)
	e.SetText(n.Qualify(n.Local))
}

// NewText makes an element with no parent that holds text.
func (n Namespace) NewText(tag, text string) *etree.Element {
	e := n.New(tag)
	e.SetText(text)
	return e
}
