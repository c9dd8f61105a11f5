package token

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-jose/go-jose/v4"
	"golang.org/x/sync/singleflight"
	"golang.org/x/time/rate"
)

const (
	// Keys are fetched again after refreshAfter, and while that fails they serve for as long as WLCG's profile allows.
	refreshAfter = time.Hour
	usableFor    = 4 * 24 * time.Hour
	// Anybody can name an unknown key, so fetches are rationed.
	fetchEvery, fetchBurst = 10 * time.Second, 3
	fetchTimeout           = 10 * time.Second
	maxDocumentBytes       = 1 << 20
)

// Issuer is one that the site trusts, with its keys.
type Issuer struct {
	URL      string
	Audience []string
	Client   *http.Client
	// CacheDir keeps the keys across a restart. It may be empty.
	CacheDir string
	Log      *slog.Logger

	opening  sync.Once
	ration   *rate.Limiter
	fetching singleflight.Group
	known    atomic.Pointer[keySet]
}

// keySet is replaced whole.
type keySet struct {
	Keys    []jose.JSONWebKey `json:"keys"`
	Fetched time.Time         `json:"fetched"`
	// problem is why the last fetch failed.
	problem error
}

// named gives every key for a token that names none.
func (s *keySet) named(id string) (keys []jose.JSONWebKey) {
	for _, key := range s.Keys {
		if (id == "" || key.KeyID == id) && time.Since(s.Fetched) < usableFor {
			keys = append(keys, key)
		}
	}
	return keys
}

func (i *Issuer) cacheFile() string {
	return filepath.Join(i.CacheDir, fmt.Sprintf("issuer-%.8x.json", sha256.Sum256([]byte(i.URL))))
}

func (i *Issuer) open() {
	i.ration = rate.NewLimiter(rate.Every(fetchEvery), fetchBurst)
	kept := &keySet{}
	if text, err := os.ReadFile(i.cacheFile()); i.CacheDir == "" || err != nil || json.Unmarshal(text, kept) != nil {
		kept = &keySet{}
	}
	i.known.Store(kept)
}

// keysNamed waits for the issuer only if it knows no such key.
func (i *Issuer) keysNamed(ctx context.Context, id string) ([]jose.JSONWebKey, error) {
	i.opening.Do(i.open)
	known := i.known.Load()
	if keys := known.named(id); len(keys) > 0 {
		if time.Since(known.Fetched) > refreshAfter {
			i.refresh()
		}
		return keys, nil
	}
	select {
	case <-i.refresh():
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	known = i.known.Load()
	switch keys := known.named(id); {
	case len(keys) > 0:
		return keys, nil
	case known.problem != nil:
		return nil, fmt.Errorf("the token's key is not known here, and its issuer %s cannot be asked: %w", i.URL, known.problem)
	}
	return nil, fmt.Errorf("the token is signed with the key %.80q, which its issuer %s does not publish", id, i.URL)
}

func (i *Issuer) refresh() <-chan singleflight.Result {
	return i.fetching.DoChan("", func() (any, error) {
		if !i.ration.Allow() {
			return nil, nil
		}
		keys, err := i.Fetch(context.Background())
		next := &keySet{Keys: keys, Fetched: time.Now()}
		if old := i.known.Load(); err != nil {
			i.Log.Warn("a token issuer's keys cannot be fetched, so those that are known stay in use", "issuer", i.URL, "error", err)
			next = &keySet{old.Keys, old.Fetched, err}
		} else if err := i.save(next); err != nil {
			i.Log.Warn("a token issuer's keys cannot be kept for the next start", "issuer", i.URL, "error", err)
		}
		i.known.Store(next)
		return nil, nil
	})
}

func (i *Issuer) save(keys *keySet) error {
	text, err := json.Marshal(keys)
	if err != nil || i.CacheDir == "" {
		return err
	}
	if err := os.WriteFile(i.cacheFile()+".new", text, 0o600); err != nil {
		return err
	}
	return os.Rename(i.cacheFile()+".new", i.cacheFile())
}

// Fetch asks the issuer for its public signing keys, by OpenID discovery.
func (i *Issuer) Fetch(ctx context.Context) (keys []jose.JSONWebKey, err error) {
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	described, err := get[struct {
		Issuer string `json:"issuer"`
		Keys   string `json:"jwks_uri"`
	}](ctx, i.Client, strings.TrimSuffix(i.URL, "/")+"/.well-known/openid-configuration")
	if err != nil {
		return nil, err
	}
	if described.Issuer != i.URL {
		return nil, fmt.Errorf("it calls itself %.200q", described.Issuer)
	}
	published, err := get[struct{ Keys []json.RawMessage }](ctx, i.Client, described.Keys)
	for _, text := range published.Keys {
		// One of a kind that is not known must not hide the others.
		var key jose.JSONWebKey
		if key.UnmarshalJSON(text) == nil && key.IsPublic() && key.Use != "enc" {
			keys = append(keys, key)
		}
	}
	if err == nil && len(keys) == 0 {
		err = errors.New("it publishes no signing key")
	}
	return keys, err
}

func get[Document any](ctx context.Context, client *http.Client, url string) (document Document, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return document, err
	}
	reply, err := client.Do(request)
	if err != nil {
		return document, err
	}
	defer reply.Body.Close()
	switch {
	case reply.TLS == nil:
		return document, fmt.Errorf("%s is not served over https", url)
	case reply.StatusCode != http.StatusOK:
		return document, fmt.Errorf("%s answered %s", url, reply.Status)
	}
	if err := json.NewDecoder(io.LimitReader(reply.Body, maxDocumentBytes)).Decode(&document); err != nil {
		return document, fmt.Errorf("%s is not the JSON that was expected: %w", url, err)
	}
	return document, nil
}
