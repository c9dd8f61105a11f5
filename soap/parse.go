package soap

import (
	"bytes"
	"cmp"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/beevik/etree"
	"golang.org/x/net/html/charset"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Limits bounds a document. A zero field takes the default.
type Limits struct {
	// MaxBytes is 16 MiB by default.
	MaxBytes int64
	// MaxDepth counts nested elements, and is 100 by default.
	MaxDepth int
	// BytesSetting and DepthSetting name the settings behind the limits, for a refusal to quote.
	BytesSetting, DepthSetting string
}

func (l Limits) withDefaults() Limits {
	l.MaxBytes, l.MaxDepth = cmp.Or(l.MaxBytes, 16<<20), cmp.Or(l.MaxDepth, 100)
	return l
}

func quoteSetting(name string) string {
	if name == "" {
		return ""
	}
	return " (" + name + ")"
}

// These bounds are far beyond any real document. Without them a small one could cost much memory or time,
// since a node is larger than its markup, and a prefix is resolved by searching the attributes above it.
const (
	maxAttributesInScope = 256
	maxNamespaceBytes    = 512
	minBytesPerNode      = 16
)

// maxPlainBytes bounds the text that a tree keeps alive by sharing it, and the work that may be done twice.
const maxPlainBytes = 64 << 10

// Parse reads a document in any encoding that it declares or marks, and returns its root. It refuses a DTD
// and an undeclared prefix, and leaves out comments and processing instructions.
func Parse(data []byte, limits Limits) (*etree.Element, error) { return parse(data, "", limits) }

// parse takes the charset that the transport names, if any. It outranks the document's declaration, and a
// byte order mark outranks both.
func parse(data []byte, label string, limits Limits) (*etree.Element, error) {
	limits = limits.withDefaults()
	if int64(len(data)) > limits.MaxBytes {
		return nil, fmt.Errorf("the document is larger than the limit of %d bytes%s", limits.MaxBytes, quoteSetting(limits.BytesSetting))
	}
	if tree := (builder{limits: limits}); (label == "" || strings.EqualFold(label, "utf-8")) && len(data) <= maxPlainBytes && readPlain(string(data), &tree) {
		return tree.root, nil
	}
	var fallback transform.Transformer = transform.Nop
	if encoding, name := charset.Lookup(label); encoding != nil && name != "utf-8" {
		fallback = encoding.NewDecoder()
	}
	text := data
	if plain := fallback == transform.Nop && bytes.HasPrefix(data, []byte("<")); !plain {
		var err error
		if text, _, err = transform.Bytes(unicode.BOMOverride(fallback), data); err != nil {
			return nil, fmt.Errorf("the document's encoding is broken: %w", err)
		}
	}
	decoder := xml.NewDecoder(bytes.NewReader(text))
	decoder.CharsetReader = func(declared string, rest io.Reader) (io.Reader, error) {
		// A declaration of UTF-16 that could be read thus far describes what the text once was.
		if !bytes.Equal(text, data) || strings.HasPrefix(strings.ToLower(declared), "utf-16") {
			return rest, nil
		}
		return charset.NewReaderLabel(declared, rest)
	}
	tree := builder{limits: limits}
	if err := tree.read(decoder); err != nil {
		if syntax, ok := errors.AsType[*xml.SyntaxError](err); ok {
			err = errors.New("malformed XML: " + syntax.Msg)
		}
		line, _ := decoder.InputPos()
		return nil, fmt.Errorf("line %d: %w", line, err)
	}
	return tree.root, nil
}

// builder grows a tree from tokens. etree's own reader checks no limit or prefix, and names no line.
type builder struct {
	limits     Limits
	root, open *etree.Element

	depth, attributesInScope int
	nodes                    int64
}

func (b *builder) read(decoder *xml.Decoder) error {
	for {
		token, err := decoder.RawToken()
		if errors.Is(err, io.EOF) {
			return b.finish()
		}
		switch token := token.(type) {
		case xml.StartElement:
			for i, attr := range token.Attr {
				token.Attr[i].Name = xml.Name{Local: fullName(attr.Name)}
			}
			err = b.start(fullName(token.Name), token.Attr)
		case xml.EndElement:
			err = b.end(fullName(token.Name))
		case xml.CharData:
			err = b.text(string(token))
		case xml.Directive:
			err = errors.New("XML with a DTD (DOCTYPE) is refused")
		}
		if err != nil {
			return err
		}
	}
}

func (b *builder) count(nodes int) error {
	most := max(b.limits.MaxBytes/minBytesPerNode, 1<<16)
	if b.nodes += int64(nodes); b.nodes > most {
		return fmt.Errorf("the document passes the limit of %d elements and attributes, texts included%s", most, quoteSetting(b.limits.BytesSetting))
	}
	return nil
}

// start takes names with their prefixes, the attributes' in Local.
func (b *builder) start(name string, attrs []xml.Attr) error {
	b.depth++
	b.attributesInScope += len(attrs)
	if err := b.count(1 + len(attrs)); err != nil {
		return err
	}
	switch {
	case b.depth > b.limits.MaxDepth:
		return fmt.Errorf("elements are nested deeper than the limit of %d%s", b.limits.MaxDepth, quoteSetting(b.limits.DepthSetting))
	case b.attributesInScope > maxAttributesInScope:
		return fmt.Errorf("<%s> and its parents pass the limit of %d attributes", name, maxAttributesInScope)
	case b.open != nil:
		b.open = b.open.CreateElement(name)
	case b.root != nil:
		return fmt.Errorf("malformed XML: <%s> follows the root element", name)
	default:
		b.root = etree.NewElement(name)
		b.open = b.root
	}
	for i, attr := range attrs {
		// gSOAP repeats xmlns in an element that it echoes, which with the same value can mean only one thing.
		if slices.ContainsFunc(attrs[:i], func(other xml.Attr) bool { return other.Name == attr.Name && other.Value != attr.Value }) {
			return fmt.Errorf("malformed XML: <%s> has the attribute %s twice", name, attr.Name.Local)
		}
		b.open.CreateAttr(attr.Name.Local, attr.Value)
	}
	b.attributesInScope -= len(attrs) - len(b.open.Attr)
	return checkNamespaces(b.open)
}

func checkNamespaces(e *etree.Element) error {
	undeclared := func(prefix string) bool {
		return prefix != "" && prefix != "xml" && prefix != "xmlns" && resolve(e, prefix) == ""
	}
	if undeclared(e.Space) {
		return fmt.Errorf("the prefix of <%s> is not declared: add xmlns:%s", e.FullTag(), e.Space)
	}
	for _, attr := range e.Attr {
		if undeclared(attr.Space) {
			return fmt.Errorf("the prefix of %s in <%s> is not declared: add xmlns:%s", attr.FullKey(), e.FullTag(), attr.Space)
		}
		if (attr.Space == "xmlns" || attr.Key == "xmlns") && len(attr.Value) > maxNamespaceBytes {
			return fmt.Errorf("a namespace of <%s> is longer than the limit of %d bytes", e.FullTag(), maxNamespaceBytes)
		}
	}
	return nil
}

func (b *builder) end(name string) error {
	switch {
	case b.open == nil:
		return fmt.Errorf("malformed XML: </%s> closes nothing", name)
	case b.open.FullTag() != name:
		return fmt.Errorf("malformed XML: <%s> is closed by </%s>", b.open.FullTag(), name)
	}
	b.depth--
	b.attributesInScope -= len(b.open.Attr)
	b.open = b.open.Parent()
	return nil
}

func (b *builder) text(text string) error {
	if b.open != nil {
		b.open.CreateText(text)
		return b.count(1)
	}
	if strings.TrimSpace(text) != "" {
		return errors.New("malformed XML: there is text outside the root element")
	}
	return nil
}

func (b *builder) finish() error {
	switch {
	case b.root == nil:
		return errors.New("the document is empty")
	case b.open != nil:
		return fmt.Errorf("malformed XML: the document ends inside <%s>", b.open.FullTag())
	}
	return nil
}

func fullName(name xml.Name) string { return Namespace{Prefix: name.Space}.Qualify(name.Local) }
