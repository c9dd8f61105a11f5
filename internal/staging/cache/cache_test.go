package cache

import (
	"io"
	"log/slog"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"gridgate/internal/testenv"
)

const entryBytes = headerBytes + 100

func open(t *testing.T, dir string) (*Cache, error) {
	c := New(dir, slog.New(slog.DiscardHandler))
	if _, err := c.MakeFolder(); err != nil {
		return nil, err
	}
	t.Cleanup(c.Close)
	return c, c.Open(Limits{Bytes: 3 * entryBytes})
}

// put offers so many bytes of a one-letter URL.
func put(c *Cache, url string, announced int64, size int) {
	fill, _ := c.Begin(KeyOf(url, ""), Version{Size: announced, Tag: url})
	if fill == nil {
		return
	}
	defer fill.Close()
	if fill.Add([]byte(strings.Repeat(url, size))) {
		fill.Commit()
	}
}

func wantHeld(t *testing.T, c *Cache, want string) {
	t.Helper()
	var held string
	for url := range strings.SplitSeq("abcde", "") {
		if size, found := c.SizeOf(url); found && size == 100 {
			held += url
		}
	}
	testenv.WantEqual(t, held, want)
	testenv.WantEqual(t, len(testenv.Must(os.ReadDir(c.folder))), len(want))
}

func TestTheLeastRecentlyUsedGoesFirstEvenAfterACrash(t *testing.T) {
	dir := t.TempDir()
	c := testenv.Must(open(t, dir))
	put(c, "a", 100, 100)
	put(c, "b", -1, 100)
	put(c, "c", 100, 100)
	reading := c.Get(KeyOf("a", ""))
	defer reading.Close()
	content := reading.Use()
	fill, _ := c.Begin(KeyOf("d", ""), Version{Size: 100})
	fill.Add([]byte("half"))
	c.Close()

	c = testenv.Must(open(t, dir))
	wantHeld(t, c, "ac")
	put(c, "d", 100, 100)
	put(c, "e", 100, 100)
	wantHeld(t, c, "ade")
	c.SetLimits(Limits{Bytes: entryBytes})
	wantHeld(t, c, "e")
	testenv.WantEqual(t, string(testenv.Must(io.ReadAll(content))), strings.Repeat("a", 100))
}

func TestWhatIsNotKept(t *testing.T) {
	c := testenv.Must(open(t, t.TempDir()))
	put(c, "a", 100, 100)
	put(c, "b", 100, 99)
	put(c, "c", 3*entryBytes, 3*entryBytes)
	put(c, "d", -1, 3*entryBytes)
	put(c, "e", math.MaxInt64, 100)
	c.SetLimits(Limits{Bytes: 3 * entryBytes, KeepFree: math.MaxInt64})
	put(c, "e", 100, 100)
	wantHeld(t, c, "a")
	testenv.WantEqual(t, c.claimed, 0)

	testenv.Check(t, os.Truncate(filepath.Join(c.folder, KeyOf("a", "").file()), entryBytes-1))
	if c.Get(KeyOf("a", "")) != nil {
		t.Error("a damaged entry was served")
	}
	wantHeld(t, c, "")
}

func TestTheFolderIsOneGatewaysAlone(t *testing.T) {
	dir := t.TempDir()
	c := testenv.Must(open(t, dir))
	_, err := open(t, dir)
	testenv.WantError(t, err, "another gateway uses")
	testenv.Check(t, os.Chmod(c.folder, 0o755))
	_, err = open(t, dir)
	testenv.WantError(t, err, "with the mode 0700")
}
