package jsdl

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/beevik/etree"
)

// idleVariable is swept by a loop that changes no text, since an Assignment must match something. A gateway gives
// it its own value.
const idleVariable = "GRIDGATE_MEMBER"

// wordsOf finds the words of a document's sweeps, the longest first.
func wordsOf(d *Definition) *regexp.Regexp {
	words := slices.Collect(maps.Keys(d.Defaults))
	for sweeps := slices.Clone(d.Sweeps); len(sweeps) > 0; sweeps = append(sweeps[1:], sweeps[0].Within...) {
		for _, a := range sweeps[0].Assignments {
			words = append(words, a.Words...)
		}
	}
	if words = slices.DeleteFunc(words, func(word string) bool { return word == "" || !utf8.ValidString(word) }); len(words) == 0 {
		return nil
	}
	slices.SortFunc(words, func(a, b string) int { return len(b) - len(a) })
	for i, word := range words {
		words[i] = regexp.QuoteMeta(word)
	}
	return regexp.MustCompile(strings.Join(words, "|"))
}

// sweptText writes each word's default, or else the word, and notes where.
func (w *writer) sweptText(e *etree.Element, text string, trimmed bool) {
	var out strings.Builder
	var done, characters int
	put := func(part string, isLast bool) {
		part = w.encodePart(part, trimmed && out.Len() == 0, trimmed && isLast)
		out.WriteString(part)
		characters += utf8.RuneCountInString(part)
	}
	for _, found := range w.words.FindAllStringIndex(text, -1) {
		put(text[done:found[0]], false)
		word, start := text[found[0]:found[1]], characters
		standIn, hasDefault := w.defaults[word]
		if done = found[1]; !hasDefault {
			standIn = word
		}
		put(standIn, done == len(text))
		w.places[word] = append(w.places[word], place{e, start, characters})
	}
	put(text[done:], true)
	e.SetText(out.String())
}

func (w *writer) sweeps(root, parent *etree.Element, sweeps []Sweep) {
	for _, s := range sweeps {
		e := sweep.Add(parent, "Sweep")
		for _, a := range s.Assignments {
			var places []place
			for _, word := range a.Words {
				places = append(places, w.places[word]...)
			}
			w.assignment(e, &a, places)
		}
		if len(e.Child) == 0 && len(s.Assignments) > 0 {
			w.assignment(e, &s.Assignments[0], []place{idlePlace(root)})
		}
		w.sweeps(root, e, s.Within)
	}
}

func idlePlace(root *etree.Element) place {
	description := root.SelectElement("JobDescription")
	application := description.SelectElement("Application")
	if application == nil {
		application = Namespace.New("Application")
		description.InsertChildAt(len(description.SelectElements("JobIdentification")), application)
	}
	program := application.SelectElement("SPMDApplication")
	if program == nil {
		program = application.SelectElement("POSIXApplication")
	}
	if program == nil {
		program = posix.Add(application, "POSIXApplication")
	}
	// The schema has variables after the texts, and before all else.
	variable, at := posix.New("Environment"), 0
	for at < len(program.Child) && isSweepable(program.ChildElements()[at]) {
		at++
	}
	variable.CreateAttr("name", idleVariable)
	program.InsertChildAt(at, variable)
	return place{element: variable}
}

func (w *writer) assignment(parent *etree.Element, a *Assignment, places []place) {
	if len(places) == 0 {
		return
	}
	e := sweep.Add(parent, "Assignment")
	for _, at := range places {
		at.writeNode(sweep.Add(e, "DocumentNode"))
	}
	if len(a.Values) == 0 {
		a.writeLoop(e)
		return
	}
	values, trimmed := functions.Add(e, "Values"), slices.ContainsFunc(places, place.isTrimmed)
	for _, value := range a.Values {
		functions.AddText(values, "Value", w.encode(value, trimmed))
	}
}

func (p place) writeNode(node *etree.Element) {
	path, prefixes := "", map[string]string{}
	for e := p.element; e != nil; e = e.Parent() {
		step := "/" + e.FullTag()
		if twins := e.Parent().NotNil().SelectElements(e.FullTag()); len(twins) > 1 {
			step += fmt.Sprintf("[%d]", slices.Index(twins, e)+1)
		}
		path, prefixes[e.Space] = step+path, e.NamespaceURI()
	}
	for _, prefix := range slices.Sorted(maps.Keys(prefixes)) {
		binding := sweep.Add(node, "NamespaceBinding")
		binding.CreateAttr("ns", prefixes[prefix])
		binding.CreateAttr("prefix", prefix)
	}
	if !p.isWhole() {
		path = fmt.Sprintf("substring(%s, %d, %d)", path, p.start+1, p.end-p.start)
	}
	sweep.AddText(node, "Match", path)
}
