// Package xmlpath evaluates strangers' XPath 1.0 at a bounded cost.
package xmlpath

import (
	"errors"
	"fmt"
	"regexp"

	"github.com/antchfx/xpath"
	"github.com/beevik/etree"

	"gridgate/soap"
)

const maxExpressionBytes = 2048

// laterFunctions are the library's from XPath 2.0 whose results can grow without reading the tree.
var laterFunctions = regexp.MustCompile(`(replace|matches|string-join)\s*\(`)

// Budget is what some queries may cost between them.
type Budget struct {
	// Steps counts moves in the tree, and each 64 bytes of text that are read or returned.
	Steps int
	spent int
}

func (b *Budget) spend(steps int) {
	if b.spent += steps; b.spent > b.Steps {
		panic(fmt.Errorf("the query takes more than the limit of %d steps", b.Steps))
	}
}

// Query is an expression that has been compiled.
type Query struct{ expression *xpath.Expr }

// Compile reads an expression, whose prefixes must all be bound.
func Compile(text string, prefixes map[string]string) (*Query, error) {
	if len(text) > maxExpressionBytes {
		return nil, fmt.Errorf("it is longer than the limit of %d bytes", maxExpressionBytes)
	}
	if function := laterFunctions.FindStringSubmatch(text); function != nil {
		return nil, fmt.Errorf("it uses %s()", function[1])
	}
	expression, err := xpath.CompileWithNS(text, prefixes)
	return &Query{expression}, err
}

// Kind is that of a Node.
type Kind int

// The kinds.
const (
	Element Kind = iota
	Text
	Attribute
	Computed // a string, a number or a truth, which is in no document
)

// Node is a part of a query's result.
type Node struct {
	Kind Kind
	// Element is the node, or the one that holds it. Text is the value of a node that is no element.
	Element *etree.Element
	Text    string
}

// Select evaluates the query. The document loses any parent.
func (q *Query) Select(document *etree.Element, budget *Budget) (nodes []Node, err error) {
	// The library has no other way to be stopped, and also panics on arguments of the wrong type.
	defer func() {
		if cause := recover(); cause != nil {
			nodes, err = nil, errors.New(fmt.Sprint(cause))
		}
	}()
	root := &etree.NewDocumentWithRoot(document).Element
	result := q.expression.Evaluate(&navigator{root: root, at: root, attr: -1, budget: budget})
	found, isNodes := result.(*xpath.NodeIterator)
	if !isNodes {
		return []Node{{Kind: Computed, Text: fmt.Sprint(result)}}, nil
	}
	for seen := map[navigator]bool{}; found.MoveNext(); {
		if n, _ := found.Current().(*navigator); !seen[*n] { // the library only copies ours
			seen[*n], nodes = true, append(nodes, n.node(document))
		}
	}
	return nodes, nil
}

func (n *navigator) node(document *etree.Element) Node {
	e := n.element()
	switch n.NodeType() {
	case xpath.AttributeNode:
		return Node{Attribute, e, n.Value()}
	case xpath.TextNode:
		return Node{Text, n.at.Parent(), n.Value()}
	case xpath.RootNode:
		e = document
	}
	soap.Walk(e, func(part *etree.Element) { n.spend(10 + len(part.Text())/64) })
	return Node{Kind: Element, Element: e}
}
