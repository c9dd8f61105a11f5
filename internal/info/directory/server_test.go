package directory

import (
	"bytes"
	"context"
	"errors"
	"io"
	"slices"
	"testing"

	ber "github.com/go-asn1-ber/asn1-ber"
	"github.com/go-ldap/ldap/v3"

	"gridgate/internal/testenv"
)

// everyFilter is a small directory, and a search of it with every kind of filter.
func everyFilter() (*Server, []byte) {
	schema := Schema{Class: func(name string) string { return name }, Rule: func(name string) Rule {
		return map[string]Rule{"o": IgnoreCase, "n": Integer}[name]
	}}
	tree := NewTree(schema, Entry{Classes: []string{"c"}, Attributes: []Attribute{{"o", []string{"grid"}}, {"n", []string{"5"}}}})
	s := &Server{Tree: func(context.Context) (*Tree, error) { return tree, nil }, Nesting: 10}
	filter := testenv.Must(ldap.CompileFilter("(&(|(n<=1)(n>=2))(!(o=x))(o=g*i*d)(n=*)(o:dn:caseExactMatch:=grid))")).Bytes()
	zero := encodeNumber(tagInteger, 0)
	sound := appendValue(encodeNumber(tagInteger, 1), operationTag(ldap.ApplicationSearchRequest), appendText(nil, "o=grid"),
		encodeNumber(tagEnumerated, 2), encodeNumber(tagEnumerated, 0), zero, zero, encodeNumber(tagBoolean, 0),
		filter, appendValue(nil, tagSequence, appendText(nil, "n")))
	return s, sound
}

// countReplies fails unless a message is answered in sound BER, or called malformed.
func countReplies(t *testing.T, s *Server, message []byte) (count int) {
	var out bytes.Buffer
	err := s.answer(t.Context(), &out, message, result{})
	for ; out.Len() > 0; count++ {
		testenv.Must(ber.ReadPacket(&out))
	}
	abandons := err == nil && bytes.IndexByte(message, application|ldap.ApplicationAbandonRequest) > 0
	if count == 0 && !abandons && !errors.Is(err, errMalformed) && !errors.Is(err, io.EOF) {
		t.Fatalf("% x: no reply, and the error %v", message, err)
	}
	return count
}

// A search with every kind of filter is damaged in every byte, in every way.
func TestADamagedRequestIsAnsweredOrCalledMalformed(t *testing.T) {
	s, sound := everyFilter()
	testenv.WantEqual(t, countReplies(t, s, sound), 2)
	for at := range sound {
		for value := range 256 {
			damaged := slices.Clone(sound)
			damaged[at] = byte(value)
			countReplies(t, s, damaged)
		}
	}
}
