package wsrf

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/antchfx/xpath"
	"github.com/beevik/etree"

	"gridgate/soap"
)

// XPathDialect is the one dialect of QueryResourceProperties.
const XPathDialect = "http://www.w3.org/TR/1999/REC-xpath-19991116"

// Anybody may query some resources, so a query's cost is bounded. A step is a move in the tree, or 64 bytes of
// text that is read or returned.
const (
	maxExpressionBytes = 2048
	maxSteps           = 500_000
)

var (
	errTooCostly = fmt.Errorf("the query takes more than the limit of %d steps", maxSteps)
	// laterFunctions are the library's from XPath 2.0 whose results can grow without reading the tree.
	laterFunctions = regexp.MustCompile(`(replace|matches|string-join)\s*\(`)
)

func (r *Resource) query(g *Generation, request, reply *etree.Element) error {
	e := request.SelectElement("QueryExpression").NotNil()
	if dialect := e.SelectAttrValue("Dialect", ""); dialect != XPathDialect {
		return g.Fault(g.Properties.Name("UnknownQueryExpressionDialectFault"), "the query's dialect is %.200q, and must be %s", dialect, XPathDialect)
	}
	expression, err := compile(e)
	if err != nil {
		return g.Fault(g.Properties.Name("InvalidQueryExpressionFault"), "the query is not valid XPath 1.0: %v", err)
	}
	if err := evaluate(expression, r.document(g), reply); err != nil {
		return g.Fault(g.Properties.Name("QueryEvaluationErrorFault"), "%v", err)
	}
	return nil
}

func compile(e *etree.Element) (*xpath.Expr, error) {
	text, prefixes := soap.Text(e), map[string]string{}
	if len(text) > maxExpressionBytes {
		return nil, fmt.Errorf("it is longer than the limit of %d bytes", maxExpressionBytes)
	}
	if function := laterFunctions.FindStringSubmatch(text); function != nil {
		return nil, fmt.Errorf("it uses %s()", function[1])
	}
	for ; e != nil; e = e.Parent() {
		for _, attr := range e.Attr {
			if _, nearer := prefixes[attr.Key]; attr.Space == "xmlns" && !nearer {
				prefixes[attr.Key] = attr.Value
			}
		}
	}
	return xpath.CompileWithNS(text, prefixes)
}

func evaluate(expression *xpath.Expr, document, reply *etree.Element) (err error) {
	// The library has no other way to be stopped, and also panics on arguments of the wrong type.
	defer func() {
		if cause := recover(); cause != nil {
			err = errors.New(fmt.Sprint(cause))
		}
	}()
	root := etree.NewDocumentWithRoot(document)
	start := &navigator{root: &root.Element, at: &root.Element, attr: -1, steps: new(int)}
	result := expression.Evaluate(start)
	nodes, isNodes := result.(*xpath.NodeIterator)
	if !isNodes {
		reply.SetText(fmt.Sprint(result))
		return nil
	}
	type node struct {
		token etree.Token
		attr  int
	}
	for seen := map[node]bool{}; nodes.MoveNext(); {
		n, _ := nodes.Current().(*navigator) // the library only copies ours
		if seen[node{n.at, n.attr}] {
			continue
		}
		seen[node{n.at, n.attr}] = true
		e, isElement := n.at.(*etree.Element)
		if !isElement || n.attr >= 0 {
			reply.CreateText(n.Value())
			continue
		}
		if e == n.root {
			e = document
		}
		soap.Walk(e, func(part *etree.Element) { n.spend(10 + len(part.Text())/64) })
		reply.AddChild(soap.Detach(e))
	}
	return nil
}

// navigator is an xpath.NodeNavigator that counts its steps, over a tree of only elements and text.
type navigator struct {
	root *etree.Element
	at   etree.Token
	// attr is the index of the attribute of at, or -1 for at itself.
	attr  int
	steps *int
}

func (n *navigator) spend(steps int) {
	if *n.steps += steps; *n.steps > maxSteps {
		panic(errTooCostly)
	}
}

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
