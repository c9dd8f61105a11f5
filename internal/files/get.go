package files

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"mime"
	"net/http"
	"os"
	"path"
	"strconv"
	"syscall"
	"time"

	"gridgate/federation"
	"gridgate/internal/runas"
)

// Entry is one line of a folder's listing.
type Entry struct {
	Name     string    `json:"name"`
	Size     int64     `json:"size"`
	Dir      bool      `json:"dir"`
	Modified time.Time `json:"modified"`
	// Special marks what a client that copies the tree must pass over: a pipe, a socket, or a link to anything
	// but a file of the session directory.
	Special bool `json:"special,omitempty"`
}

func (h *Handler) get(c *call) error {
	ctx := c.request.Context()
	w, err := h.Federation.Workspace(ctx, c.who, c.id)
	if err != nil {
		return err
	}
	file, err := w.Account.Open(ctx, c.pathIn(w), os.O_RDONLY, 0)
	switch {
	case errors.Is(err, syscall.EISDIR):
		return list(c, w)
	case errors.Is(err, fs.ErrNotExist) && c.name == ".": // the directory is made when first needed
		return c.sendListing([]Entry{})
	case err != nil:
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	if c.dialect.Describe != nil {
		return c.dialect.Describe(Entry{Name: path.Base(c.name), Size: info.Size(), Modified: info.ModTime().UTC()})
	}
	disposition := mime.FormatMediaType("attachment", map[string]string{"filename": path.Base(c.name)})
	c.Header().Set("Content-Disposition", cmp.Or(disposition, "attachment"))
	c.Header().Set("Content-Type", "application/octet-stream")
	http.ServeContent(patientWriter{c.ResponseWriter}, c.request, "", info.ModTime(), file)
	return nil
}

func list(c *call, w *federation.Workspace) error {
	ctx := c.request.Context()
	found, err := w.Account.List(ctx, c.pathIn(w))
	if err != nil {
		return err
	}
	entries := make([]Entry, len(found))
	for i, e := range found {
		entries[i] = describe(ctx, w, c.name, e)
	}
	return c.sendListing(entries)
}

func describe(ctx context.Context, w *federation.Workspace, folder string, e runas.Entry) Entry {
	name := e.Name
	if e.Mode&fs.ModeSymlink != 0 {
		target, err := w.Account.Stat(ctx, runas.Path{Root: w.Session, Name: path.Join(folder, name)})
		if err == nil && target.Mode.IsRegular() {
			e = target
		}
	}
	out := Entry{Name: name, Dir: e.Mode.IsDir(), Modified: e.ModTime.UTC()}
	if e.Mode.IsRegular() {
		out.Size = e.Size
	} else {
		out.Special = !out.Dir
	}
	return out
}

func (c *call) sendListing(entries []Entry) error {
	if c.dialect.List != nil {
		return c.dialect.List(entries)
	}
	body, err := json.Marshal(entries)
	if err != nil {
		return err
	}
	body = append(body, '\n')
	c.Header().Set("Content-Type", "application/json")
	c.Header().Set("Content-Length", strconv.Itoa(len(body)))
	_, _ = patientWriter{c.ResponseWriter}.Write(body) // a client that has gone cannot be told
	return nil
}

// patientWriter gives up on a client only when it stalls.
type patientWriter struct{ http.ResponseWriter }

func (w patientWriter) Write(p []byte) (int, error) {
	// A writer that has no deadlines needs none.
	_ = http.NewResponseController(w.ResponseWriter).SetWriteDeadline(time.Now().Add(stallTimeout))
	return w.ResponseWriter.Write(p)
}
