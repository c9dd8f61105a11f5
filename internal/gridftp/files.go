package gridftp

import (
	"bufio"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"io/fs"
	"strconv"
	"strings"
	"time"
)

// maxListing bounds a folder's listing, which is held in memory.
const maxListing = 32 << 20

// Entry describes a file. The server follows links, so one has the type of its target beside fs.ModeSymlink.
type Entry struct {
	Name string
	Mode fs.FileMode
	// These are zero where the server does not give them. Unique is the same for one file under any name.
	Size          int64
	Modified      time.Time
	Unique, Owner string
}

// Stat describes a file.
func (c *Conn) Stat(path string) (Entry, error) {
	text, err := c.ask("MLST " + path)
	if err != nil {
		return Entry{}, err
	}
	for line := range strings.Lines(text) {
		if entry, ok := parseFacts(strings.TrimSpace(line)); ok {
			return entry, nil
		}
	}
	return Entry{}, fmt.Errorf("the server's reply %.80q describes no file", text)
}

// List describes what a folder holds.
func (c *Conn) List(ctx context.Context, path string) (entries []Entry, err error) {
	err = c.transfer(ctx, "MLSD "+path, func(data *tls.Conn) error {
		listing := &io.LimitedReader{R: data, N: maxListing}
		lines := bufio.NewScanner(listing)
		for lines.Scan() {
			if entry, ok := parseFacts(lines.Text()); ok && entry.Name != "." && entry.Name != ".." {
				entries = append(entries, entry)
			}
		}
		if listing.N == 0 {
			return fmt.Errorf("the folder's listing passes %d bytes", maxListing)
		}
		return lines.Err()
	})
	return entries, err
}

// parseFacts reads a line of RFC 3659, such as "Type=file;UNIX.mode=0644; name".
func parseFacts(line string) (entry Entry, ok bool) {
	facts, name, _ := strings.Cut(line, "; ")
	entry.Name = name
	for fact := range strings.SplitSeq(facts, ";") {
		key, given, _ := strings.Cut(fact, "=")
		switch value := strings.ToLower(given); strings.ToLower(key) {
		case "type":
			ok = true
			if value == "dir" || value == "cdir" || value == "pdir" {
				entry.Mode |= fs.ModeDir
			} else if value != "file" {
				entry.Mode |= fs.ModeIrregular
			}
		case "size":
			size, _ := strconv.ParseUint(value, 10, 63)
			entry.Size = int64(size)
		case "modify":
			entry.Modified, _ = time.Parse("20060102150405", value)
		case "unique":
			entry.Unique = given
		case "unix.owner":
			entry.Owner = value
		case "unix.slink":
			entry.Mode |= fs.ModeSymlink
		case "unix.mode":
			bits, _ := strconv.ParseUint(value, 8, 32)
			entry.Mode |= fs.FileMode(bits).Perm()
		}
	}
	return entry, ok
}

// MakeFolder makes one folder, whose parent must exist.
func (c *Conn) MakeFolder(path string) error {
	_, err := c.ask("MKD " + path)
	return err
}

// Chmod sets a file's permissions.
func (c *Conn) Chmod(path string, mode fs.FileMode) error {
	_, err := c.ask(fmt.Sprintf("SITE CHMOD %04o %s", mode.Perm(), path))
	return err
}

// RemoveAll removes a folder and all in it.
func (c *Conn) RemoveAll(ctx context.Context, path string) error {
	entries, err := c.List(ctx, path)
	for _, entry := range entries {
		switch {
		case err != nil:
		case entry.Mode.Type() == fs.ModeDir:
			err = c.RemoveAll(ctx, path+"/"+entry.Name)
		default:
			_, err = c.ask("DELE " + path + "/" + entry.Name)
		}
	}
	if err == nil {
		_, err = c.ask("RMD " + path)
	}
	return err
}
