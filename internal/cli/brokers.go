package cli

import (
	"encoding/json"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"gridgate/bes/client"
	"gridgate/bes/protocol"
)

// brokersFile is where the user's cache keeps a site's list of brokers. It is empty if there is no cache.
// The list only helps in an outage, so no fault of the cache fails a command.
func brokersFile(address string) string {
	cache, err := os.UserCacheDir()
	if err != nil {
		return ""
	}
	site := strings.TrimSuffix(strings.TrimRight(strings.TrimPrefix(address, "https://"), "/"), "/bes")
	return filepath.Join(cache, "gridgate", "brokers", url.QueryEscape(site)+".json")
}

func recallBrokers(address string) (registry protocol.Registry) {
	if text, err := os.ReadFile(brokersFile(address)); err != nil || json.Unmarshal(text, &registry) != nil {
		return protocol.Registry{}
	}
	return registry
}

// hangUp closes a client, and keeps its list of brokers if that has changed.
func hangUp(site *client.Client, address string) {
	site.Close()
	file, seen, known := brokersFile(address), site.Brokers(), recallBrokers(address)
	if file == "" || seen.ID == known.ID && slices.Equal(slices.Sorted(slices.Values(seen.Brokers)), slices.Sorted(slices.Values(known.Brokers))) {
		return
	}
	if text, err := json.Marshal(seen); err == nil && os.MkdirAll(filepath.Dir(file), 0o700) == nil {
		_ = os.WriteFile(file, text, 0o600) // a torn file reads as none, and is written again
	}
}
