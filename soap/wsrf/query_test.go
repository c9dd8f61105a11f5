package wsrf_test

import (
	"strings"
	"testing"
	"time"

	"github.com/beevik/etree"

	"gridgate/internal/testenv"
	"gridgate/soap"
	"gridgate/soap/wsrf"
)

var own = soap.Namespace{Prefix: "o", URI: "urn:own"}

func query(expression string) (string, error) {
	resource := wsrf.Resource{Document: own.Name("Document"), Properties: []wsrf.Property{wsrf.One(own.Name("List"), func(e *etree.Element) {
		for _, text := range strings.Fields(strings.Repeat("a b c d ", 10)) {
			own.SetAttr(own.AddText(e, "Item", text), "size", "7")
		}
	})}}
	g := wsrf.Standard
	request := g.Properties.New("QueryResourceProperties")
	soap.Namespace{Prefix: "x", URI: own.URI}.Declare(request)
	g.Properties.AddText(request, "QueryExpression", expression).CreateAttr("Dialect", wsrf.XPathDialect)
	reply, err := resource.Serve(request)
	if err != nil {
		return "", err
	}
	result := reply.Text()
	for e := range reply.ChildElementsSeq() {
		result += "<" + e.Tag + ">" + e.Text()
	}
	return result, nil
}

func TestQueries(t *testing.T) {
	for expression, want := range map[string]string{
		`count(//x:Item[. = "a"])`:                 "10",
		`sum(//x:Item/@x:size)`:                    "280",
		`//*[local-name()="Item"][position() < 3]`: "<Item>a<Item>b",
		`//x:Item/../..`:                           "<Document>",
		`/`:                                        "<Document>",
		`//x:Item[2]/following-sibling::*[1]/text()`: "c",
		`//x:Nothing`: "",
	} {
		if got, err := query(expression); got != want || err != nil {
			t.Errorf("%s = %q (%v), want %q", expression, got, err, want)
		}
	}
}

func TestBadAndRunawayQueries(t *testing.T) {
	for expression, words := range map[string]string{
		`//*[`: "not valid XPath",
		strings.Repeat("//*[count(", 8) + "//*" + strings.Repeat(") > 0]", 8): "more than the limit of 500000 steps",
		strings.Repeat("(", 3000):          "longer than the limit",
		`replace("aa", "a", "aaaaaaaaaa")`: "uses replace()",
		`//y:Item`:                         "not valid XPath",
	} {
		_, err := query(expression)
		testenv.WantError(t, err, words)
	}
}

func TestTimes(t *testing.T) {
	read := func(text string) (time.Time, error) { return wsrf.ReadTime(own.NewText("End", text)) }
	for _, text := range []string{"2030-01-31T12:00:00Z", "2030-01-31T13:00:00.000+01:00", " 2030-01-31T12:00:00 "} {
		testenv.WantEqual(t, wsrf.FormatTime(testenv.Must(read(text))), "2030-01-31T12:00:00.000Z")
	}
	testenv.WantEqual(t, time.Until(testenv.Must(read("P1DT2H30M"))).Round(time.Minute), 26*time.Hour+30*time.Minute)
	for _, text := range []string{"P", "PT", "tomorrow", "-PT1H", "9999-12-31T23:59:59-10:00"} {
		_, err := read(text)
		testenv.WantError(t, err, "neither a time")
	}
}
