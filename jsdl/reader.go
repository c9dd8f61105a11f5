package jsdl

import (
	"fmt"
	"math"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/beevik/etree"

	"gridgate/soap"
)

// family lists the namespaces whose elements are told apart by local name alone, since real documents mix
// them up and no name has two meanings.
var family = []string{
	Namespace.URI, posix.URI, spmd.URI, credential.URI, soap.Security.URI, gg.URI, "",
	"http://schemas.ggf.org/jsdl/2006/07/jsdl-hpcpa",
	"http://schemas.ogf.org/jsdl/2006/07/jsdl-hpcpa", // UNICORE
	"http://schemas.ogf.org/hpcp/2007/01/fs",         // UNICORE's Credential
	"http://schemas.org.org/hpcp/2007/11/ac",         // BES++
	"urn:gridsam:mpi", "urn:gridsam:myproxy",
}

// use is what a reader has made of an element.
type use int

const (
	unread   use = iota
	opened       // its children must each be read
	consumed     // all of it is accounted for
)

// reader takes elements from a document, and remembers which, so that none is passed over unnoticed. Its
// methods accept nil for an absent element, and keep the first error.
type reader struct {
	uses    map[*etree.Element]use
	escaped bool
	err     error
}

func (r *reader) fail(e *etree.Element, format string, args ...any) {
	if r.err == nil {
		r.err = &Error{Element: e.Tag, Problem: fmt.Sprintf(format, args...)}
	}
}

// all takes the children that have one of the names, in any case.
func (r *reader) all(parent *etree.Element, names ...string) []*etree.Element {
	if parent == nil {
		return nil
	}
	var found []*etree.Element
	for child := range parent.ChildElementsSeq() {
		named := slices.ContainsFunc(names, func(name string) bool { return strings.EqualFold(name, child.Tag) })
		if named && slices.Contains(family, child.NamespaceURI()) {
			r.uses[child] = opened
			found = append(found, child)
		}
	}
	return found
}

// one takes a child that may occur once.
func (r *reader) one(parent *etree.Element, names ...string) *etree.Element {
	found := r.all(parent, names...)
	if len(found) == 0 {
		return nil
	}
	if len(found) > 1 {
		r.fail(found[1], "follows %s in %s, which may hold only one", found[0].Tag, parent.Tag)
	}
	return found[0]
}

// skip takes children that ask for nothing.
func (r *reader) skip(parent *etree.Element, names ...string) {
	for _, child := range r.all(parent, names...) {
		r.uses[child] = consumed
	}
}

// verbatim is the text of e, byte for byte.
func (r *reader) verbatim(e *etree.Element) string { return r.unescape(e, r.content(e)) }

// text is the text of e without the white space around it.
func (r *reader) text(e *etree.Element) string { return r.unescape(e, strings.TrimSpace(r.content(e))) }

func (r *reader) content(e *etree.Element) string {
	if e == nil {
		return ""
	}
	r.uses[e] = consumed
	for child := range e.ChildElementsSeq() {
		r.fail(e, "holds the element %s where text belongs; write < as &lt;", child.Tag)
	}
	return e.Text()
}

func (r *reader) unescape(e *etree.Element, text string) string {
	if !r.escaped {
		return text
	}
	plain, err := url.PathUnescape(text)
	if err != nil {
		r.fail(e, "has a %% that starts no escape, in a document marked gg:escaped")
	}
	return plain
}

// texts takes the children of a name, but for empty ones.
func (r *reader) texts(parent *etree.Element, name string) []string {
	var found []string
	for _, child := range r.all(parent, name) {
		if text := r.text(child); text != "" {
			found = append(found, text)
		}
	}
	return found
}

func (r *reader) path(e *etree.Element) Value {
	return Value{Text: r.text(e), FileSystem: attribute(e, "filesystemName")}
}

// word reads an argument or a variable, in which white space counts unless it is a path.
func (r *reader) word(e *etree.Element) Value {
	if attribute(e, "filesystemName") != "" {
		return r.path(e)
	}
	return Value{Text: r.verbatim(e)}
}

func (r *reader) flag(e *etree.Element) bool {
	text := r.text(e)
	if text != "" && text != "0" && !strings.EqualFold(text, "false") && !soap.True(text) {
		r.fail(e, "is %q, and must be true or false", text)
	}
	return soap.True(text)
}

func (r *reader) number(e *etree.Element, text string) float64 {
	value, err := strconv.ParseFloat(text, 64)
	if err != nil || math.IsNaN(value) {
		if parent := e.Parent(); strings.Contains(e.Tag, "Bound") || strings.EqualFold(e.Tag, "Exact") {
			if e = parent; strings.EqualFold(parent.Tag, "Range") {
				e = parent.Parent()
			}
		}
		r.fail(e, "holds %q, which is not a plain number such as 2048 or 1.5e9", text)
	}
	return value
}

// count reads a whole number, which gSOAP clients write as 1.000000. An empty element gives zero.
func (r *reader) count(e *etree.Element) uint64 {
	text := r.text(e)
	if whole, err := strconv.ParseUint(text, 10, 64); err == nil || text == "" {
		return whole
	}
	value := r.number(e, text)
	if value < 0 || value >= math.MaxUint64 || value != math.Trunc(value) {
		r.fail(e, "is %s, and must be a whole number that is not negative", text)
		return 0
	}
	return uint64(value)
}

// leftovers names the elements below e that nothing took.
func (r *reader) leftovers(e *etree.Element) []string {
	var names []string
	for _, token := range e.Child {
		switch child := token.(type) {
		case *etree.CharData:
			if strings.TrimSpace(child.Data) != "" {
				r.fail(e, "holds text where only elements belong")
			}
		case *etree.Element:
			switch r.uses[child] {
			case unread:
				names = append(names, e.Tag+"/"+child.FullTag())
			case opened:
				names = append(names, r.leftovers(child)...)
			}
		}
	}
	return names
}

// attribute is the trimmed value of an attribute, whatever its case and prefix.
func attribute(e *etree.Element, key string) string {
	for _, attr := range e.NotNil().Attr {
		if strings.EqualFold(attr.Key, key) && attr.Space != "xmlns" {
			return strings.TrimSpace(attr.Value)
		}
	}
	return ""
}
