package directory

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
)

// The bits of a tag, and the universal tags that LDAP uses.
const (
	application = 0x40
	contextual  = 0x80
	constructed = 0x20

	tagBoolean    = 0x01
	tagInteger    = 0x02
	tagText       = 0x04
	tagEnumerated = 0x0a
	tagSequence   = 0x30
	tagSet        = 0x31
)

// maxMessageBytes is about what slapd takes from an anonymous client.
const maxMessageBytes = 256 << 10

var errMalformed = errors.New("the LDAP message is malformed")

// readMessage returns the content of one LDAPMessage.
func readMessage(in *bufio.Reader) ([]byte, error) {
	header, err := in.Peek(2)
	if err != nil {
		return nil, err
	}
	if header[0] != tagSequence {
		return nil, fmt.Errorf("%w: it is not a BER sequence (this port takes plain LDAP, without TLS)", errMalformed)
	}
	if header, err = in.Peek(headerSize(header[1])); err != nil {
		return nil, err
	}
	length, err := contentSize(header)
	if err != nil {
		return nil, err
	}
	var message bytes.Buffer // grows with what arrives, not with what was announced
	start := len(header)
	if _, err := io.CopyN(&message, in, int64(start+length)); err != nil {
		return nil, err
	}
	return message.Bytes()[start:], nil
}

func headerSize(lengthByte byte) int {
	if lengthByte < 0x80 {
		return 2
	}
	return 2 + int(lengthByte&0x7f)
}

// contentSize takes lengths with leading zeros, which clients send and DER readers refuse.
func contentSize(header []byte) (size int, err error) {
	switch {
	case header[1] < 0x80:
		return int(header[1]), nil
	case header[1] == 0x80:
		return 0, fmt.Errorf("%w: a value has no definite length", errMalformed)
	}
	for _, b := range header[2:] {
		if size = size<<8 | int(b); size > maxMessageBytes {
			return 0, fmt.Errorf("%w: it is longer than the limit of %d bytes", errMalformed, maxMessageBytes)
		}
	}
	return size, nil
}

// reader walks BER values in place. The first fault sticks, in its parents too, and later reads give zeros.
type reader struct {
	rest  []byte
	fault *error
}

func (r *reader) more() bool { return len(r.rest) > 0 && *r.fault == nil }

func (r *reader) at(tag byte) bool { return r.more() && r.rest[0] == tag }

func (r *reader) fail(format string, args ...any) {
	if *r.fault == nil {
		*r.fault = fmt.Errorf("%w: "+format, append([]any{errMalformed}, args...)...)
	}
}

func (r *reader) next() (tag byte, content reader) {
	content.fault = r.fault
	if !r.more() || len(r.rest) < 2 || len(r.rest) < headerSize(r.rest[1]) {
		r.fail("a value is missing")
		return 0, content
	}
	start := headerSize(r.rest[1])
	size, err := contentSize(r.rest[:start])
	if err != nil || start+size > len(r.rest) {
		r.fail("a value is longer than what holds it")
		return 0, content
	}
	tag, content.rest, r.rest = r.rest[0], r.rest[start:start+size], r.rest[start+size:]
	return tag, content
}

func (r *reader) take(want byte) reader {
	tag, content := r.next()
	if tag != want {
		r.fail("a value has the tag %#02x where %#02x belongs", tag, want)
	}
	return content
}

func (r *reader) text(tag byte) string { return string(r.take(tag).rest) }

// number reads a boolean too.
func (r *reader) number(tag byte) (n int) {
	digits := r.take(tag).rest
	if len(digits) == 0 || len(digits) > 4 || (digits[0] >= 0x80 && tag&contextual == 0 && tag != tagBoolean) {
		r.fail("a number is not between 0 and 2147483647")
		return 0
	}
	for _, b := range digits {
		n = n<<8 | int(b)
	}
	return n
}

// appendValue appends one value whose content is the parts.
func appendValue(out []byte, tag byte, parts ...[]byte) []byte {
	size := 0
	for _, part := range parts {
		size += len(part)
	}
	if out = append(slices.Grow(out, size+6), tag); size < 0x80 {
		out = append(out, byte(size))
	} else {
		out = binary.BigEndian.AppendUint32(append(out, 0x84), uint32(size))
	}
	for _, part := range parts {
		out = append(out, part...)
	}
	return out
}

func appendText(out []byte, text string) []byte { return appendValue(out, tagText, []byte(text)) }

func encodeNumber(tag byte, n int) []byte {
	digits := binary.BigEndian.AppendUint32(nil, uint32(n))
	for len(digits) > 1 && digits[0] == 0 && digits[1] < 0x80 {
		digits = digits[1:]
	}
	return appendValue(nil, tag, digits)
}
