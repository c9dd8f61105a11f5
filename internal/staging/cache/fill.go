package cache

import (
	"encoding/json"
	"errors"
	"os"
)

// claimStep is how far past its bytes a fill of unknown size goes before it looks at the disk again.
const claimStep = 16 << 20

var errNoRoom = errors.New("the cache has no room")

// Fill is an entry that is being written. Its caller must Close it.
type Fill struct {
	cache   *Cache
	key     Key
	version Version
	file    *os.File
	// written and claimed include the header. checked is the claim up to which the disk is known to have room.
	written, claimed, checked int64
}

// Begin starts an entry, which replaces any old one only at Commit. If another is doing so, it returns a channel that is closed when that one
// ends. It returns neither if the file cannot be kept.
func (c *Cache) Begin(key Key, version Version) (*Fill, <-chan struct{}) {
	c.mu.Lock()
	if other := c.fills[key]; other != nil {
		c.mu.Unlock()
		return nil, other
	}
	c.fills[key] = make(chan struct{})
	c.mu.Unlock()

	f := &Fill{cache: c, key: key, version: version, written: headerBytes}
	err := f.claim(headerBytes + max(version.Size, 0))
	if err == nil {
		f.file, err = c.root.OpenFile(key.file()+partSuffix, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	}
	if err != nil {
		f.report(err)
		f.Close()
		return nil, nil
	}
	return f, nil
}

// claim makes room for the file to grow to so many bytes.
func (f *Fill) claim(bytes int64) error {
	c, more := f.cache, bytes-f.claimed
	if bytes < 0 { // a server's figure has overflowed
		return errNoRoom
	}
	if more <= 0 {
		return nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if more > c.limits.Bytes-c.claimed {
		return errNoRoom
	}
	if bytes > f.checked {
		freed := max(c.stored+c.claimed+more-c.limits.Bytes, 0)
		if f.checked = bytes + claimStep; c.freeBytes()+freed-c.claimed-more < c.limits.KeepFree {
			return errNoRoom
		}
	}
	c.claimed, f.claimed = c.claimed+more, bytes
	c.evictLocked()
	return nil
}

// Add appends to the content. Once it has returned false, the fill can only be closed.
func (f *Fill) Add(p []byte) bool {
	err := f.claim(f.written + int64(len(p)))
	if err == nil {
		_, err = f.file.WriteAt(p, f.written)
		f.written += int64(len(p))
	}
	f.report(err)
	return err == nil
}

// Commit makes it an entry, unless its size is not the one that the source gave. A fault is only logged: the
// job has its file.
func (f *Fill) Commit() {
	size := f.written - headerBytes
	if f.version.Size >= 0 && f.version.Size != size {
		return
	}
	f.version.Size = size
	text, err := json.Marshal(f.version)
	if err != nil || len(text) > headerBytes {
		return
	}
	_, err = f.file.WriteAt(append(text, make([]byte, headerBytes-len(text))...), 0)
	// A power cut may lose the new name, but must not leave it on half a file.
	if err = errors.Join(err, f.file.Sync()); err == nil {
		err = f.publish()
	}
	f.report(err)
}

func (f *Fill) publish() error {
	c := f.cache
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := c.root.Rename(f.key.file()+partSuffix, f.key.file()); err != nil {
		return err
	}
	c.touch(f.key)
	c.claimed, f.claimed = c.claimed-f.claimed, 0
	c.addLocked(record{f.key, f.written})
	c.evictLocked()
	return nil
}

func (f *Fill) report(err error) {
	if err != nil && !errors.Is(err, errNoRoom) {
		f.cache.log.Warn("a file cannot be written to the staging cache", "error", err)
	}
}

// Close discards what was not committed, and wakes those who wait.
func (f *Fill) Close() {
	c := f.cache
	if f.file != nil {
		f.file.Close()
		c.remove(f.key.file() + partSuffix)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.claimed -= f.claimed
	close(c.fills[f.key])
	delete(c.fills, f.key)
}
