package config

import (
	"encoding"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// maxNodes and maxDepth bound a file whose aliases multiply or loop.
const (
	maxNodes = 1_000_000
	maxDepth = 100
)

// decoder fills a Config from YAML nodes. It does the walking itself, since package yaml stops at some
// faults, and names Go's types rather than the keys.
type decoder struct {
	*faults
	nodes, depth int
}

func (d *decoder) decode(key string, node *yaml.Node, into reflect.Value) {
	d.depth++
	defer func() { d.depth-- }()
	if d.depth > maxDepth {
		d.nodes = maxNodes
	}
	if d.nodes++; d.nodes > maxNodes {
		return
	}
	if _, known := d.lines[key]; !known {
		d.lines[key] = node.Line
	}
	if node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	if node.Tag == "!!null" {
		return // a key with no value keeps its default
	}
	if into.Kind() == reflect.Pointer {
		into.Set(reflect.New(into.Type().Elem()))
		into = into.Elem()
	}
	if custom, ok := reflect.TypeAssert[yaml.Unmarshaler](into.Addr()); ok {
		d.check(key, custom.UnmarshalYAML(node))
		return
	}
	text, isText := reflect.TypeAssert[encoding.TextUnmarshaler](into.Addr())
	switch kind := into.Kind(); {
	case kind == reflect.Slice:
		d.decodeList(key, node, into)
	case !isText && (kind == reflect.Struct || kind == reflect.Map):
		d.decodeMapping(key, node, into)
	case node.Kind != yaml.ScalarNode:
		d.add(key, "expected one value, and found %s", describe(node))
	case isText:
		d.check(key, text.UnmarshalText([]byte(strings.TrimSpace(node.Value))))
	default:
		d.check(key, decodeScalar(node.Value, into))
	}
}

// decodeList takes a lone value as a list of one.
func (d *decoder) decodeList(key string, node *yaml.Node, into reflect.Value) {
	items := []*yaml.Node{node}
	if node.Kind == yaml.SequenceNode {
		items = node.Content
	}
	into.Set(reflect.MakeSlice(into.Type(), len(items), len(items)))
	for i, item := range items {
		d.decode(fmt.Sprintf("%s[%d]", key, i), item, into.Index(i))
	}
}

func (d *decoder) decodeMapping(parent string, node *yaml.Node, into reflect.Value) {
	if node.Kind != yaml.MappingNode {
		d.add(parent, "expected keys with values, and found %s", describe(node))
		return
	}
	// What a merge key brings comes first, so that the mapping's own keys win.
	for pair := range slices.Chunk(node.Content, 2) {
		if pair[0].Tag == "!!merge" {
			d.merge(parent, pair[1], into)
		}
	}
	seen := map[string]int{}
	for pair := range slices.Chunk(node.Content, 2) {
		name, value := pair[0].Value, pair[1]
		if pair[0].Tag == "!!merge" {
			continue
		}
		key := keyBelow(parent, name)
		if d.lines[key] = pair[0].Line; seen[name] != 0 {
			d.add(key, "this key is already set on line %d", seen[name])
			continue
		}
		seen[name] = pair[0].Line
		d.decodeEntry(key, name, value, into)
	}
}

func keyBelow(parent, name string) string { return strings.TrimPrefix(parent+"."+name, ".") }

func (d *decoder) merge(key string, sources *yaml.Node, into reflect.Value) {
	if sources.Kind != yaml.SequenceNode {
		d.decode(key, sources, into)
		return
	}
	for _, source := range slices.Backward(sources.Content) {
		d.decode(key, source, into)
	}
}

func (d *decoder) decodeEntry(key, name string, value *yaml.Node, into reflect.Value) {
	if into.Kind() == reflect.Map {
		if into.IsNil() {
			into.Set(reflect.MakeMap(into.Type()))
		}
		element := reflect.New(into.Type().Elem()).Elem()
		d.decode(key, value, element)
		into.SetMapIndex(reflect.ValueOf(name), element)
		return
	}
	fields := fieldsOf(into.Type())
	if index, known := fields[name]; known {
		d.decode(key, value, into.FieldByIndex(index))
	} else {
		d.add(key, "unknown key; the nearest known one is %q", nearest(name, slices.Sorted(maps.Keys(fields))))
	}
}

func fieldsOf(structure reflect.Type) map[string][]int {
	fields := map[string][]int{}
	for _, field := range reflect.VisibleFields(structure) {
		if name, _, _ := strings.Cut(field.Tag.Get("yaml"), ","); name != "" && name != "-" {
			fields[name] = field.Index
		}
	}
	return fields
}

// decodeScalar goes by the field's type, so that quotes change nothing and 010 is ten.
func decodeScalar(text string, into reflect.Value) error {
	switch word := strings.ToLower(strings.TrimSpace(text)); into.Kind() {
	case reflect.String:
		into.SetString(text)
	case reflect.Bool:
		yes := slices.Contains([]string{"true", "yes", "on"}, word)
		if !yes && !slices.Contains([]string{"false", "no", "off"}, word) {
			return fmt.Errorf("%q is neither true nor false", text)
		}
		into.SetBool(yes)
	case reflect.Float64:
		number, err := strconv.ParseFloat(word, 64)
		if err != nil {
			return fmt.Errorf("%q is not a number such as 2 or 0.5", text)
		}
		into.SetFloat(number)
	default:
		number, err := strconv.ParseInt(strings.TrimSuffix(strings.ReplaceAll(word, "_", ""), ".0"), 10, 64)
		if err != nil {
			return fmt.Errorf("%q is not a whole number", text)
		}
		into.SetInt(number)
	}
	return nil
}

func describe(node *yaml.Node) string {
	switch node.Kind {
	case yaml.MappingNode:
		return "keys with values"
	case yaml.SequenceNode:
		return "a list"
	}
	return fmt.Sprintf("%.40q", node.Value)
}
