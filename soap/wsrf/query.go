package wsrf

import (
	"github.com/beevik/etree"

	"gridgate/internal/xmlpath"
	"gridgate/soap"
)

// XPathDialect is the one dialect of QueryResourceProperties.
const XPathDialect = "http://www.w3.org/TR/1999/REC-xpath-19991116"

// maxSteps bounds a query's cost, since anybody may query some resources.
const maxSteps = 500_000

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

func compile(e *etree.Element) (*xmlpath.Query, error) {
	text, prefixes := soap.Text(e), map[string]string{}
	for ; e != nil; e = e.Parent() {
		for _, attr := range e.Attr {
			if _, nearer := prefixes[attr.Key]; attr.Space == "xmlns" && !nearer {
				prefixes[attr.Key] = attr.Value
			}
		}
	}
	return xmlpath.Compile(text, prefixes)
}

func evaluate(query *xmlpath.Query, document, reply *etree.Element) error {
	nodes, err := query.Select(document, &xmlpath.Budget{Steps: maxSteps})
	for _, node := range nodes {
		if node.Kind == xmlpath.Element {
			reply.AddChild(soap.Detach(node.Element))
		} else {
			reply.CreateText(node.Text)
		}
	}
	return err
}
