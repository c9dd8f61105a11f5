package directory

import (
	"slices"
	"strings"

	"github.com/go-ldap/ldap/v3"
)

// Entry is one node of a directory. Its first attribute, which has one value, names it under its parent.
type Entry struct {
	Classes    []string
	Attributes []Attribute
	Children   []Entry
}

// Attribute is left out if it has no value that is not empty.
type Attribute struct {
	Name   string
	Values []string
}

// Tree is a directory that is ready to be searched. It never changes.
type Tree struct {
	schema Schema
	// byPath has the root DSE under the empty path.
	byPath map[string]*node
}

type node struct {
	dn       string
	parent   *node
	children []*node
	// naming is the attribute in the entry's own part of its DN.
	naming     *attribute
	attributes []*attribute
	byKey      map[string]*attribute
	// encoded is the whole entry, as most searches want it.
	encoded []byte
}

type attribute struct {
	Attribute
	key    string
	rule   Rule
	normal []string
	// operational attributes are returned only when they are asked for.
	operational bool
}

// NewTree has a naming context for each root.
func NewTree(schema Schema, roots ...Entry) *Tree {
	t, top := &Tree{schema: schema, byPath: map[string]*node{}}, &node{byKey: map[string]*attribute{}}
	var contexts []string
	for _, root := range roots {
		contexts = append(contexts, t.add(nil, "", root).dn)
	}
	top.add(schema, Attribute{"objectClass", []string{topClass}})
	top.encoded = top.encode(selection{user: true})
	for _, a := range []Attribute{{"namingContexts", contexts}, {"supportedLDAPVersion", []string{"3"}}, {"supportedExtension", []string{whoAmI}}} {
		top.add(schema, a).operational = true
	}
	t.byPath[""] = top
	return t
}

func (t *Tree) add(parent *node, parentPath string, e Entry) *node {
	n := &node{parent: parent, byKey: map[string]*attribute{}}
	n.add(t.schema, Attribute{"objectClass", e.Classes})
	for _, a := range e.Attributes {
		n.add(t.schema, a)
	}
	n.naming = n.attributes[1]
	if n.dn = n.naming.Name + "=" + ldap.EscapeDN(n.naming.Values[0]); parent != nil {
		n.dn += "," + parent.dn
	}
	n.encoded = n.encode(selection{user: true})
	path := pathBelow(parentPath, n.naming.key, n.naming.normal[0])
	t.byPath[path] = n
	for _, child := range e.Children {
		n.children = append(n.children, t.add(n, path, child))
	}
	return n
}

func pathBelow(path, key, normal string) string {
	return path + "," + key + "=" + ldap.EscapeDN(normal)
}

func (n *node) add(schema Schema, given Attribute) *attribute {
	a := &attribute{Attribute: Attribute{Name: given.Name}, key: strings.ToLower(given.Name)}
	a.rule = schema.ruleOf(a.key)
	for _, value := range given.Values {
		if value != "" {
			a.Values, a.normal = append(a.Values, value), append(a.normal, a.rule.normal(value))
		}
	}
	if len(a.Values) > 0 {
		n.attributes, n.byKey[a.key] = append(n.attributes, a), a
	}
	return a
}

// find returns an entry, or a result that names the nearest one above it.
func (t *Tree) find(dn string) (*node, result) {
	parsed, err := ldap.ParseDN(dn)
	if err != nil {
		return nil, result{code: ldap.LDAPResultInvalidDNSyntax, message: "invalid DN"}
	}
	found, path, missing := t.byPath[""], "", false
	for _, rdn := range slices.Backward(parsed.RDNs) {
		key := strings.ToLower(rdn.Attributes[0].Type)
		if missing = missing || len(rdn.Attributes) > 1; missing {
			break
		}
		path = pathBelow(path, key, t.schema.ruleOf(key).normal(rdn.Attributes[0].Value))
		if missing = t.byPath[path] == nil; !missing {
			found = t.byPath[path]
		}
	}
	if missing {
		return nil, result{code: ldap.LDAPResultNoSuchObject, matched: found.dn}
	}
	return found, result{}
}

// walk visits the entries in a scope, parents first, until visit returns false.
func (n *node) walk(scope int, visit func(*node) bool) bool {
	if (scope == ldap.ScopeBaseObject || scope == ldap.ScopeWholeSubtree) && !visit(n) {
		return false
	}
	below := ldap.ScopeWholeSubtree
	switch scope {
	case ldap.ScopeBaseObject:
		return true
	case ldap.ScopeSingleLevel:
		below = ldap.ScopeBaseObject
	}
	return !slices.ContainsFunc(n.children, func(child *node) bool { return !child.walk(below, visit) })
}

// selection is a search's attribute list.
type selection struct {
	user, operational, typesOnly bool
	keys                         map[string]bool
}

// encode gives a SearchResultEntry.
func (n *node) encode(s selection) []byte {
	if s.user && !s.typesOnly && n.encoded != nil && n.dn != "" {
		return n.encoded
	}
	var list, values []byte
	for _, a := range n.attributes {
		if wanted := s.keys[a.key] || (a.operational && s.operational) || (!a.operational && s.user); !wanted {
			continue
		}
		if values = values[:0]; !s.typesOnly {
			for _, value := range a.Values {
				values = appendText(values, value)
			}
		}
		list = appendValue(list, tagSequence, appendText(nil, a.Name), appendValue(nil, tagSet, values))
	}
	return appendValue(nil, operationTag(ldap.ApplicationSearchResultEntry), appendText(nil, n.dn), appendValue(nil, tagSequence, list))
}
