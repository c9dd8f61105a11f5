package testenv

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"
)

// Disk is a small file system that a test can fill.
type Disk struct {
	Dir string
	t   testing.TB
}

// NewDisk mounts a tmpfs until the test ends. The test skips where it may not.
func NewDisk(t testing.TB) *Disk {
	t.Helper()
	d := &Disk{Dir(t), t}
	if err := unix.Mount("tmpfs", d.Dir, "tmpfs", 0, "size=16m,mode=755"); err != nil {
		t.Skipf("mounting a small disk needs root: %v", err)
	}
	t.Cleanup(func() { Check(t, unix.Unmount(d.Dir, unix.MNT_DETACH)) })
	return d
}

// Fill takes all the room that is left.
func (d *Disk) Fill() {
	d.t.Helper()
	if err := os.WriteFile(filepath.Join(d.Dir, "filler"), make([]byte, 16<<20+1), 0o600); !errors.Is(err, unix.ENOSPC) {
		d.t.Fatalf("filling the disk gave %v", err)
	}
}

// Free gives back what Fill took.
func (d *Disk) Free() { Check(d.t, os.Remove(filepath.Join(d.Dir, "filler"))) }
