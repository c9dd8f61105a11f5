package arc

import (
	"bytes"
	"encoding/json"
	"encoding/xml"
	"fmt"
	"html"
	"slices"
	"strconv"
	"strings"

	"github.com/beevik/etree"

	"gridgate/internal/files"
	"gridgate/soap"
)

// alwaysArrays are arrays in JSON even when there is one of them, as HTCondor and DIRAC need.
var alwaysArrays = []string{"job", "delegation", "version", "file", "dir", "State", "delegation_id"}

func addText(parent *etree.Element, tag, text string) *etree.Element {
	e := parent.CreateElement(tag)
	e.SetText(text)
	return e
}

func addNumber[N int | int64](parent *etree.Element, tag string, n N) {
	addText(parent, tag, strconv.FormatInt(int64(n), 10))
}

// format is the first type in Accept that is served, and otherwise HTML.
func (c *call) format() string {
	for accepted := range strings.SplitSeq(strings.Join(c.request.Header.Values("Accept"), ","), ",") {
		kind, _, _ := strings.Cut(accepted, ";")
		if kind = strings.ToLower(strings.TrimSpace(kind)); slices.Contains([]string{"application/json", "text/xml", "application/xml", "text/html"}, kind) {
			return kind
		}
	}
	return "text/html"
}

// reply sends a tree in the format that the client accepts. JSON leaves the root out.
func (c *call) reply(status int, root *etree.Element) error {
	var body bytes.Buffer
	switch format := c.format(); format {
	case "application/json":
		writeJSON(&body, root, true)
		return c.send(status, format, body.Bytes())
	case "text/html":
		body.WriteString(htmlStart(root.Tag))
		writeHTML(&body, root)
		return c.send(status, format, body.Bytes())
	default:
		return c.send(status, format, soap.Marshal(root))
	}
}

func (c *call) send(status int, contentType string, body ...[]byte) error {
	length := 0
	for _, piece := range body {
		length += len(piece)
	}
	files.Disarm(c)
	c.Header().Set("Content-Type", contentType)
	c.Header().Set("Content-Length", strconv.Itoa(length))
	c.WriteHeader(status)
	for _, piece := range body {
		_, _ = c.Write(piece) // a client that has gone cannot be told
	}
	return nil
}

// renderPart spells one job of a list, as reply would.
func renderPart(format string, part *etree.Element) []byte {
	const usualBytes = 160
	text := bytes.NewBuffer(make([]byte, 0, usualBytes))
	switch format {
	case "application/json":
		text.WriteByte(',')
		writeJSON(text, part, false)
	case "text/html":
		text.WriteString("<dt>job<dd>")
		writeHTML(text, part)
	default:
		part.WriteTo(text, &etree.WriteSettings{CanonicalText: true, CanonicalAttrVal: true})
	}
	if text.Len() > usualBytes {
		return bytes.Clone(text.Bytes()) // without the room that growing has left
	}
	return text.Bytes()
}

// sendParts puts what renderPart made into a list of jobs.
func (c *call) sendParts(status int, format string, parts [][]byte) error {
	start, end := xml.Header+"<jobs>", "</jobs>\n"
	switch {
	case len(parts) == 0:
		return c.reply(status, etree.NewElement("jobs"))
	case format == "application/json":
		start, end, parts[0] = `{"job":[`, "]}", parts[0][len(","):]
	case format == "text/html":
		start, end = htmlStart("jobs")+"<dl>", "</dl>"
	}
	return c.send(status, format, slices.Concat([][]byte{[]byte(start)}, parts, [][]byte{[]byte(end)})...)
}

func htmlStart(title string) string {
	return "<!DOCTYPE html><meta charset=utf-8><title>" + title + "</title>"
}

// writeJSON makes every value a string, as clients expect.
func writeJSON(out *bytes.Buffer, e *etree.Element, isRoot bool) {
	children := e.ChildElements()
	if len(children) == 0 && !isRoot {
		text, _ := json.Marshal(e.Text()) // a string cannot fail
		out.Write(text)
		return
	}
	var names []string
	byName := map[string][]*etree.Element{}
	for _, child := range children {
		if byName[child.Tag] = append(byName[child.Tag], child); len(byName[child.Tag]) == 1 {
			names = append(names, child.Tag)
		}
	}
	// An empty list still has its array.
	if item := strings.TrimSuffix(e.Tag, "s"); len(names) == 0 && slices.Contains(alwaysArrays, item) {
		names = []string{item}
	}
	out.WriteByte('{')
	for i, name := range names {
		start, end := "", ""
		if len(byName[name]) > 1 || slices.Contains(alwaysArrays, name) {
			start, end = "[", "]"
		}
		fmt.Fprintf(out, "%s%q:%s", ","[:min(i, 1)], name, start)
		for j, child := range byName[name] {
			out.WriteString(","[:min(j, 1)])
			writeJSON(out, child, false)
		}
		out.WriteString(end)
	}
	out.WriteByte('}')
}

func writeHTML(out *bytes.Buffer, e *etree.Element) {
	out.WriteString(html.EscapeString(e.Text()))
	if children := e.ChildElements(); len(children) > 0 {
		out.WriteString("<dl>")
		for _, child := range children {
			out.WriteString("<dt>" + child.Tag + "<dd>")
			writeHTML(out, child)
		}
		out.WriteString("</dl>")
	}
}
