package checksum

import (
	"io"
	"os/exec"
	"strings"
	"testing"

	"gridgate/internal/testenv"
)

func verify(sum, content string) error {
	v, err := New(sum)
	if err != nil {
		return err
	}
	_, _ = io.WriteString(v, "forgotten")
	v.Reset()
	_, _ = io.WriteString(v, content[:len(content)/3])
	_, _ = io.WriteString(v, content[len(content)/3:])
	return v.Verify()
}

func TestSumsAgreeWithCoreutils(t *testing.T) {
	for kind, program := range map[string]string{"cksum": "cksum", "md5": "md5sum", "sha1": "sha1sum", "sha256": "sha256sum", "sha512": "sha512sum"} {
		for _, content := range []string{"", "a", strings.Repeat("\x00\xfe grid", 20_000)} {
			cmd := exec.Command(program)
			cmd.Stdin = strings.NewReader(content)
			sum := kind + ":" + strings.Fields(string(testenv.Must(cmd.Output())))[0]
			testenv.Check(t, verify(strings.ToUpper(sum), content))
			testenv.WantError(t, verify(sum, content+"x"), "and the job asks for "+sum)
		}
	}
}

func TestSpellings(t *testing.T) {
	for _, sum := range []string{"", "adler32:091e01de", "adler32:91E01DE", "cksum:930766865", "cksum:377a6011"} {
		testenv.Check(t, verify(sum, "123456789"))
	}
	for sum, words := range map[string]string{
		"adler32:1": "is adler32:091e01de, and the job asks for adler32:00000001", "cksum:7": "is cksum:930766865,", "cksum:0000000a": "is cksum:377a6011,",
		"crc64:00": `kind "crc64" is not one of adler32, cksum, md5`, "ab12": "KIND:VALUE", "md5:ab12": "not 32 hexadecimal digits",
		"adler32:": "not 8 hex", "adler32:123456789": "not 8 hex", "cksum:4294967296": "neither", "cksum:-1": "neither",
	} {
		testenv.WantError(t, verify(sum, "123456789"), words)
	}
}
