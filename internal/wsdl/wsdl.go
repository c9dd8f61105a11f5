// Package wsdl serves a service's description as one document with its schemas inside, so that a generator needs no
// second request. It has the schemas that several services use.
package wsdl

import (
	"bytes"
	"embed"
	"io/fs"
	"log/slog"
	"net/http"
	"strconv"
	"strings"
	"text/template"

	"gridgate/soap"
)

//go:embed *.tmpl
var shared embed.FS

// Parse reads a service's templates, which start at service.tmpl and may use common.tmpl and jsdl.tmpl. It panics on a fault in them.
func Parse(own fs.FS, pattern string) *template.Template {
	base := template.Must(template.New("service.tmpl").Funcs(template.FuncMap{"words": strings.Fields}).ParseFS(shared, "*.tmpl"))
	return template.Must(base.ParseFS(own, pattern))
}

// IsAsked reports whether a request is for ?wsdl.
func IsAsked(r *http.Request) bool {
	return (r.Method == http.MethodGet || r.Method == http.MethodHead) && strings.EqualFold(strings.TrimSuffix(r.URL.RawQuery, "="), "wsdl")
}

// Serve answers with a description.
func Serve[T any](w http.ResponseWriter, description *template.Template, data T, log *slog.Logger) {
	var text bytes.Buffer
	if err := description.Execute(&text, data); err != nil {
		log.Error("writing the WSDL failed", "error", err)
		http.Error(w, "the gateway could not write its WSDL; its log has the cause", http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", soap.V11.ContentType())
	w.Header().Set("Content-Length", strconv.Itoa(text.Len()))
	_, _ = text.WriteTo(w) // a client that has gone cannot be told
}
