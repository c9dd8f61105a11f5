package config

import (
	"bytes"
	"errors"
	"slices"

	"go.yaml.in/yaml/v3"
)

// Brief writes a configuration for people to read, with only what differs from Default.
func (c *Config) Brief() ([]byte, error) {
	var whole, defaults yaml.Node
	if err := errors.Join(whole.Encode(c), defaults.Encode(Default())); err != nil {
		return nil, err
	}
	dropDefaults(&whole, &defaults)
	foldLeaves(&whole)
	var text bytes.Buffer
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	err := errors.Join(encoder.Encode(&whole), encoder.Close())
	return text.Bytes(), err
}

// dropDefaults reports whether nothing of the node is left to say.
func dropDefaults(node, defaults *yaml.Node) bool {
	if node.Kind != yaml.MappingNode {
		return node.Value == defaults.Value && slices.EqualFunc(node.Content, defaults.Content, dropDefaults)
	}
	usual := map[string]*yaml.Node{}
	for pair := range slices.Chunk(defaults.Content, 2) {
		usual[pair[0].Value] = pair[1]
	}
	var kept []*yaml.Node
	for pair := range slices.Chunk(node.Content, 2) {
		if value, has := usual[pair[0].Value]; !has || !dropDefaults(pair[1], value) {
			kept = append(kept, pair...)
		}
	}
	node.Content = kept
	return len(kept) == 0
}

// foldLeaves puts each list of plain values on one line.
func foldLeaves(node *yaml.Node) {
	if node.Kind == yaml.SequenceNode && !slices.ContainsFunc(node.Content, func(item *yaml.Node) bool { return item.Kind != yaml.ScalarNode }) {
		node.Style = yaml.FlowStyle
	}
	for _, child := range node.Content {
		foldLeaves(child)
	}
}
