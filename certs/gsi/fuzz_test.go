package gsi

import (
	"bufio"
	"bytes"
	"io"
	"testing"
	"testing/iotest"
)

func FuzzFraming(f *testing.F) {
	record := []byte{22, 3, 3, 0, 2, 'h', 'i'}
	f.Add(append(token(record), record...))
	f.Add([]byte{0x30, 0x82, 0, 1, 5})
	f.Fuzz(func(t *testing.T, data []byte) {
		whole, _ := io.ReadAll(&framedConn{in: bufio.NewReader(bytes.NewReader(data))})
		dripped, _ := io.ReadAll(iotest.OneByteReader(&framedConn{in: bufio.NewReader(iotest.OneByteReader(bytes.NewReader(data)))}))
		if !bytes.Equal(whole, dripped) {
			t.Fatalf("in one piece it is %q, and byte by byte %q", whole, dripped)
		}
		if len(data) > 0 && len(data) <= maxToken {
			if got, _ := io.ReadAll(&framedConn{in: bufio.NewReader(bytes.NewReader(token(data)))}); !bytes.Equal(got, data) {
				t.Fatalf("its token was read as %q", got)
			}
		}
		if der, err := (&Conn{in: bufio.NewReader(bytes.NewReader(data))}).readDER(); len(der) > maxToken || (err == nil && !bytes.HasPrefix(data, der)) {
			t.Fatalf("read %d bytes of DER that were not sent", len(der))
		}
		if body, err := (&Conn{in: bufio.NewReader(bytes.NewReader(data))}).readToken(); len(body) > maxToken || (err == nil && !bytes.HasPrefix(data, token(body))) {
			t.Fatalf("read a token of %d bytes that was not sent", len(body))
		}
	})
}
