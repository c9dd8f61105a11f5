package staging

import (
	"context"
	"net/http"
	"strings"
	"time"

	"gridgate/internal/staging/cache"
)

// ask sends the GET for an input. It returns errUnwanted if the server confirms a copy in the cache.
func (h *httpScheme) ask(ctx context.Context, e *endpoint, v *visit) (*http.Response, error) {
	get := request{method: http.MethodGet, url: e.url}
	kept, found := v.kept()
	if !found {
		return h.follow(ctx, e, get)
	}
	reply, err := h.follow(ctx, e, request{method: http.MethodGet, url: e.url, unless: &kept})
	if err != nil || reply.StatusCode != http.StatusNotModified {
		return reply, err
	}
	reply.Body.Close()
	reply.ContentLength = -1
	if kept.Tag == "" {
		// "Not modified since" is also true of an older file that has taken its place.
		if reply, err = h.follow(ctx, e, request{method: http.MethodHead, url: e.url}); err != nil {
			return nil, err
		}
		reply.Body.Close()
	}
	answered := reply.StatusCode == http.StatusOK || reply.StatusCode == http.StatusNotModified
	if answered && v.finds(versionOf(reply), isCommon(e, reply)) {
		return nil, errUnwanted
	}
	return h.follow(ctx, e, get)
}

// versionOf is empty for a reply that may not be kept.
func versionOf(reply *http.Response) cache.Version {
	if mentions(reply, "Cache-Control", "no-store") || mentions(reply, "Vary", "*") {
		return cache.Version{}
	}
	version, place := cache.Version{Size: reply.ContentLength}, *reply.Request.URL
	version.Modified, _ = http.ParseTime(reply.Header.Get("Last-Modified")) // zero without one
	if tag := reply.Header.Get("ETag"); tag != "" && !strings.HasPrefix(tag, "W/") {
		// Stores redirect to a URL whose query is a new signature each time.
		version.Tag, place.RawQuery = tag, ""
	}
	version.Identity = cache.Digest(withoutLogin(place.String()))
	return version
}

// isCommon reports whether the server cannot know who asked. If it can, not even equal ETags show that two
// users get one file: many are made of a size and a time, which a file's owner can choose.
func isCommon(e *endpoint, reply *http.Response) bool {
	return loginOf(e.transfer) == nil && !e.showedProxy && !mentions(reply, "Cache-Control", "private")
}

func mentions(reply *http.Response, header, word string) bool {
	return strings.Contains(strings.ToLower(strings.Join(reply.Header.Values(header), ",")), word)
}

func dateOf(reply *http.Response) time.Time {
	if date, err := http.ParseTime(reply.Header.Get("Date")); err == nil {
		return date
	}
	return time.Now()
}
