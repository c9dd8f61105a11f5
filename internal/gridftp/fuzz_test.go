package gridftp

import (
	"bufio"
	"io"
	"strings"
	"testing"
)

func FuzzReplies(f *testing.F) {
	f.Add("220-hello\r\n there\r\n220 ready\r\n")
	f.Add("632-aGVsbG8=\r\n632 aGk=\r\n530 no\r\n")
	f.Add("Type=file;Size=12;Modify=20300101000000;UNIX.mode=0644;UNIX.owner=a;Unique=1; a b")
	f.Add("Type=file;Size=-1; a")
	f.Fuzz(func(t *testing.T, sent string) {
		if _, err := (&tunnel{in: bufio.NewReader(strings.NewReader(sent))}).reply(); err == nil && (strings.HasPrefix(sent, "530") || len(sent) < 3) {
			t.Fatal("a refusal was taken for consent")
		}
		const allowance = 100
		if got, _ := io.ReadAll(&tunnel{in: bufio.NewReader(strings.NewReader(sent)), established: true, allowance: allowance}); len(got) > allowance {
			t.Fatalf("a reply of %d bytes was read", len(got))
		}
		if entry, ok := parseFacts(sent); ok && entry.Size < 0 {
			t.Fatalf("a file has %d bytes", entry.Size)
		}
	})
}
