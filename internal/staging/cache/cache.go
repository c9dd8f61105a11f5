// Package cache keeps downloaded files on disk, up to a size, and drops the least recently used first. The
// folder is its only record, and an entry appears there whole or not at all. Who may have one is for the caller to judge.
package cache

import (
	"container/list"
	"crypto/sha256"
	"encoding/hex"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
)

// maxEntries bounds the index, which is held in memory.
const maxEntries = 50_000

// Key names an entry. It is made of hashes, so that it gives away no token.
type Key struct{ source, readers string }

// KeyOf names what a URL gives to some readers.
func KeyOf(url, readers string) Key { return Key{Digest(url), Digest(readers)} }

func (k Key) file() string { return k.source + "-" + k.readers }

// Digest stands for a text that may hold a secret.
func Digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:20])
}

// Limits bounds a Cache.
type Limits struct {
	// Bytes covers the entries and the downloads under way.
	Bytes int64
	// KeepFree is the free space on its disk below which it takes nothing more.
	KeepFree int64
}

// Cache holds nothing and takes nothing until it is opened.
type Cache struct {
	folder string
	log    *slog.Logger
	root   *os.Root
	lock   *os.File

	mu     sync.Mutex
	limits Limits
	// stored and claimed are the bytes of entries and of fills.
	stored, claimed int64
	// order holds records, the most recently used first, and sources finds them by the two parts of their keys.
	order   list.List
	sources map[string]map[string]*list.Element
	fills   map[Key]chan struct{}
}

type record struct {
	key Key
	// bytes includes the header.
	bytes int64
}

// New does no I/O. The entries get a folder of their own in dir, which may thus hold other things.
func New(dir string, log *slog.Logger) *Cache {
	return &Cache{
		folder: filepath.Join(dir, "entries"), log: log,
		sources: map[string]map[string]*list.Element{}, fills: map[Key]chan struct{}{},
	}
}

// SetLimits drops at once what no longer fits.
func (c *Cache) SetLimits(limits Limits) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.limits = limits
	c.evictLocked()
}

// IsOn reports whether the cache may hold anything. A nil one may not.
func (c *Cache) IsOn() bool {
	if c == nil {
		return false
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.root != nil && c.limits.Bytes > 0
}

// SizeOf gives the size of a copy of a URL, whoever it is for. It does no I/O.
func (c *Cache) SizeOf(url string) (size int64, held bool) {
	source := Digest(url)
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, element := range c.sources[source] {
		size, held = max(size, element.Value.(record).bytes-headerBytes), true
	}
	return size, held
}

func (c *Cache) addLocked(r record) {
	c.forgetLocked(r.key)
	if c.sources[r.key.source] == nil {
		c.sources[r.key.source] = map[string]*list.Element{}
	}
	c.sources[r.key.source][r.key.readers] = c.order.PushFront(r)
	c.stored += r.bytes
}

func (c *Cache) forgetLocked(key Key) {
	element := c.sources[key.source][key.readers]
	if element == nil {
		return
	}
	c.stored -= c.order.Remove(element).(record).bytes
	if delete(c.sources[key.source], key.readers); len(c.sources[key.source]) == 0 {
		delete(c.sources, key.source)
	}
}

// dropLocked does not disturb a reader, which has the file open.
func (c *Cache) dropLocked(key Key) {
	c.forgetLocked(key)
	c.remove(key.file())
}

func (c *Cache) evictLocked() {
	for c.order.Len() > maxEntries || c.order.Len() > 0 && c.stored+c.claimed > c.limits.Bytes {
		c.dropLocked(c.order.Back().Value.(record).key)
	}
}

func (c *Cache) remove(name string) {
	if err := c.root.Remove(name); err != nil && !os.IsNotExist(err) {
		c.log.Warn("a file of the staging cache cannot be removed", "error", err)
	}
}
