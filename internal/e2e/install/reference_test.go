package install_test

import (
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"gridgate/internal/cli"
	"gridgate/internal/config"
	"gridgate/internal/testenv"
)

var (
	codeSpan = regexp.MustCompile("`([^`\n]+)`")
	pageLink = regexp.MustCompile(`\]\(([\w/.-]+\.md)`)
	longFlag = regexp.MustCompile(`--([a-z][a-z-]*)`)
)

func page(t *testing.T, name string) string { return testenv.ProjectFile(t, "docs/"+name) }

func firstGroups(pattern *regexp.Regexp, text string) (found []string) {
	for _, match := range pattern.FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	return found
}

// withLinked adds the pages that a text links to.
func withLinked(t *testing.T, text string) string {
	for _, name := range firstGroups(pageLink, text) {
		text += page(t, name)
	}
	return text
}

// rowsOf lists the cells of each table row that starts with code.
func rowsOf(text string) (rows [][]string) {
	for line := range strings.Lines(text) {
		if strings.HasPrefix(line, "| `") {
			rows = append(rows, strings.Split(strings.ReplaceAll(line[1:], `\|`, " "), "|"))
		}
	}
	return rows
}

// keysOf lists the keys below a part of the schema, with no mark for a list or a map's own names.
func keysOf(s *config.Schema, prefix string) (keys []string) {
	if s.Items != nil {
		return keysOf(s.Items, prefix)
	}
	for name, below := range s.Properties {
		keys = slices.Concat(keys, []string{prefix + name}, keysOf(below, prefix+name+"."))
	}
	return keys
}

type keyRow struct{ usual, text string }

// keyRows reads the tables of keys. In a row, `.b` after `a.x` stands for a.b.
func keyRows(t *testing.T) map[string]keyRow {
	_, tables, _ := strings.Cut(page(t, "configuration.md"), "## Keys")
	general, limits, _ := strings.Cut(tables, "## Limits")
	rows := map[string]keyRow{}
	for prefix, table := range map[string]string{"": general, "limits.": limits} {
		for _, cells := range rowsOf(table) {
			keys, usual := firstGroups(codeSpan, strings.ReplaceAll(cells[0], "[]", "")), regexp.MustCompile(`[,;] `).Split(cells[1], -1)
			for i, key := range keys {
				if key[0] == '.' {
					key = keys[0][:strings.LastIndex(keys[0], ".")] + key
				}
				rows[prefix+key] = keyRow{strings.Trim(append(usual, make([]string, len(keys))...)[i], "` "), strings.Join(cells, "|")}
			}
		}
	}
	return rows
}

func TestEveryKeyIsInTheReference(t *testing.T) {
	rows, keys := keyRows(t), keysOf(config.NewSchema(), "")
	for key := range rows {
		if !slices.Contains(keys, key) {
			t.Errorf("configuration.md has %s, which is no key", key)
		}
	}
	backendPages := withLinked(t, page(t, "backends.md"))
	for _, key := range keys {
		isSection := slices.ContainsFunc(keys, func(other string) bool { return strings.HasPrefix(other, key+".") })
		if _, has := rows[key]; has || isSection || strings.HasPrefix(key, "discover.template.") { // which is a backend
			continue
		}
		// A key within one that has a row may be left to the pages that the row names.
		var pages string
		for above, row := range rows {
			if strings.HasPrefix(key, above+".") {
				pages += withLinked(t, row.text) + map[string]string{"backends": backendPages}[above]
			}
		}
		name := key[strings.LastIndex(key, ".")+1:]
		if !slices.ContainsFunc([]string{"`" + name + "`", "." + name + "`", " " + name + ": ", "{" + name + ": ", "`" + name + ": ", "." + name + ": "}, func(form string) bool { return strings.Contains(pages, form) }) {
			t.Errorf("%s is neither in configuration.md nor on a page that its row names", key)
		}
	}
}

