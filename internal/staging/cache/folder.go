package cache

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"syscall"
)

const partSuffix = ".part"

var fileName = regexp.MustCompile(`^([0-9a-f]{40})-([0-9a-f]{40})(\.part)?$`)

// MakeFolder returns the folder that must belong to the account which calls Open.
func (c *Cache) MakeFolder() (string, error) {
	if err := os.MkdirAll(filepath.Dir(c.folder), 0o711); err != nil {
		return "", err
	}
	if err := os.Mkdir(c.folder, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return "", err
	}
	info, err := os.Lstat(c.folder)
	if err == nil && !isPrivate(info) {
		err = c.notPrivate()
	}
	return c.folder, err
}

func isPrivate(folder fs.FileInfo) bool { return folder.IsDir() && folder.Mode().Perm() == 0o700 }

func isOurs(info fs.FileInfo) bool { return int(info.Sys().(*syscall.Stat_t).Uid) == os.Geteuid() }

func (c *Cache) notPrivate() error {
	return fmt.Errorf("%s must be a folder of the gateway's own account, with the mode 0700: remove it, and it is made anew", c.folder)
}

// Open takes the folder for this process, finds its entries, and removes what a crash has left.
func (c *Cache) Open(limits Limits) (err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.root, err = os.OpenRoot(c.folder); err != nil {
		return err
	}
	if err = c.loadLocked(); err != nil {
		c.Close()
		return err
	}
	c.limits = limits
	c.evictLocked()
	return nil
}

func (c *Cache) loadLocked() (err error) {
	if c.lock, err = c.root.Open("."); err != nil {
		return err
	}
	if info, err := c.lock.Stat(); err != nil || !isPrivate(info) || !isOurs(info) {
		return errors.Join(err, c.notPrivate())
	}
	if err := syscall.Flock(int(c.lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); errors.Is(err, syscall.EWOULDBLOCK) {
		return fmt.Errorf("another gateway uses %s", c.folder)
	} else if err != nil {
		return fmt.Errorf("locking %s: %w", c.folder, err)
	}
	files, err := c.lock.Readdir(0)
	slices.SortFunc(files, func(a, b fs.FileInfo) int { return a.ModTime().Compare(b.ModTime()) })
	for _, file := range files {
		switch m := fileName.FindStringSubmatch(file.Name()); {
		case m == nil:
		case m[3] == partSuffix || !file.Mode().IsRegular() || !isOurs(file) || file.Size() < headerBytes:
			c.remove(file.Name())
		default:
			c.addLocked(record{Key{m[1], m[2]}, file.Size()})
		}
	}
	return err
}

// Close gives up the folder of an open cache.
func (c *Cache) Close() {
	c.lock.Close()
	c.root.Close()
}

// freeBytes is zero if the disk does not say.
func (c *Cache) freeBytes() int64 {
	var disk syscall.Statfs_t
	if syscall.Fstatfs(int(c.lock.Fd()), &disk) != nil {
		return 0
	}
	return int64(disk.Bavail * uint64(disk.Bsize))
}
