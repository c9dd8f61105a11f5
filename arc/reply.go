package arc

import (
	"bytes"
	"encoding/json"
	"fmt"
	"html"
	"mime"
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
		kind, _, _ := mime.ParseMediaType(accepted) // one that does not parse is none of these
		if slices.Contains([]string{"application/json", "text/xml", "application/xml", "text/html"}, kind) {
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
		body.WriteString("<!DOCTYPE html><meta charset=utf-8><title>" + root.Tag + "</title>")
		writeHTML(&body, root)
		return c.send(status, format, body.Bytes())
	default:
		return c.send(status, format, soap.Marshal(root))
	}
}

func (c *call) send(status int, contentType string, body []byte) error {
	files.Disarm(c)
	c.Header().Set("Content-Type", contentType)
	c.Header().Set("Content-Length", strconv.Itoa(len(body)))
	c.WriteHeader(status)
	_, _ = c.Write(body) // a client that has gone cannot be told
	return nil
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