// A default that the reference gives is true if writing it out changes nothing.
func TestTheReferencesDefaultsAreTrue(t *testing.T) {
	const least = "{version: 1, listen: {https: ':1'}, tls: {cert: c, key: k, ca_dir: d}, identity: {gridmap: g}, backends: {name: b, type: fork}}"
	file := filepath.Join(t.TempDir(), "gridgate.yaml")
	want, tried := testenv.Must(config.Load(write(t, file, least))), 0
	for key, row := range keyRows(t) {
		schema := config.NewSchema()
		for name := range strings.SplitSeq(key, ".") {
			if schema != nil {
				schema = schema.Properties[name]
			}
		}
		if schema == nil || schema.Default == nil {
			continue // it is off, or settled by other keys
		}
		setting := `"` + strings.ReplaceAll(row.usual, ",", "") + `"`
		for _, name := range slices.Backward(strings.Split(key, ".")) {
			setting = "{" + name + ": " + setting + "}"
		}
		got, err := config.Load(write(t, file, "<<: ["+setting+", "+least+"]"))
		if tried++; row.usual == "" || err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("configuration.md gives %s the default %q, and it is %s (%v)", key, row.usual, schema.Default, err)
		}
	}
	if tried < 30 {
		t.Errorf("only %d defaults were found", tried)
	}
}

func allCommands(cmd *cobra.Command) (all []*cobra.Command) {
	for _, sub := range cmd.Commands() {
		if !sub.Hidden {
			all = slices.Concat(all, []*cobra.Command{sub}, allCommands(sub))
		}
	}
	return all
}

// commandsOf reads a cell such as `gridgate admin -c FILE drain NAME`, `resume NAME`.
func commandsOf(t *testing.T, root *cobra.Command, cell string) (named []*cobra.Command) {
	for _, span := range firstGroups(codeSpan, cell) {
		words, isWhole := strings.CutPrefix(strings.ReplaceAll(span, "-c FILE ", ""), "gridgate ")
		cmd := root
		if !isWhole {
			cmd = named[0].Parent()
		}
		for word := range strings.FieldsSeq(words) {
			if i := slices.IndexFunc(cmd.Commands(), func(sub *cobra.Command) bool { return sub.Name() == word }); i >= 0 {
				cmd = cmd.Commands()[i]
			}
		}
		if named = append(named, cmd); cmd.HasSubCommands() && cmd.Name() != "completion" {
			t.Errorf("commands.md has `%s`, which is no command", span)
		}
	}
	return named
}

func TestEveryCommandAndFlagIsInTheReference(t *testing.T) {
	root, reference := cli.Command(), page(t, "commands.md")
	root.InitDefaultCompletionCmd()
	described := map[*cobra.Command]string{}
	for _, cells := range rowsOf(reference) {
		if !strings.HasPrefix(cells[0], " `gridgate ") {
			continue
		}
		commands, row := commandsOf(t, root, cells[0]), strings.Join(cells, "|")
		for _, cmd := range commands {
			described[cmd] += withLinked(t, row)
		}
		for _, name := range firstGroups(longFlag, row) {
			if !slices.ContainsFunc(commands, func(cmd *cobra.Command) bool { return cmd.Flag(name) != nil }) {
				t.Errorf("commands.md gives %s the flag --%s", commands[0].CommandPath(), name)
			}
		}
	}
	flags, inReference := []string{"help"}, firstGroups(longFlag, reference)
	for _, cmd := range allCommands(root) {
		if strings.Contains(cmd.CommandPath(), " completion") {
			continue
		}
		if described[cmd] == "" && !cmd.HasSubCommands() {
			t.Errorf("commands.md has no row for %s", cmd.CommandPath())
		}
		mentioned := slices.Concat(inReference, firstGroups(longFlag, described[cmd]))
		cmd.LocalFlags().VisitAll(func(flag *pflag.Flag) {
			if flags = append(flags, flag.Name); !flag.Hidden && !slices.Contains(mentioned, flag.Name) {
				t.Errorf("%s --%s is neither in commands.md nor on a page that its row names", cmd.CommandPath(), flag.Name)
			}
		})
	}
	for _, name := range inReference {
		if !slices.Contains(flags, name) {
			t.Errorf("commands.md has --%s, which no command takes", name)
		}
	}
}
