package rsl

import (
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxValues bounds the memory of a tree, which is many times that of its text.
const maxValues = 1 << 20

// Parse reads a description whose parentheses nest at most maxDepth deep. A byte order mark picks UTF-8 or
// UTF-16; otherwise bytes are kept as they are. Every error is an *Error.
func Parse(text []byte, maxDepth int) (*Node, error) {
	p := &parser{scanner: scanner{at: Position{Line: 1, Column: 1}}, maxDepth: maxDepth}
	decoded, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), text)
	if err != nil {
		return nil, errorAt(p.at, Syntax, "the description is not text: %v", err)
	}
	p.rest = string(decoded)
	if i := strings.IndexByte(p.rest, 0); i >= 0 {
		p.advance(i)
		return nil, errorAt(p.at, Syntax, "the description holds a NUL byte; if it is UTF-16, save it as UTF-8")
	}
	return p.document()
}

// parser is a recursive descent. Each rule starts on its first token, and passes the blanks after its last.
type parser struct {
	scanner
	depth, maxDepth int
	valueCount      int
}

func (p *parser) document() (node *Node, err error) {
	if err := p.skipBlanks(); err != nil {
		return nil, err
	}
	switch {
	case p.rest == "":
		return nil, errorAt(p.at, Empty, "the description is empty")
	case p.sees("("):
		// People leave out the first &, and nothing else could be meant.
		node, err = p.combination(And, p.at)
	default:
		node, err = p.specification()
	}
	if err == nil && p.rest != "" {
		return nil, p.unexpected(`"(" or the end of the description`)
	}
	return node, err
}

func (p *parser) specification() (*Node, error) {
	start := p.at
	if !p.seesAny(combiners) {
		return p.relation()
	}
	op := Op(p.advance(1))
	if err := p.skipBlanks(); err != nil {
		return nil, err
	}
	return p.combination(op, start)
}

func (p *parser) combination(op Op, start Position) (*Node, error) {
	node := &Node{Op: op, Position: start}
	for len(node.Children) == 0 || p.sees("(") {
		child, err := parenthesized(p, p.specification)
		if err == nil {
			err = p.skipBlanks()
		}
		if err != nil {
			return nil, err
		}
		node.Children = append(node.Children, child)
	}
	return node, nil
}

// parenthesized stops right after the ")", since what touches a variable joins it.
func parenthesized[T *Node | []Value](p *parser, inside func() (T, error)) (T, error) {
	start := p.at
	if !p.take("(") {
		return nil, p.unexpected(`"("`)
	}
	if p.depth++; p.depth > p.maxDepth {
		return nil, errorAt(start, TooDeep, "parentheses nest more than %d deep", p.maxDepth)
	}
	if err := p.skipBlanks(); err != nil {
		return nil, err
	}
	result, err := inside()
	switch {
	case err != nil:
		return nil, err
	case p.rest == "":
		return nil, errorAt(start, Syntax, `this "(" is never closed`)
	case !p.take(")"):
		return nil, p.unexpected(`")"`)
	}
	p.depth--
	return result, nil
}

func (p *parser) relation() (node *Node, err error) {
	node = &Node{Position: p.at}
	if node.Attribute, err = p.literal("an attribute's name"); err != nil {
		return nil, err
	}
	if err := p.skipBlanks(); err != nil {
		return nil, err
	}
	for _, op := range []Op{NotEqual, LessOrEqual, GreaterOrEqual, Equal, Less, Greater} {
		if p.take(string(op)) {
			node.Op = op
			node.Values, err = p.values()
			return node, err
		}
	}
	return nil, p.unexpected(`"=" after the attribute's name`)
}

func (p *parser) literal(wanted string) (string, error) {
	switch {
	case p.seesQuote():
		return p.quoted()
	case p.seesWord():
		return p.word()
	}
	return "", p.unexpected(wanted)
}

// values reads one value or more.
func (p *parser) values() ([]Value, error) {
	var values []Value
	for {
		if err := p.skipBlanks(); err != nil {
			return nil, err
		}
		if len(values) > 0 && (p.rest == "" || p.sees(")")) {
			return values, nil
		}
		touches := p.at != p.afterBlank
		value, err := p.value()
		if err != nil {
			return nil, err
		}
		value.touches = touches
		values = append(values, value)
	}
}

func (p *parser) value() (Value, error) {
	if p.sees("(") {
		items, err := parenthesized(p, p.values)
		return Value{Kind: List, Items: asPair(items)}, err
	}
	var parts []Value
	for more := true; more; {
		wasQuoted := p.seesQuote()
		part, err := p.part()
		if err != nil {
			return Value{}, err
		}
		parts = append(parts, part)
		if more, err = p.joins(wasQuoted); err != nil {
			return Value{}, err
		}
	}
	if len(parts) == 1 {
		return parts[0], nil
	}
	return Value{Kind: Join, Items: parts}, nil
}

// asPair reads (NAME $(DIR)"/file") as the pair that it looks like, and that Globus's manual says it is. Its
// parser sees three values there, which no attribute takes.
func asPair(items []Value) []Value {
	standsApart := func(v Value) bool { return !v.touches || v.Kind == List }
	if len(items) < 3 || items[1].touches || items[1].Kind == List || slices.ContainsFunc(items[2:], standsApart) {
		return items
	}
	return []Value{items[0], {Kind: Join, Items: items[1:]}}
}

// joins reports whether another part follows: after a #, or by touching, which quoted strings never do.
func (p *parser) joins(wasQuoted bool) (bool, error) {
	if !wasQuoted && (p.sees("$") || p.seesWord()) {
		return true, nil
	}
	if err := p.skipBlanks(); err != nil || !p.take("#") {
		return false, err
	}
	return true, p.skipBlanks()
}

func (p *parser) part() (Value, error) {
	start := p.at
	if p.valueCount++; p.valueCount > maxValues {
		return Value{}, errorAt(start, TooLarge, "the description has more than %d values", maxValues)
	}
	if p.seesAny("=!<>*?~" + combiners) {
		return Value{}, errorAt(start, Syntax, `a value that holds %q needs quotes, or a ")" is missing before this`, p.peek())
	}
	if !p.take("$") {
		text, err := p.literal("a value")
		return Value{Text: text}, err
	}
	if err := p.skipBlanks(); err != nil {
		return Value{}, err
	}
	if !p.sees("(") {
		return Value{}, errorAt(start, Syntax, `write a variable as $(NAME), and put any other "$" in quotes`)
	}
	items, err := parenthesized(p, p.values)
	return Value{Kind: Variable, Items: items, position: start}, err
}
