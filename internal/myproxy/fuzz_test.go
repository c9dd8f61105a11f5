package myproxy

import (
	"bufio"
	"strings"
	"testing"
)

func FuzzReplies(f *testing.F) {
	const secret = "hunter2"
	f.Add("VERSION=MYPROXYv2\nRESPONSE=0\n\x00")
	f.Add("VERSION=MYPROXYv2\nRESPONSE=1\nERROR=bad " + secret + "\n\x00")
	f.Add("\x01\x30\x82\x00\x02\x30\x00")
	f.Fuzz(func(t *testing.T, sent string) {
		err := readResponse(bufio.NewReader(strings.NewReader(sent)), secret)
		if err == nil && !strings.Contains(sent, "RESPONSE=0") {
			t.Fatal("a refusal was taken for consent")
		}
		chain, chainErr := readChain(bufio.NewReader(strings.NewReader(sent)), secret)
		if chainErr == nil && len(chain) == 0 {
			t.Fatal("there is neither a proxy nor an error")
		}
		if err != nil && strings.Contains(err.Error(), secret) {
			t.Fatalf("the error shows the pass phrase: %v", err)
		}
	})
}
