package jsdl

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/beevik/etree"

	"gridgate/internal/xmlpath"
	"gridgate/soap"
)

var substringCall = regexp.MustCompile(`(?s)^(?:fn:)?substring\s*\((.+?),\s*(\d{1,9})\s*(?:,\s*(\d{1,9})\s*)?\)$`)

// unescapeQuietly is for an element that may never be read, and so cannot be at fault.
func (r *reader) unescapeQuietly(e *etree.Element) string {
	return (&reader{escaped: r.escaped}).unescape(e, e.Text())
}

// match finds the place that a DocumentNode names.
func (p *planter) match(node *etree.Element) place {
	if p.nodes++; p.nodes > maxDocumentNodes {
		p.fail(node, "occurs more often than the limit of %d", maxDocumentNodes)
	}
	match, prefixes := node.SelectElement("Match"), map[string]string{}
	if match == nil || len(node.SelectElements("Match")) > 1 {
		p.fail(node, "needs one Match")
		return place{}
	}
	for _, binding := range node.SelectElements("NamespaceBinding") {
		prefixes[attribute(binding, "prefix")] = attribute(binding, "ns")
	}
	path, call := soap.Text(match), substringCall.FindStringSubmatch(soap.Text(match))
	if call != nil {
		path = call[1]
	}
	e := p.firstText(match, path, prefixes)
	if e == nil {
		return place{}
	}
	at := place{e, 0, utf8.RuneCountInString(e.Text())}
	if call == nil {
		return at
	}
	first, _ := strconv.Atoi(call[2]) // the pattern has only digits
	if at.start = first - 1; at.start < 0 || at.start > at.end {
		p.fail(match, "%.200q starts outside the %d characters of %s, which count from 1", soap.Text(match), at.end, e.Tag)
	}
	if length, err := strconv.Atoi(call[3]); err == nil {
		at.end = min(at.end, at.start+length)
	}
	return at
}

// firstText is the element that comes first in the document, of those that a path selects.
func (p *planter) firstText(match *etree.Element, path string, prefixes map[string]string) *etree.Element {
	query, err := xmlpath.Compile(path, prefixes)
	if err != nil {
		p.fail(match, "%.200q is not valid XPath 1.0 with the prefixes of its NamespaceBindings: %v", path, err)
		return nil
	}
	nodes, err := query.Select(p.root, &p.budget)
	if err != nil {
		p.fail(match, "%.200q cannot be evaluated: %v", path, err)
		return nil
	}
	if len(nodes) == 0 {
		p.fail(match, "%.200q matches nothing in the document", path)
		return nil
	}
	switch first := slices.MinFunc(nodes, func(a, b xmlpath.Node) int { return p.order[a.Element] - p.order[b.Element] }); {
	case first.Kind == xmlpath.Computed:
		p.fail(match, "%.200q is neither a path nor substring(PATH, START, LENGTH) with whole numbers", path)
	case first.Kind == xmlpath.Attribute:
		p.unsupported(first.Element, "has an attribute that %.200q matches, and only an element's text can be swept", path)
	case !isSweepable(first.Element):
		p.unsupported(first.Element, "is matched by %.200q, and cannot be swept: only %s can", path, strings.Join(sweepable, ", "))
	default:
		return first.Element
	}
	return nil
}
