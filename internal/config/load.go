package config

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Load reads and checks a file. Its error has one line for each fault.
func Load(path string) (*Config, error) {
	c, found, err := read(path)
	if err != nil {
		return nil, err
	}
	c.check(found)
	if err := found.err(); err != nil {
		return nil, err
	}
	return c, nil
}

// FindAdminSocket passes over a file's faults: the gateway may be running on an earlier version of it.
func FindAdminSocket(path string) (string, error) {
	c, _, err := read(path)
	if err != nil {
		return "", err
	}
	return c.AdminSocket(), nil
}

func read(path string) (*Config, *faults, error) {
	text, err := os.ReadFile(path)
	if errors.Is(err, os.ErrNotExist) {
		return nil, nil, fmt.Errorf("%w: name the configuration with -c, or write one with `gridgate init`", err)
	} else if err != nil {
		return nil, nil, err
	}
	root, err := parse(text)
	if err != nil {
		return nil, nil, fmt.Errorf("%s: %w", path, err)
	}
	absolute, err := filepath.Abs(path)
	if err != nil {
		return nil, nil, err
	}
	c, found := Default(), &faults{file: path, lines: map[string]int{}}
	d := &decoder{faults: found}
	if d.decode("", root, reflect.ValueOf(c).Elem()); d.nodes > maxNodes {
		return nil, nil, fmt.Errorf("%s: its aliases expand to more than %d values", path, maxNodes)
	}
	delete(found.lines, "")
	c.complete(filepath.Dir(absolute))
	return c, found, nil
}

func parse(text []byte) (*yaml.Node, error) {
	var root *yaml.Node
	for documents := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var document yaml.Node
		switch err := documents.Decode(&document); {
		case errors.Is(err, io.EOF) && root == nil:
			return nil, errors.New("the file holds no settings: `gridgate init DIR` writes one that works")
		case errors.Is(err, io.EOF):
			return root, nil
		case err != nil:
			return nil, syntaxError(text, err)
		case document.Content[0].Tag == "!!null":
		case root != nil:
			return nil, fmt.Errorf("line %d: a second YAML document starts here, and would be ignored", document.Line)
		default:
			root = document.Content[0]
		}
	}
}

// syntaxError points out what text pasted from elsewhere tends to hold, which the parser does not name.
func syntaxError(text []byte, err error) error {
	message := strings.TrimPrefix(err.Error(), "yaml: ")
	for i, line := range strings.Split(string(text), "\n") {
		switch {
		case strings.HasPrefix(strings.TrimLeft(line, " "), "\t"):
			return fmt.Errorf("%s (line %d is indented with a tab, and YAML needs spaces)", message, i+1)
		case strings.Contains(line, "\u00a0"):
			return fmt.Errorf("%s (line %d holds a no-break space, and YAML needs a plain one)", message, i+1)
		case strings.HasPrefix(line, "```"):
			return fmt.Errorf("%s (line %d is a Markdown fence: remove it)", message, i+1)
		}
	}
	return errors.New(message)
}

// complete fills in the defaults that depend on other keys, and starts relative paths at dir.
func (c *Config) complete(dir string) {
	if c.Hostname == "" {
		c.Hostname, _ = os.Hostname() // check reports an empty one
	}
	c.Name = cmp.Or(c.Name, c.Hostname)
	c.SessionDir = cmp.Or(c.SessionDir, filepath.Join(c.DataDir, "sessions"))
	c.SecretFile = cmp.Or(c.SecretFile, filepath.Join(c.DataDir, "secret"))
	c.Staging.Cache.Dir = cmp.Or(c.Staging.Cache.Dir, filepath.Join(c.DataDir, "cache"))
	paths := []*string{&c.DataDir, &c.SessionDir, &c.SecretFile, &c.TLS.Cert, &c.TLS.Key, &c.TLS.CADir, &c.Identity.Gridmap}
	paths = append(paths, &c.Staging.KnownHosts, &c.Staging.Cache.Dir, &c.TLS.VOMSDir, &c.Identity.Bans, &c.Audit.File)
	paths = append(paths, c.Store.files()...)
	for i := range c.Staging.LocalRoots {
		paths = append(paths, &c.Staging.LocalRoots[i])
	}
	for i := range c.Backends {
		for name, script := range c.Backends[i].Runtimes {
			if !filepath.IsAbs(script) {
				c.Backends[i].Runtimes[name] = filepath.Join(dir, script)
			}
		}
		// A bare name is looked for on PATH.
		if guard := c.Backends[i].Guard; guard != nil && len(guard.Probe) > 0 && strings.Contains(guard.Probe[0], "/") {
			paths = append(paths, &guard.Probe[0])
		}
		paths = slices.Concat(paths, c.Backends[i].Cluster.files(), c.Backends[i].Grid.files())
	}
	for _, link := range c.Links {
		for _, command := range []Words{link.Start, link.End} {
			if len(command) > 0 && strings.Contains(command[0], "/") {
				paths = append(paths, &command[0])
			}
		}
	}
	for i := range c.Discover {
		paths = append(paths, c.Discover[i].Template.Grid.files()...)
	}
	for _, path := range paths {
		switch {
		case filepath.IsAbs(*path):
			*path = filepath.Clean(*path)
		case *path != "":
			*path = filepath.Join(dir, *path)
		}
	}
}

// StoreFile is the embedded store.
func (c *Config) StoreFile() string { return filepath.Join(c.DataDir, "gridgate.db") }

// LockFile keeps a second gateway out of data_dir.
func (c *Config) LockFile() string { return filepath.Join(c.DataDir, "gridgate.lock") }

// AdminSocket is where `gridgate admin` finds the gateway.
func (c *Config) AdminSocket() string { return filepath.Join(c.DataDir, "admin.sock") }

// Save writes a configuration that a program has made.
func (c *Config) Save(path string) error {
	text, err := yaml.Marshal(c)
	if err != nil {
		return err
	}
	return os.WriteFile(path, text, 0o644)
}
