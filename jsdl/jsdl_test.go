package jsdl_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/beevik/etree"

	"gridgate/internal/testenv"
	"gridgate/jsdl"
	"gridgate/soap"
)

func document(description string) *etree.Element {
	text := `<JobDefinition xmlns="` + jsdl.Namespace.URI + `" xmlns:x="urn:vendor"><JobDescription>` + description + `</JobDescription></JobDefinition>`
	return testenv.Must(soap.Parse([]byte(text), soap.Limits{}))
}

func program(children string) string {
	return "<Application><POSIXApplication>" + children + "</POSIXApplication></Application>"
}

func TestARangeIsTheUnionOfItsParts(t *testing.T) {
	const none = -1
	for text, want := range map[string][2]int64{
		`<Exact>4.000000</Exact>`:                  {4, 4},
		` 4 `:                                      {4, 4},
		`<Exact>8</Exact><Exact>2</Exact>`:         {2, 8},
		`<Exact epsilon="1.5">4</Exact>`:           {3, 5},
		`<Exact>1.5</Exact>`:                       {none, none},
		`<UpperBoundedRange>8</UpperBoundedRange>`: {1, 8},
		`<LowerBoundedRange exclusiveBound="true">2e0</LowerBoundedRange>`:                          {3, none},
		`<UpperBoundedRange>8</UpperBoundedRange><LowerBoundedRange>2</LowerBoundedRange>`:          {1, none},
		`<Range><LowerBound>2</LowerBound><UpperBound exclusiveBound="true">8</UpperBound></Range>`: {2, 7},
		`<Range><LowerBound>8</LowerBound><UpperBound>2</UpperBound></Range>`:                       {none, none},
		`<Exact>INF</Exact>`: {none, none},
	} {
		definition := testenv.Must(jsdl.Read(document("<Resources><TotalCPUCount>" + text + "</TotalCPUCount></Resources>")))
		allowed, got := definition.Resources.Amounts[jsdl.TotalCPUCount], [2]int64{none, none}
		if least, found := allowed.Least(1); found {
			got[0] = least
		}
		if greatest, found := allowed.Greatest(); found {
			got[1] = greatest
		}
		if got != want {
			t.Errorf("%s: got %v, want %v", text, got, want)
		}
	}
}

func TestReadNamesTheElementAtFault(t *testing.T) {
	for description, element := range map[string]string{
		program("<Executable>a</Executable><Executable>b</Executable>"):                         "Executable",
		program("<Argument>a<b/></Argument>"):                                                   "Argument",
		program("<Environment>a</Environment>"):                                                 "Environment",
		program("<WallTimeLimit>-1</WallTimeLimit>"):                                            "WallTimeLimit",
		program("<WallTimeLimit>1:30</WallTimeLimit>"):                                          "WallTimeLimit",
		program("/bin/date"):                                                                    "POSIXApplication",
		"<Resources><TotalCPUCount><Exact>two</Exact></TotalCPUCount></Resources>":              "TotalCPUCount",
		"<Resources><ExclusiveExecution>maybe</ExclusiveExecution></Resources>":                 "ExclusiveExecution",
		"<DataStaging><Source/></DataStaging>":                                                  "DataStaging",
		"<DataStaging><FileName>a</FileName><CreationFlag>replace</CreationFlag></DataStaging>": "CreationFlag",
	} {
		_, err := jsdl.Read(document(description))
		if fault, ok := errors.AsType[*jsdl.Error](err); !ok || fault.Element != element {
			t.Errorf("%s: got %v, want a fault in %s", description, err, element)
		}
	}
}

func TestReadListsWhatItDidNotTakeIn(t *testing.T) {
	definition := testenv.Must(jsdl.Read(document(
		`<JobIdentification><x:Colour>red</x:Colour></JobIdentification><Resources><GPUCount>1</GPUCount><x:TotalCPUCount/></Resources>`)))
	if want := []string{"Resources/GPUCount", "Resources/x:TotalCPUCount"}; !slices.Equal(definition.Unknown, want) {
		t.Errorf("got %q, want %q", definition.Unknown, want)
	}
}

func TestRedactLeavesNoSecret(t *testing.T) {
	root := document(`<DataStaging><Source><URI>ftp://ann:hush@example.org/a?size=1&amp;access_token=hush</URI></Source>
		<Credential><UsernameToken><Password>hush</Password></UsernameToken></Credential></DataStaging>
		<x:MyProxy><x:ProxyServerPassPhrase>hush</x:ProxyServerPassPhrase></x:MyProxy>`)
	text := string(soap.Marshal(jsdl.Redact(root)))
	if strings.Contains(text, "hush") || !strings.Contains(text, "ftp://***@example.org/a?size=1&amp;access_token=***") {
		t.Errorf("got %s", text)
	}
	if strings.Count(string(soap.Marshal(root)), "hush") != 4 {
		t.Error("the original was changed")
	}
}
