package arcconf_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"gridgate/internal/setup/arcconf"
	"gridgate/internal/testenv"
)

// FuzzRead checks that no line is passed over: it is read, or the file is refused at a line.
func FuzzRead(f *testing.F) {
	f.Add(testenv.Must(os.ReadFile("../testdata/arc.conf")))
	f.Add([]byte("\xff\xfe[\x00a\x00]\x00\r\x00-\x00b\x00=\x00\"\x00"))
	path := filepath.Join(f.TempDir(), "arc.conf")
	f.Fuzz(func(t *testing.T, text []byte) {
		testenv.Check(t, os.WriteFile(path, text, 0o600))
		file, err := arcconf.Read(path)
		if err != nil {
			testenv.WantError(t, err, "arc.conf line ")
			return
		}
		read := len(file)
		for _, block := range file {
			read += len(block.Options)
		}
		lines := strings.Join(testenv.Must(arcconf.Lines(path)), "\n")
		testenv.WantEqual(t, read, len(strings.FieldsFunc(lines, func(r rune) bool { return r == '\n' })))
	})
}
