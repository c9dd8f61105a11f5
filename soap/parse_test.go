package soap_test

import (
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"gridgate/internal/testenv"
	"gridgate/soap"
)

func TestParseReadsEveryDeclaredOrMarkedEncoding(t *testing.T) {
	utf16 := func(order unicode.Endianness, text string) string {
		return testenv.Must(unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(text))
	}
	for name, document := range map[string]string{
		"UTF-8":                  `<a>é</a>`,
		"UTF-8 with a mark":      "\ufeff<?xml version='1.0'?><a>é</a>",
		"Latin-1":                "<?xml version='1.0' encoding='ISO-8859-1'?><a>\xe9</a>",
		"UTF-16LE":               utf16(unicode.LittleEndian, `<?xml version="1.0" encoding="UTF-16"?><a>é</a>`),
		"UTF-16BE":               utf16(unicode.BigEndian, `<?xml version="1.0" encoding="UTF-8"?><a>é</a>`),
		"once UTF-16":            `<?xml version="1.0" encoding="utf-16"?><a>é</a>`,
		"space before the start": "\n <?xml version='1.0'?><!-- note --><a>&#233;</a>\n",
	} {
		if root, err := soap.Parse([]byte(document), soap.Limits{}); err != nil || root.Text() != "é" {
			t.Errorf("%s: got %q, %v", name, root.NotNil().Text(), err)
		}
	}
}

func TestParseJoinsTextAroundCommentsAndCDATA(t *testing.T) {
	root := testenv.Must(soap.Parse([]byte(`<a> x<!-- y --><![CDATA[<z>]]>&#10;</a>`), soap.Limits{}))
	if got := root.Text(); got != " x<z>\n" {
		t.Errorf("got %q", got)
	}
}

func TestParseTakesARepeatedAttributeThatAgrees(t *testing.T) {
	echoed := strings.Repeat(`<ID xmlns="urn:a" xmlns="urn:a"/>`, 300)
	if root, err := soap.Parse([]byte("<r>"+echoed+"</r>"), soap.Limits{}); err != nil || root.SelectElement("ID").NamespaceURI() != "urn:a" {
		t.Errorf("got %v", err)
	}
}

func TestParseNamesWhatIsWrong(t *testing.T) {
	limits := soap.Limits{MaxBytes: 100, BytesSetting: "size", MaxDepth: 3, DepthSetting: "depth"}
	for document, want := range map[string]string{
		"":                                       "empty",
		"<a>\n<b></a>":                           "line 2: malformed XML: <b> is closed by </a>",
		"<a><b>":                                 "ends inside <b>",
		"<a/><b/>":                               "follows the root",
		"<a/>text":                               "outside the root",
		"</a>":                                   "closes nothing",
		`<a x="1" x="2"/>`:                       "attribute x twice",
		"<p:a/>":                                 "add xmlns:p",
		`<a p:x="1"/>`:                           "add xmlns:p",
		`<!DOCTYPE a [<!ENTITY e "x">]><a/>`:     "DTD",
		"<a>&e;</a>":                             "&e;",
		"<a><b><c><d/></c></b></a>":              "limit of 3 (depth)",
		"<a>" + strings.Repeat("x", 94) + "</a>": "limit of 100 bytes (size)",
	} {
		if _, err := soap.Parse([]byte(document), limits); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", document, err, want)
		}
	}
}

func TestMarshalKeepsAwkwardText(t *testing.T) {
	const text = " a\r\n\tb <&> \"q\" ]]> "
	root := soap.Gridgate.New("a")
	soap.Gridgate.AddText(root, "b", text).CreateAttr("x", text)
	soap.Indent(root)
	b := soap.Gridgate.Child(testenv.Must(soap.Parse(soap.Marshal(root), soap.Limits{})), "b")
	if b.Text() != text || b.SelectAttrValue("x", "") != text {
		t.Errorf("got %q and %q", b.Text(), b.SelectAttrValue("x", ""))
	}
}

func TestDetachKeepsInheritedNamespaces(t *testing.T) {
	root := testenv.Must(soap.Parse([]byte(
		`<r xmlns="urn:d" xmlns:p="urn:p" xmlns:t="urn:t" xmlns:u="urn:u"><p:a type="t:T"><b/><c xmlns=""/></p:a></r>`), soap.Limits{}))
	a := testenv.Must(soap.Parse(soap.Marshal(soap.Detach(root.ChildElements()[0])), soap.Limits{}))
	got := []string{a.NamespaceURI(), a.SelectElement("b").NamespaceURI(), a.SelectElement("c").NamespaceURI(),
		a.SelectAttrValue("xmlns:t", ""), a.SelectAttrValue("xmlns:u", "")}
	if strings.Join(got, ",") != "urn:p,urn:d,,urn:t," {
		t.Errorf("got %q", got)
	}
}
