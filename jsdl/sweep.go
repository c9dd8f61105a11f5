package jsdl

import (
	"bytes"
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/beevik/etree"

	"gridgate/internal/xmlpath"
	"gridgate/soap"
)

var (
	sweep     = soap.Namespace{Prefix: "sweep", URI: "http://schemas.ogf.org/jsdl/2009/03/sweep"}
	functions = soap.Namespace{Prefix: "func", URI: sweep.URI + "/functions"}
)

// What all of a document's sweeps may cost.
const (
	maxMatchSteps    = 5_000_000
	maxDocumentNodes = 1000
	maxSweptBytes    = 16 << 20
)

// Sweep steps through its Assignments together. At each step, it goes through those Within it.
type Sweep struct {
	Assignments []Assignment
	Within      []Sweep
}

// Assignment gives words the Values, or else Count numbers.
type Assignment struct {
	Words  []string
	Values []string
	// Start and Step are in units of the last of their Decimals.
	Start, Step int64
	Decimals    int
	Count       int64
	// Skipped lists the steps that are left out, from 0 and in order. Count does not include them.
	Skipped []int64
}

var sweepable = []string{"JobName", "Executable", "Argument", "Input", "Output", "Error", "WorkingDirectory", "Environment", "FileName", "URI", "Scratch"}

func isSweepable(e *etree.Element) bool {
	return slices.ContainsFunc(sweepable, func(name string) bool { return strings.EqualFold(name, e.Tag) })
}

// place is some characters of an element's text, counted from 0.
type place struct {
	element    *etree.Element
	start, end int
}

// isTrimmed reports whether white space around a value that is put there would be dropped.
func (p place) isTrimmed() bool {
	verbatim := strings.EqualFold(p.element.Tag, "Argument") || strings.EqualFold(p.element.Tag, "Environment")
	return p.isWhole() && (!verbatim || attribute(p.element, "filesystemName") != "")
}

func (p place) isWhole() bool { return p.start == 0 && p.end == len([]rune(p.element.Text())) }

// planter puts a word in each place that a sweep changes, so that the document is read only once.
type planter struct {
	*reader
	root   *etree.Element
	order  map[*etree.Element]int
	budget xmlpath.Budget
	stem   string
	words  map[place]string
	// nodes counts the DocumentNodes, and swept the bytes that they can add to one job.
	nodes, swept int
}

// plantWords takes the sweeps out of a document.
func (r *reader) plantWords(root *etree.Element) (sweeps []Sweep, defaults map[string]string) {
	elements := sweep.Children(root, "Sweep")
	if len(elements) == 0 {
		return nil, nil
	}
	p := &planter{reader: r, root: root, order: map[*etree.Element]int{}, budget: xmlpath.Budget{Steps: maxMatchSteps}, words: map[place]string{}}
	root.Child = slices.DeleteFunc(root.Child, func(token etree.Token) bool {
		e, isElement := token.(*etree.Element)
		return isElement && sweep.Is(e, "Sweep")
	})
	root.ReindexChildren()
	var texts bytes.Buffer
	soap.Walk(root, func(e *etree.Element) {
		p.order[e] = len(p.order)
		texts.WriteString(r.unescapeQuietly(e))
	})
	p.stem = unusedStem(texts.Bytes())
	for _, e := range elements {
		sweeps = append(sweeps, p.sweep(e, map[place]bool{}))
	}
	return sweeps, p.plant()
}

var stems = regexp.MustCompile(`\$\{SWEEP\d*_`)

func unusedStem(texts []byte) string {
	used, stem := map[string]bool{}, "${SWEEP_"
	for _, found := range stems.FindAll(texts, -1) {
		used[string(found)] = true
	}
	for n := 2; used[stem]; n++ {
		stem = fmt.Sprintf("${SWEEP%d_", n)
	}
	return stem
}

