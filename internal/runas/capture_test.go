package runas

import (
	"os"
	"strings"
	"testing"
	"time"

	"gridgate/internal/testenv"
)

func TestALateReaderGetsAllThatWasPrinted(t *testing.T) {
	reader, heldByADaemon, err := os.Pipe()
	testenv.Check(t, err)
	defer reader.Close()
	defer heldByADaemon.Close()
	listing := strings.Repeat("a job\n", 500)
	testenv.Must(heldByADaemon.WriteString(listing))
	testenv.Check(t, reader.SetReadDeadline(time.Now().Add(-time.Second)))
	if got, err := readOutput(reader); string(got) != listing || err != nil {
		t.Errorf("got %d bytes and %v, want %d bytes", len(got), err, len(listing))
	}
}
