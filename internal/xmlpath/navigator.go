package xmlpath

import (
	"strings"

	"github.com/antchfx/xpath"
	"github.com/beevik/etree"

	"gridgate/soap"
)

// navigator is an xpath.NodeNavigator that counts its steps, over a tree of only elements and text.
type navigator struct {
	root *etree.Element
	at   etree.Token
	// attr is the index of the attribute of at, or -1 for at itself.
	attr   int
	budget *Budget
}

func (n *navigator) spend(steps int) { n.budget.spend(steps) }

// element is an empty one if the navigator is at text.
func (n *navigator) element() *etree.Element {
	e, _ := n.at.(*etree.Element)
	return e.NotNil()
}

func (n *navigator) NodeType() xpath.NodeType {
	switch _, isElement := n.at.(*etree.Element); {
	case n.attr >= 0:
		return xpath.AttributeNode
	case n.at == etree.Token(n.root):
		return xpath.RootNode
	case isElement:
		return xpath.ElementNode
	}
	return xpath.TextNode
}

func (n *navigator) name() (prefix, local string) {
	n.spend(1)
	if e := n.element(); n.attr < 0 {
		return e.Space, e.Tag
	}
	attr := n.element().Attr[n.attr]
	return attr.Space, attr.Key
}

func (n *navigator) LocalName() string {
	_, local := n.name()
	return local
}

func (n *navigator) Prefix() string {
	prefix, _ := n.name()
	return prefix
}

func (n *navigator) NamespaceURL() string {
	if n.attr >= 0 {
		return n.element().Attr[n.attr].NamespaceURI()
	}
	return n.element().NamespaceURI()
}

func (n *navigator) Value() string {
	var text strings.Builder
	if data, isText := n.at.(*etree.CharData); isText {
		text.WriteString(data.Data)
	} else if n.attr >= 0 {
		text.WriteString(n.element().Attr[n.attr].Value)
	} else {
		soap.Walk(n.element(), func(e *etree.Element) {
			n.spend(1)
			text.WriteString(e.Text())
		})
	}
	n.spend(1 + text.Len()/64)
	return text.String()
}

func (n *navigator) Copy() xpath.NodeNavigator {
	n.spend(1)
	return new(*n)
}

func (n *navigator) MoveToRoot() { n.at, n.attr = n.root, -1 }

func (n *navigator) MoveToParent() bool {
	if n.spend(1); n.attr >= 0 {
		n.attr = -1
		return true
	}
	if n.at.Parent() == nil {
		return false
	}
	n.at = n.at.Parent()
	return true
}

func (n *navigator) MoveToNextAttribute() bool {
	for i, attrs := n.attr+1, n.element().Attr; i < len(attrs); i++ {
		if n.spend(1); attrs[i].Space != "xmlns" && attrs[i].Key != "xmlns" {
			n.attr = i
			return true
		}
	}
	return false
}

func (n *navigator) moveTo(parent *etree.Element, index int) bool {
	if n.spend(1); n.attr >= 0 || parent == nil || index < 0 || index >= len(parent.Child) {
		return false
	}
	n.at = parent.Child[index]
	return true
}

func (n *navigator) MoveToChild() bool    { return n.moveTo(n.element(), 0) }
func (n *navigator) MoveToFirst() bool    { return n.at.Index() > 0 && n.moveTo(n.at.Parent(), 0) }
func (n *navigator) MoveToNext() bool     { return n.moveTo(n.at.Parent(), n.at.Index()+1) }
func (n *navigator) MoveToPrevious() bool { return n.moveTo(n.at.Parent(), n.at.Index()-1) }

func (n *navigator) MoveTo(other xpath.NodeNavigator) bool {
	target, ours := other.(*navigator)
	if ours {
		*n = *target
	}
	return ours
}
