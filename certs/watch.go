package certs

import (
	"crypto/sha256"
	"io/fs"
	"os"
	"strings"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	// quietTime is how long a file is left alone after a write, so that its writer can finish. It is longer
	// than a tick of the kernel's clock, so a later write also gets a later time.
	quietTime   = 25 * time.Millisecond
	quietRounds = 8
	// Once a file has been asked about without a break for pollBurst's worth of gaps, it is looked at once in each.
	pollGap, pollBurst = time.Millisecond, time.Second
	// coarseTick is the worst resolution of a file system that keeps whole seconds.
	coarseTick = 2 * time.Second
)

// watchedFile notices that a file or a directory has changed, at the cost of one stat. Its owner locks it.
type watchedFile struct {
	path string
	// seen is nil when the file must be read to learn whether it has changed.
	seen fs.FileInfo
	sum  [sha256.Size]byte
	// paidUntil grows by pollGap with each look.
	paidUntil time.Time
}

// poll returns the content, or the error that reading gives, if it differs from that of the last call.
// A directory's content is its names, each followed by a slash.
func (w *watchedFile) poll() (content []byte, changed bool, err error) {
	switch ahead := time.Until(w.paidUntil); {
	case ahead > pollBurst && w.seen != nil:
		return nil, false, nil
	case ahead > 0:
		w.paidUntil = w.paidUntil.Add(pollGap)
	default:
		w.paidUntil = time.Now().Add(pollGap)
	}
	info, err := os.Stat(w.path)
	if err == nil && w.seen != nil && sameVersion(info, w.seen) {
		return nil, false, nil
	}
	w.seen = nil
	if err == nil {
		var settled bool
		info, settled = awaitQuiet(w.path, info)
		if content, err = readContent(w.path, info); err == nil && settled {
			w.seen = info
		}
	}
	sum := sha256.Sum256(content)
	if err != nil {
		sum = sha256.Sum256([]byte(err.Error()))
	}
	if sum == w.sum {
		return nil, false, nil
	}
	w.sum = sum
	return content, true, err
}

func sameVersion(a, b fs.FileInfo) bool {
	return os.SameFile(a, b) && a.Size() == b.Size() && a.Mode() == b.Mode() && a.ModTime().Equal(b.ModTime())
}

// awaitQuiet waits for a file that is being written. settled says that any further write will show in its time.
func awaitQuiet(path string, info fs.FileInfo) (latest fs.FileInfo, settled bool) {
	for range quietRounds {
		age := time.Since(info.ModTime())
		if age < 0 || age >= quietTime {
			return info, info.ModTime().Nanosecond() != 0 || age.Abs() >= coarseTick
		}
		time.Sleep(quietTime - age)
		next, err := os.Stat(path)
		if err != nil {
			break
		}
		info = next
	}
	return info, false
}

func readContent(path string, info fs.FileInfo) ([]byte, error) {
	if !info.IsDir() {
		return os.ReadFile(path)
	}
	entries, err := os.ReadDir(path)
	var names []byte
	for _, entry := range entries {
		names = append(append(names, entry.Name()...), '/')
	}
	return names, err
}

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// decodeText reads a file as an editor on any system may have saved it: with a byte order mark, in UTF-16,
// with any line ends. Without a mark, its bytes stay as they are.
func decodeText(content []byte) string {
	// Bad UTF-16 is replaced, not refused, so there is no error.
	text, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), content)
	return lineEnds.Replace(string(text))
}
