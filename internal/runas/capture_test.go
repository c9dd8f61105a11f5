package runas

import (
	"os"
	"strings"
	"testing"
	"time"
)

func TestALateReaderGetsAllThatWasPrinted(t *testing.T) {
	reader, heldByADaemon, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer reader.Close()
	defer heldByADaemon.Close()
	listing := strings.Repeat("a job\n", 500)
	if _, err := heldByADaemon.WriteString(listing); err != nil {
		t.Fatal(err)
	}
	if err := reader.SetReadDeadline(time.Now().Add(-time.Second)); err != nil {
		t.Fatal(err)
	}
	if got, err := readOutput(reader); string(got) != listing || err != nil {
		t.Errorf("got %d bytes and %v, want %d bytes", len(got), err, len(listing))
	}
}
