package staging

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"gridgate/internal/staging/cache"
)

// errUnwanted breaks off a download that the cache makes needless.
var errUnwanted = errors.New("the cache has the file, or is getting it")

// visit is one input's dealings with the cache. A scheme asks its source for the file as the job's owner, just
// as for a download, and calls offer once the source has agreed: that is the proof of the right to read.
// The nil visit is that of an input which is not cached.
type visit struct {
	cache *cache.Cache
	// own is for what the source gives this user, and common for what it gives everybody alike.
	own, common cache.Key
	// release lets the user's other jobs ask for the URL.
	release func()
	// afresh passes over entries, after one has proved bad.
	afresh bool

	// An offer sets at most one of these.
	hit   *cache.Entry
	fill  *cache.Fill
	other <-chan struct{}
}

// visit first waits for any job of the same user that is ahead with the same URL, so that a sweep does not
// open a thousand downloads only to break them off.
func (s *Stager) visit(ctx context.Context, e *endpoint) (*visit, error) {
	// A folder's files share logins, which a hit would break off.
	if !s.options.Cache.IsOn() || e.transfer.Uncached || e.url == nil || e.idle != nil {
		return nil, nil
	}
	url, user := withoutLogin(e.transfer.URL), []string{e.workspace.Job.Owner, e.workspace.Account.Name}
	if login := loginOf(e.transfer); login != nil {
		user = append(user, login.User, login.Token)
	}
	v := &visit{cache: s.options.Cache, own: cache.KeyOf(url, fmt.Sprintf("%q", user)), common: cache.KeyOf(url, ""), release: func() {}}
	done := make(chan struct{})
	if ahead, found := s.visiting.LoadOrStore(v.own, done); found {
		return v, await(ctx, ahead.(chan struct{}))
	}
	v.release = sync.OnceFunc(func() {
		s.visiting.Delete(v.own)
		close(done)
	})
	return v, nil
}

func await(ctx context.Context, done <-chan struct{}) error {
	select {
	case <-done:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (v *visit) key(common bool) cache.Key {
	if common {
		return v.common
	}
	return v.own
}

// kept is the version that is likely to be a hit.
func (v *visit) kept() (cache.Version, bool) {
	if v == nil || v.afresh {
		return cache.Version{}, false
	}
	for _, key := range []cache.Key{v.own, v.common} {
		if entry := v.cache.Get(key); entry != nil {
			entry.Close()
			return entry.Version, true
		}
	}
	return cache.Version{}, false
}

// finds reports whether the cache has the version that the source has agreed to send. common says that the
// source cannot have chosen the file by who asked.
func (v *visit) finds(version cache.Version, common bool) bool {
	entry := v.cache.Get(v.key(common))
	switch {
	case entry == nil:
	case !v.afresh && version.Confirms(entry.Version):
		v.hit = entry
		v.release()
	default:
		entry.Close()
	}
	return v.hit != nil
}

// offer returns errUnwanted if the download is to be broken off. now is the time at the source.
func (v *visit) offer(version cache.Version, common bool, now time.Time) error {
	if v == nil {
		return nil
	}
	if v.finds(version, common) {
		return errUnwanted
	}
	// Times come in whole seconds, so a file that is this new could change again unseen.
	settled := !version.Modified.IsZero() && version.Size >= 0 && now.Sub(version.Modified) >= 2*time.Second
	if version.Tag != "" || settled {
		v.fill, v.other = v.cache.Begin(v.key(common), version)
	}
	if v.other != nil {
		return errUnwanted
	}
	if v.fill == nil {
		v.release()
	}
	return nil
}

func (v *visit) add(p []byte) {
	if v != nil && v.fill != nil && !v.fill.Add(p) {
		v.end()
	}
}

// end gives up all that a try holds.
func (v *visit) end() {
	if v == nil {
		return
	}
	if v.hit != nil {
		v.hit.Close()
	}
	if v.fill != nil {
		v.fill.Close()
	}
	v.hit, v.fill = nil, nil
	if v.other == nil { // or the user's other jobs would only find the same download under way
		v.release()
	}
}
