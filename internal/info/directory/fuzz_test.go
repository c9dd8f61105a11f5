package directory

import (
	"bufio"
	"bytes"
	"testing"

	"github.com/go-ldap/ldap/v3"
)

func FuzzMessage(f *testing.F) {
	s, search := everyFilter()
	id := encodeNumber(tagInteger, 1)
	f.Add(search)
	f.Add(appendValue(nil, tagSequence, search))
	f.Add(appendValue(id, operationTag(ldap.ApplicationBindRequest), encodeNumber(tagInteger, 3), appendText(nil, ""), []byte{contextual, 0}))
	f.Add(appendValue(id[:3:3], operationTag(ldap.ApplicationCompareRequest), appendText(nil, "o=grid"),
		appendValue(nil, tagSequence, appendText(nil, "n"), appendText(nil, "5"))))
	f.Fuzz(func(t *testing.T, data []byte) {
		if content, err := readMessage(bufio.NewReader(bytes.NewReader(data))); err == nil && !bytes.Contains(data, content) {
			t.Fatalf("read % x, which was not sent", content)
		}
		if count := countReplies(t, s, data); count > 2 {
			t.Fatalf("%d replies about one entry", count)
		}
	})
}
