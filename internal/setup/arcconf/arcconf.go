// Package arcconf reads the arc.conf of ARC 6 and 7, and remembers which of its options were asked for.
package arcconf

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// File is the blocks of an arc.conf, in its order.
type File []*Block

// Block is one such as [arex/ws], or [queue:short] with the Name short. A nil one has no options.
type Block struct {
	Kind, Name string
	Line       int
	Options    []*Option
	// Asked says that the block was looked for.
	Asked bool
}

// Option is one line of a block.
type Option struct {
	Name, Value string
	Line        int
	// Asked says that it was looked for.
	Asked bool
}

var (
	header = regexp.MustCompile(`^\[\s*([\w/-]+)\s*(?::\s*([^\[\]\s]+)\s*)?\]$`)
	option = regexp.MustCompile(`^([+!-]{0,2}\w+)\s*(?:=\s*(.*))?$`)
	quoted = regexp.MustCompile(`^"([^"]*)"$`)

	plainSpacing = strings.NewReplacer("\r\n", "\n", "\r", "\n", "\u00a0", " ")
)

// Lines reads a text file as any editor may have saved it. Each line is trimmed, and a comment is empty.
func Lines(path string) ([]string, error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	text, _, _ := transform.String(unicode.BOMOverride(transform.Nop), string(content)) // bad UTF-16 is replaced, not refused
	lines := strings.Split(plainSpacing.Replace(text), "\n")
	for i, line := range lines {
		if lines[i] = strings.TrimSpace(line); strings.HasPrefix(lines[i], "#") {
			lines[i] = ""
		} else if !utf8.ValidString(line) {
			return nil, fmt.Errorf("%s line %d is not in UTF-8: convert the file with iconv", path, i+1)
		}
	}
	return lines, nil
}

// Read stops at a line that ARC would pass over, since that may have been meant to keep somebody out.
func Read(path string) (File, error) {
	lines, err := Lines(path)
	if err != nil {
		return nil, err
	}
	var f File
	for i, line := range lines {
		if f, err = f.with(line, i+1); err != nil {
			return nil, fmt.Errorf("%s line %d: %w", path, i+1, err)
		}
	}
	return f, nil
}

func (f File) with(line string, number int) (File, error) {
	if line == "" {
		return f, nil
	}
	if m := header.FindStringSubmatch(line); m != nil {
		b := &Block{Kind: m[1], Name: m[2], Line: number}
		if b.Kind == "grid-manager" || strings.HasPrefix(b.Kind, "queue/") {
			return nil, fmt.Errorf("%s is a block of ARC 5, and only the format of ARC 6 and 7 is read", b)
		}
		if i := slices.IndexFunc(f, func(other *Block) bool { return other.String() == b.String() }); i >= 0 {
			return nil, fmt.Errorf("%s is already on line %d: merge the two", b, f[i].Line)
		}
		return append(f, b), nil
	}
	m := option.FindStringSubmatch(line)
	switch {
	case m == nil:
		return nil, errors.New("this is neither a [block], an option = value nor a comment")
	case len(f) == 0:
		return nil, fmt.Errorf("%s comes before any [block]", m[1])
	}
	last := f[len(f)-1]
	last.Options = append(last.Options, &Option{Name: m[1], Value: quoted.ReplaceAllString(m[2], "$1"), Line: number})
	return f, nil
}

// Blocks lists those of a kind.
func (f File) Blocks(kind string) (blocks []*Block) {
	for _, b := range f {
		if b.Kind == kind {
			b.Asked, blocks = true, append(blocks, b)
		}
	}
	return blocks
}

// Block is the first of a kind, or nil.
func (f File) Block(kind string) *Block { return append(f.Blocks(kind), nil)[0] }

func (b *Block) String() string { return "[" + strings.TrimSuffix(b.Kind+":"+b.Name, ":") + "]" }

// All lists the options that have one of the names, in their order. With no names, it lists every option.
func (b *Block) All(names ...string) (options []*Option) {
	if b == nil {
		return nil
	}
	for _, o := range b.Options {
		if len(names) == 0 || slices.Contains(names, o.Name) {
			o.Asked, options = true, append(options, o)
		}
	}
	return options
}

// Find is the option in the first of the blocks that sets it, or else one with no Value. Only that one counts as asked for.
func Find(name string, blocks ...*Block) *Option {
	for _, b := range blocks {
		if b == nil {
			continue
		}
		if i := slices.IndexFunc(b.Options, func(o *Option) bool { return o.Name == name }); i >= 0 {
			b.Options[i].Asked = true
			return b.Options[i]
		}
	}
	return &Option{Name: name}
}

var word = regexp.MustCompile(`"([^"]*)"|\S+`)

// Words splits a text at the spaces outside its double quotes.
func Words(text string) []string {
	words := word.FindAllString(text, -1)
	for i := range words {
		words[i] = quoted.ReplaceAllString(words[i], "$1")
	}
	return words
}
