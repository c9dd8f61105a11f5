package config

import (
	"encoding"
	"encoding/json"
	"maps"
	"reflect"
	"slices"

	"github.com/dustin/go-humanize"

	"gridgate/internal/broker/policy"
	"gridgate/internal/usage"
)

// Schema is the part of JSON Schema, draft 7, that the file needs. Editors know that draft best.
type Schema struct {
	Dialect    string             `json:"$schema,omitempty"`
	Title      string             `json:"title,omitempty"`
	Type       []string           `json:"type,omitempty"`
	Enum       []string           `json:"enum,omitempty"`
	Const      json.RawMessage    `json:"const,omitempty"`
	Default    json.RawMessage    `json:"default,omitempty"`
	Properties map[string]*Schema `json:"properties,omitempty"`
	// Others is for the keys that Properties lacks.
	Others   *Schema   `json:"additionalProperties,omitempty"`
	Names    *Schema   `json:"propertyNames,omitempty"`
	Required []string  `json:"required,omitempty"`
	Items    *Schema   `json:"items,omitempty"`
	AllOf    []*Schema `json:"allOf,omitempty"`
	If       *Schema   `json:"if,omitempty"`
	Then     *Schema   `json:"then,omitempty"`

	// never admits nothing.
	never bool
}

// MarshalJSON implements json.Marshaler.
func (s *Schema) MarshalJSON() ([]byte, error) {
	if s.never {
		return []byte("false"), nil
	}
	type fields Schema
	return json.Marshal((*fields)(s))
}

// choices lists the values of the keys that take one of a few words.
var choices = map[string][]string{
	"store.type":                  {Bolt, Redis},
	"log.level":                   {"debug", "info", "warn", "error"},
	"log.format":                  {"text", "json"},
	"broker.policy":               policy.Names(),
	"accounting.budgets[].per":    {usage.Month, usage.Year, usage.Ever},
	"backends[].type":             slices.Sorted(maps.Keys(kinds)),
	"backends[].limits.when_full": {"wait", Refuse},
}

// NewSchema describes the file's keys and the forms of their values. It walks Config as the decoder does, so the two
// cannot part. What one key demands of another is left to Load.
func NewSchema() *Schema {
	s := schemaOf("", reflect.ValueOf(Default()).Elem())
	s.Dialect, s.Title, s.Required = "http://json-schema.org/draft-07/schema#", "gridgate's configuration", []string{"version", "listen", "tls", "identity"}
	s.Properties["version"].Const = jsonOf(Version)

	backend := s.Properties["backends"].Items
	backend.Required = []string{"name", "type"}
	for _, name := range choices["backends[].type"] {
		backend.AllOf = append(backend.AllOf, &Schema{
			If:   &Schema{Properties: map[string]*Schema{"type": {Const: jsonOf(name)}}, Required: []string{"type"}},
			Then: &Schema{Names: &Schema{Enum: slices.Compact(slices.Sorted(slices.Values(slices.Concat(commonKeys, kinds[name].keys))))}},
		})
	}
	return s
}

// schemaOf takes the key's default, or its zero value. A key with no value keeps that, so all admit null.
func schemaOf(key string, value reflect.Value) *Schema {
	if value.Kind() == reflect.Pointer {
		return schemaOf(key, reflect.New(value.Type().Elem()).Elem())
	}
	_, isText := reflect.TypeAssert[encoding.TextUnmarshaler](value.Addr())
	s := &Schema{Type: []string{"object", "null"}}
	switch kind := value.Kind(); {
	case kind == reflect.Slice:
		item := schemaOf(key+"[]", reflect.New(value.Type().Elem()).Elem())
		if s = (&Schema{Type: []string{"array", "null"}, Items: item}); item.Properties == nil {
			s.Type = append([]string{"array"}, item.Type...) // a lone value is a list of one
		}
	case kind == reflect.Map:
		s.Others = schemaOf(key+".*", reflect.New(value.Type().Elem()).Elem())
	case kind == reflect.Struct && !isText:
		s.Properties, s.Others = map[string]*Schema{}, &Schema{never: true}
		for name, index := range fieldsOf(value.Type()) {
			s.Properties[name] = schemaOf(keyBelow(key, name), value.FieldByIndex(index))
		}
		return s
	case choices[key] != nil:
		s = &Schema{Enum: choices[key]}
	case isText:
		s.Type = []string{"string", "number", "null"}
	case kind == reflect.String:
		s.Type = []string{"string", "number", "boolean", "null"} // quotes change nothing
	case kind == reflect.Bool:
		s.Type = []string{"boolean", "null"}
	case kind == reflect.Float64:
		s.Type = []string{"number", "null"}
	default:
		s.Type = []string{"integer", "null"}
	}
	if size, isSize := reflect.TypeAssert[Size](value); isSize && size > 0 {
		s.Default = jsonOf(humanize.IBytes(uint64(size)))
	} else if !value.IsZero() {
		s.Default = jsonOf(value.Interface())
	}
	return s
}

func jsonOf[T any](value T) json.RawMessage {
	text, _ := json.Marshal(value) // it is a number, a text or a list of them
	return text
}
