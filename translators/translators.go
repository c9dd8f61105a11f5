// Package translators turns each job description language into job.Spec and back. Its functions are pure.
package translators

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/beevik/etree"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"gridgate/arc/adl"
	"gridgate/federation/job"
	"gridgate/gram/jdd"
	"gridgate/soap"
)

// Language is a job description language.
type Language string

// The languages.
const (
	JSDL Language = "jsdl"
	RSL  Language = "rsl"
	JSON Language = "json"
	// XRSL and ADL are ARC's.
	XRSL Language = "xrsl"
	ADL  Language = "adl"
	// JDD is the job description document of WS-GRAM.
	JDD Language = "jdd"
	// GridWay is that metascheduler's job template.
	GridWay Language = "gridway"
)

// Languages lists those that Write takes.
func Languages() []Language { return []Language{JSDL, RSL, JDD, XRSL, ADL, GridWay, JSON} }

// Description is a file that has been read.
type Description struct {
	Language Language
	Specs    []job.Spec
	// Document is a JSDL file's root. It is set even if the file is sound XML that cannot be translated.
	Document *etree.Element
}

// Read translates a file in whichever language it is written. Every error holds a *job.Error.
func Read(data []byte, options RSLOptions) (Description, error) { return read(data, options, nil) }

func read(data []byte, options RSLOptions, array *Array) (Description, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return Description{}, job.Errorf(job.Invalid, "the file's encoding is broken: %v", err)
	}
	var d Description
	switch start := bytes.TrimSpace(text); {
	case len(start) == 0:
		err = job.Errorf(job.Invalid, "the file is empty")
	case start[0] == '<':
		return readXML(data, options)
	case start[0] == '{' || start[0] == '[':
		d.Language = JSON
		d.Specs, err = fromJSON(text)
	case bytes.ContainsRune([]byte("&+|("), rune(start[0])) && isXRSL(text, options):
		requests, err := readXRSL(text, options, adl.AtClient)
		return describeARC(XRSL, requests, err)
	case bytes.ContainsRune([]byte("&+|("), rune(start[0])):
		d.Language = RSL
		d.Specs, err = FromRSL(text, options)
	case templateStart.Match(start):
		d.Language = GridWay
		d.Specs, err = fromGridWay(text, options.Unique, array)
	default:
		err = job.Errorf(job.Invalid, "the file starts with %.20q, so it is not JSDL or WS-GRAM (<), RSL (& or +), JSON ({ or [) or a GridWay template (KEY =)", start)
	}
	return d, err
}

func readXML(data []byte, options RSLOptions) (Description, error) {
	limits := soap.Limits{MaxDepth: options.MaxDepth}
	if options.MaxDepth > 0 {
		limits.DepthSetting = "limits.nesting"
	}
	root, err := soap.Parse(data, limits)
	if err != nil {
		return Description{}, job.Errorf(job.Invalid, "%v", err)
	}
	if adl.IsRoot(root) {
		requests, err := ReadARC(soap.Marshal(root), RSLOptions{})
		return describeARC(ADL, requests, err)
	}
	if jdd.IsRoot(root) {
		return readJDD(root)
	}
	d := Description{Language: JSDL, Document: root}
	spec, err := FromJSDL(root)
	if err == nil {
		d.Specs = []job.Spec{spec}
	}
	return d, err
}

// Write spells jobs in a language. Each warning names something that the language cannot say.
func Write(language Language, specs []job.Spec) (text []byte, warnings []string, err error) {
	if language != JSDL && slices.ContainsFunc(specs, func(spec job.Spec) bool { return spec.Sweep != nil }) {
		return writeMembers(language, specs)
	}
	switch language {
	case JSON:
		return toJSON(specs)
	case RSL:
		text, warnings = writeRSL(specs)
		return text, warnings, nil
	case XRSL, ADL:
		text, warnings = writeARC(language, specs)
		return text, warnings, nil
	case JDD:
		text, warnings = writeJDD(specs)
		return text, warnings, nil
	case GridWay:
		if len(specs) != 1 {
			return nil, nil, fmt.Errorf("a GridWay template holds one job, and there are %d", len(specs))
		}
		text, warnings = toGridWay(&specs[0])
		return text, warnings, nil
	case JSDL:
		if len(specs) != 1 {
			return nil, nil, fmt.Errorf("a JSDL document holds one job, and there are %d", len(specs))
		}
		root, warnings := ToJSDL(&specs[0])
		soap.Indent(root)
		return soap.Marshal(root), warnings, nil
	}
	return nil, nil, fmt.Errorf("there is no language %q", language)
}

func writeRSL(specs []job.Spec) (text []byte, warnings []string) {
	if len(specs) == 1 {
		one, warnings := ToRSL(&specs[0])
		return []byte(one), warnings
	}
	text = []byte("+\n")
	for i := range specs {
		one, more := ToRSL(&specs[i])
		text, warnings = fmt.Appendf(text, "(%s)\n", strings.TrimSuffix(one, "\n")), append(warnings, more...)
	}
	return text, warnings
}
