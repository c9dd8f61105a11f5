package config

import "net/url"

// ARC is the backend type for an ARC compute element.
const ARC = "arc"

var arcKind = kind{keys: []string{"url", "credential", "token_file", "slots", "queue", "poll"}, check: checkARC}

func checkARC(_ *Config, b *Backend, key string, f *faults) {
	if address, err := url.Parse(b.URL); err != nil || address.Scheme != "https" || address.Hostname() == "" || address.RawQuery != "" {
		f.add(key+".url", "must be the site's service, such as https://ce.example.org/arex")
	}
	if b.Credential == "" && b.TokenFile == "" {
		f.add(key, "set credential to the gateway's own proxy file, or token_file to a file with a bearer token")
	}
}
