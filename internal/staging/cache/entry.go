package cache

import (
	"bytes"
	"encoding/json"
	"io"
	"os"
	"time"
)

// headerBytes start an entry's file: its Version in JSON, and then zeros.
const headerBytes = 512

// Version is what a source says of a file, by which a change shows.
type Version struct {
	// Size is negative if the source does not say.
	Size int64 `json:"size"`
	// Tag is a strong ETag.
	Tag      string    `json:"tag,omitempty"`
	Modified time.Time `json:"modified,omitzero"`
	// Identity is the Digest of whatever else tells the file from another.
	Identity string `json:"identity,omitempty"`
}

// Confirms reports whether a source that now says v still has the file that was kept.
func (v Version) Confirms(kept Version) bool {
	sameSize, sameTime := v.Size == kept.Size, v.Modified.Equal(kept.Modified)
	switch {
	case v.Tag != kept.Tag || v.Identity != kept.Identity:
		return false
	case v.Tag != "":
		return (sameSize || v.Size < 0) && (sameTime || v.Modified.IsZero())
	}
	return sameSize && sameTime && !v.Modified.IsZero()
}

// Entry is an open copy. It stays readable if it is evicted or replaced.
type Entry struct {
	Version
	cache *Cache
	key   Key
	file  *os.File
}

// Get returns nil if there is no sound entry.
func (c *Cache) Get(key Key) *Entry {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.sources[key.source][key.readers] == nil {
		return nil
	}
	file, err := c.root.Open(key.file())
	if err == nil {
		if e := (&Entry{cache: c, key: key, file: file}); e.readHeader() {
			return e
		}
		file.Close()
	}
	c.log.Warn("an entry of the staging cache is damaged or missing, and was dropped", "file", key.file())
	c.dropLocked(key)
	return nil
}

func (e *Entry) readHeader() (sound bool) {
	header := make([]byte, headerBytes)
	if _, err := io.ReadFull(e.file, header); err != nil || json.Unmarshal(bytes.TrimRight(header, "\x00"), &e.Version) != nil {
		return false
	}
	info, err := e.file.Stat()
	return err == nil && info.Size() == headerBytes+e.Size
}

// Use returns the content, and makes the entry the last to be evicted.
func (e *Entry) Use() io.Reader {
	c := e.cache
	c.mu.Lock()
	defer c.mu.Unlock()
	if element := c.sources[e.key.source][e.key.readers]; element != nil {
		c.order.MoveToFront(element)
		c.touch(e.key)
	}
	return io.NewSectionReader(e.file, headerBytes, e.Size)
}

// touch keeps the order of use for the next start, which is all that its failure can spoil.
func (c *Cache) touch(key Key) { _ = c.root.Chtimes(key.file(), time.Time{}, time.Now()) }

// Close releases the entry.
func (e *Entry) Close() { e.file.Close() }
