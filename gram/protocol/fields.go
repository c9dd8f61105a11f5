package protocol

import (
	"bytes"
	"strconv"
	"strings"
)

const (
	version = 2
	// maxFields bounds what a body of tiny lines can cost.
	maxFields = 256
	// unnamed keys the line of a query, which is only a quoted string.
	unnamed = ""
)

// fields is a parsed body. Its readers keep their first error, so that a message is checked once.
type fields struct {
	values map[string]string
	err    error
}

func parseFields(body []byte) *fields {
	f := &fields{values: map[string]string{}}
	rest := strings.TrimRight(string(body), "\x00")
	for count := 0; f.err == nil; count++ {
		if rest = strings.TrimLeft(rest, "\r\n"); rest == "" {
			break
		}
		if count == maxFields {
			f.fail(BadHTTP, "the message has more than %d fields", maxFields)
		}
		rest = f.parseLine(rest)
	}
	return f
}

func (f *fields) parseLine(text string) (rest string) {
	name := unnamed
	if text[0] != '"' {
		end := strings.IndexAny(text, ":\n")
		if end < 1 || text[end] != ':' {
			f.fail(BadHTTP, "a line of the message is not of the form name: value")
			return ""
		}
		name, text = text[:end], strings.TrimLeft(text[end+1:], " ")
	}
	if !strings.HasPrefix(text, `"`) {
		f.values[name], rest, _ = strings.Cut(text, "\r")
		return rest
	}
	var value strings.Builder
	for i := 1; i < len(text); i++ {
		switch {
		case text[i] == '"':
			f.values[name] = value.String()
			return text[i+1:]
		case text[i] == '\\' && i+1 < len(text):
			i++
		}
		value.WriteByte(text[i])
	}
	f.fail(BadHTTP, "a quoted value in the message is never closed")
	return ""
}

func (f *fields) fail(code Code, format string, args ...any) {
	if f.err == nil {
		f.err = Errorf(code, format, args...)
	}
}

func (f *fields) has(name string) bool {
	_, ok := f.values[name]
	return ok
}

func (f *fields) text(name string) string {
	if !f.has(name) {
		f.fail(MissingField, "the message has no %s", name)
	}
	return f.values[name]
}

func (f *fields) number(name string) int {
	n, err := strconv.Atoi(strings.TrimSpace(f.text(name)))
	if err != nil {
		f.fail(BadHTTP, "the message's %s is not a number", name)
	}
	return n
}

func (f *fields) checkVersion() {
	if theirs := f.number("protocol-version"); theirs != version {
		f.fail(VersionMismatch, "the message is in version %d of the protocol, not %d", theirs, version)
	}
}

// body builds a message.
type body struct{ bytes.Buffer }

func newBody() *body { return new(body).number("protocol-version", version) }

func (b *body) bare(name, value string) *body {
	b.WriteString(name + ": " + value + "\r\n")
	return b
}

func (b *body) number(name string, value int) *body { return b.bare(name, strconv.Itoa(value)) }

var escaper = strings.NewReplacer(`\`, `\\`, `"`, `\"`)

func quote(value string) string { return `"` + escaper.Replace(value) + `"` }

// optional adds a quoted value unless it is empty. It cuts a long one, since Globus peers hang on a message
// that does not fit one TLS record.
func (b *body) optional(name, value string) *body {
	const most = 2000
	if len(value) > most {
		value = strings.ToValidUTF8(value[:most], "") + "..."
	}
	if value == "" {
		return b
	}
	return b.bare(name, quote(strings.ReplaceAll(value, "\x00", "")))
}

func (b *body) end() []byte { return append(b.Bytes(), 0) }
