package rig

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/beevik/etree"

	"gridgate/internal/testenv"
	"gridgate/soap"
)

// gt4Files are those whose schemas describe every message, each once.
var gt4Files = []string{
	"gram/*.xsd", "gram/*_port_type.wsdl", "delegationService/*_flattened.wsdl", "mds/usefulrp/*.xsd", "mds/aggregator/*.xsd",
	"rendezvous/*.xsd", "transfer/*/*.xsd", "ws/xml.xsd", "ws/*/*.xsd", "wsrf/*/*",
}

// GT4 checks messages against the schemas of Globus Toolkit 4.0.
type GT4 struct{ schema string }

// NewGT4 joins the schemas, many of which lie inside WSDL files, into one that xmllint can load. The test
// skips without them.
func NewGT4(t testing.TB) *GT4 {
	t.Helper()
	testenv.Program(t, "xmllint", "libxml2-utils")
	source, dir := testenv.Shared(t, "data/schemas/gt4"), t.TempDir()
	write := func(name, text string) { testenv.Check(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644)) }
	includes, parts := map[string]string{}, 0
	for _, pattern := range gt4Files {
		for _, file := range testenv.Must(filepath.Glob(filepath.Join(source, pattern))) {
			for _, schema := range schemasIn(t, file) {
				parts++
				write(fmt.Sprint(parts), string(soap.Marshal(schema)))
				includes[schema.SelectAttrValue("targetNamespace", "")] += fmt.Sprintf(`<include schemaLocation="%d"/>`, parts)
			}
		}
	}
	const start = `<schema xmlns="http://www.w3.org/2001/XMLSchema"`
	var imports string
	for namespace, included := range includes {
		parts++
		write(fmt.Sprint(parts), fmt.Sprintf(`%s targetNamespace=%q>%s</schema>`, start, namespace, included))
		imports += fmt.Sprintf(`<import namespace=%q schemaLocation="%d"/>`, namespace, parts)
	}
	write("all", start+">"+imports+"</schema>")
	return &GT4{filepath.Join(dir, "all")}
}

// schemasIn cuts each schema loose from the others' files.
func schemasIn(t testing.TB, file string) (schemas []*etree.Element) {
	document := etree.NewDocument()
	testenv.Check(t, document.ReadFromFile(file))
	for _, schema := range document.FindElements("//schema") {
		for _, attr := range document.Root().Attr {
			if (attr.Space == "xmlns" || attr.Key == "xmlns") && !slices.ContainsFunc(schema.Attr, func(a etree.Attr) bool { return a.FullKey() == attr.FullKey() }) {
				schema.CreateAttr(attr.FullKey(), attr.Value)
			}
		}
		for _, include := range schema.SelectElements("include") {
			schema.RemoveChild(include)
		}
		soap.Walk(schema, func(e *etree.Element) {
			e.RemoveAttr("schemaLocation")
			for i := range e.Attr {
				e.Attr[i].Value = strings.TrimSpace(e.Attr[i].Value)
			}
		})
		schemas = append(schemas, schema)
	}
	return schemas
}

// Check fails the test unless e is valid.
func (s *GT4) Check(t testing.TB, e *etree.Element) {
	t.Helper()
	text := soap.Marshal(soap.Detach(e))
	xmllint := exec.Command("xmllint", "--nonet", "--noout", "--schema", s.schema, "-")
	xmllint.Stdin = bytes.NewReader(text)
	if output, err := xmllint.CombinedOutput(); err != nil {
		t.Errorf("%s\n%s", output, text)
	}
}