func (r *reader) unsupported(e *etree.Element, format string, args ...any) {
	if r.err == nil {
		r.err = &Error{Element: e.Tag, Problem: fmt.Sprintf(format, args...), Unsupported: true}
	}
}

// sweep reads one. taken holds the places that the sweeps around it set.
func (p *planter) sweep(e *etree.Element, taken map[place]bool) (s Sweep) {
	var own []place
	for child := range e.ChildElementsSeq() {
		if child.Tag == "Assignment" {
			assignments, places := p.assignment(child, taken)
			s.Assignments, own = append(s.Assignments, assignments...), append(own, places...)
		} else if child.Tag != "Sweep" {
			p.unsupported(child, "in Sweep is not supported")
		}
	}
	if len(s.Assignments) == 0 {
		p.fail(e, "has no Assignment")
	}
	for _, inner := range e.SelectElements("Sweep") {
		s.Within = append(s.Within, p.sweep(inner, taken))
	}
	for _, at := range own {
		delete(taken, at)
	}
	return s
}

// assignment returns two if white space around its values counts in some places and not in others.
func (p *planter) assignment(e *etree.Element, taken map[place]bool) (assignments []Assignment, places []place) {
	var function *etree.Element
	for child := range e.ChildElementsSeq() {
		switch {
		case p.err != nil:
		case child.Tag == "DocumentNode":
			at := p.match(child)
			if taken[at] {
				p.fail(child, "matches a text that its Sweep, or one around it, already sets")
			}
			taken[at], places = true, append(places, at)
		case !slices.Contains([]string{"Values", "LoopInteger", "LoopDouble"}, child.Tag):
			p.unsupported(child, "in Assignment is not supported")
		case function != nil:
			p.fail(child, "follows %s in Assignment, which may hold only one", function.Tag)
		default:
			function = child
		}
	}
	if function == nil || len(places) == 0 {
		p.fail(e, "needs a DocumentNode, and one of Values, LoopInteger and LoopDouble")
	}
	if p.err != nil {
		return nil, nil
	}
	verbatim, trimmed := p.function(function, p.verbatim), p.function(function, p.text)
	differ, longest := !slices.Equal(verbatim.Values, trimmed.Values), 0
	for _, value := range verbatim.Values {
		longest = max(longest, len(value))
	}
	if p.swept += longest * len(places); p.swept > maxSweptBytes {
		p.fail(e, "makes a job larger than the limit of %d bytes", maxSweptBytes)
	}
	for _, at := range places {
		if p.words[at] == "" {
			p.words[at] = p.stem + strconv.Itoa(len(p.words)+1) + "}"
		}
		if differ && at.isTrimmed() {
			trimmed.Words = append(trimmed.Words, p.words[at])
		} else {
			verbatim.Words = append(verbatim.Words, p.words[at])
		}
	}
	return slices.DeleteFunc([]Assignment{verbatim, trimmed}, func(a Assignment) bool { return len(a.Words) == 0 }), places
}

// plant returns what each word has replaced.
func (p *planter) plant() map[string]string {
	byElement, defaults := map[*etree.Element][]place{}, map[string]string{}
	for at := range p.words {
		byElement[at.element] = append(byElement[at.element], at)
	}
	for e, places := range byElement {
		slices.SortFunc(places, func(a, b place) int { return cmp.Or(a.start-b.start, a.end-b.end) })
		var planted strings.Builder
		text, done := []rune(e.Text()), 0
		for _, at := range places {
			if at.start < done {
				p.fail(e, "has parts that overlap, which two DocumentNodes match")
				return nil
			}
			replaced := string(text[at.start:at.end])
			if at.isTrimmed() {
				replaced = strings.TrimSpace(replaced)
			}
			defaults[p.words[at]] = p.unescape(e, replaced)
			planted.WriteString(string(text[done:at.start]) + p.words[at])
			done = at.end
		}
		e.SetText(planted.String() + string(text[done:]))
	}
	return defaults
}
