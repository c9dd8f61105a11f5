package console

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"embed"
	"fmt"
	"net/http"
	"path"
	"strings"
	"time"

	"github.com/gorilla/mux"
)

// Path is where the console is, on the HTTPS listener.
const Path = "/console"

// contentPolicy runs only the console's own files. With no policy for trusted types, a browser also refuses to
// parse any string as HTML, so a slip in a script cannot turn a user's text into markup.
const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

//go:embed web
var web embed.FS

// contentTypes does not rest on the host's mime.types, since a browser runs no module of a wrong type.
var contentTypes = map[string]string{
	".html": "text/html; charset=utf-8", ".css": "text/css; charset=utf-8", ".js": "text/javascript; charset=utf-8", ".svg": "image/svg+xml",
}

// Route adds the pages and the sign-in to a router.
func (c *Console) Route(router *mux.Router) {
	router.Handle(Path, http.RedirectHandler(Path+"/", http.StatusFound))
	router.HandleFunc(Path+"/session", c.serveVisitor).Methods(http.MethodGet)
	router.HandleFunc(Path+"/session", c.signIn).Methods(http.MethodPost)
	router.HandleFunc(Path+"/session", c.signOut).Methods(http.MethodDelete)
	router.PathPrefix(Path+"/").HandlerFunc(servePage).Methods(http.MethodGet, http.MethodHead)
}

func servePage(w http.ResponseWriter, r *http.Request) {
	name := cmp.Or(strings.TrimPrefix(r.URL.Path, Path+"/"), "index.html")
	content, err := web.ReadFile("web/" + name)
	if err != nil {
		http.Error(w, "the console has no such page: it starts at "+Path+"/", http.StatusNotFound)
		return
	}
	sum := sha256.Sum256(content)
	for header, value := range map[string]string{
		"Content-Type": contentTypes[path.Ext(name)], "Content-Security-Policy": contentPolicy, "X-Content-Type-Options": "nosniff",
		"Referrer-Policy": "same-origin", "Cross-Origin-Opener-Policy": "same-origin", "Cross-Origin-Resource-Policy": "same-origin",
		// A browser asks each time, so that an upgrade reaches it.
		"Cache-Control": "no-cache", "Etag": fmt.Sprintf(`"%x"`, sum[:12]),
	} {
		w.Header().Set(header, value)
	}
	http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(content))
}
