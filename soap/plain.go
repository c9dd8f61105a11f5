package soap

import (
	"encoding/xml"
	"strings"
)

// plainReader reads the XML that nearly every client sends, several times as fast as package xml and with no copying.
// That is ASCII with no comment, CDATA, carriage return or numeric reference. It names no fault: whatever it cannot
// read is read again by package xml.
type plainReader struct {
	rest  string
	tree  *builder
	attrs []xml.Attr
}

var (
	plainDeclarations = []string{`<?xml version="1.0" encoding="UTF-8"?>`, `<?xml version="1.0" encoding="utf-8"?>`, `<?xml version='1.0' encoding='UTF-8'?>`,
		`<?xml version='1.0' encoding='utf-8'?>`, `<?xml version="1.0"?>`}
	entities = strings.NewReplacer("&lt;", "<", "&gt;", ">", "&amp;", "&", "&quot;", `"`, "&apos;", "'")
)

// readPlain reports whether the tree is complete.
func readPlain(text string, tree *builder) bool {
	for i := range len(text) {
		if c := text[i]; c > '~' || (c < ' ' && c != '\n' && c != '\t') {
			return false
		}
	}
	r := plainReader{rest: text, tree: tree}
	for _, declaration := range plainDeclarations {
		if r.skip(declaration) {
			break
		}
	}
	for r.rest != "" {
		var sound bool
		switch {
		case r.skip("</"):
			name, named := r.name()
			sound = named && r.skip(">") && tree.end(name) == nil
		case r.skip("<"):
			sound = r.element()
		default:
			sound = r.text()
		}
		if !sound {
			return false
		}
	}
	return tree.finish() == nil
}

func (r *plainReader) skip(prefix string) (found bool) {
	r.rest, found = strings.CutPrefix(r.rest, prefix)
	return found
}

func (r *plainReader) skipSpace() {
	for r.rest != "" && r.rest[0] <= ' ' {
		r.rest = r.rest[1:]
	}
}

func (r *plainReader) word() (word string) {
	for i := range len(r.rest) {
		c := r.rest[i]
		starts := (c|0x20 >= 'a' && c|0x20 <= 'z') || c == '_'
		if follows := (c >= '0' && c <= '9') || c == '-' || c == '.'; !starts && (i == 0 || !follows) {
			word, r.rest = r.rest[:i], r.rest[i:]
			break
		}
	}
	return word
}

// name gives one with its prefix, and skips the space after it.
func (r *plainReader) name() (name string, sound bool) {
	from := r.rest
	if sound = r.word() != ""; r.skip(":") {
		sound = sound && r.word() != ""
	}
	name = from[:len(from)-len(r.rest)]
	r.skipSpace()
	return name, sound
}

func (r *plainReader) element() bool {
	name, sound := r.name()
	for r.attrs = r.attrs[:0]; sound && len(r.attrs) <= maxAttributesInScope; sound = r.attribute() {
		if empty := r.skip("/>"); empty || r.skip(">") {
			return r.tree.start(name, r.attrs) == nil && (!empty || r.tree.end(name) == nil)
		}
	}
	return false
}

func (r *plainReader) attribute() bool {
	name, named := r.name()
	if !named || !r.skip("=") || r.rest == "" || (r.rest[0] != '"' && r.rest[0] != '\'') {
		return false
	}
	quoted, rest, closed := strings.Cut(r.rest[1:], r.rest[:1])
	value, sound := unescape(quoted)
	r.rest, r.attrs = rest, append(r.attrs, xml.Attr{Name: xml.Name{Local: name}, Value: value})
	r.skipSpace()
	return closed && sound && !strings.Contains(quoted, "<")
}

func (r *plainReader) text() bool {
	length := strings.IndexByte(r.rest, '<')
	if length < 0 {
		length = len(r.rest)
	}
	text, sound := unescape(r.rest[:length])
	r.rest = r.rest[length:]
	return sound && r.tree.text(text) == nil
}

func unescape(escaped string) (text string, sound bool) {
	if sound = !strings.Contains(escaped, "]]>"); !strings.Contains(escaped, "&") {
		return escaped, sound
	}
	text = entities.Replace(escaped)
	return text, sound && strings.Count(text, "&") == strings.Count(escaped, "&amp;")
}
