package federation

import (
	"context"
	"crypto/sha256"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"sync/atomic"

	"gridgate/certs"
	"gridgate/federation/job"
	"gridgate/internal/codec"
	"gridgate/internal/store"
)

// secrets is the part of a job that is stored encrypted, and that no query returns.
type secrets struct {
	Proxy []byte `json:"proxy,omitempty"`
	// Logins is keyed by loginKey.
	Logins map[string]job.Login `json:"logins,omitempty"`
}

func loginKey(direction int, t *job.Transfer) string {
	return fmt.Sprintf("%d %q %q", direction, t.Path, t.URL)
}

var urlWithLogin = regexp.MustCompile(`(?s)^([^/?#]*//)([^/?#]*@)(.*)$`)

// takeLogins moves every password out of a Spec, those inside URLs too.
func takeLogins(spec *job.Spec) map[string]job.Login {
	logins := map[string]job.Login{}
	spec.StageIn, spec.StageOut = slices.Clone(spec.StageIn), slices.Clone(spec.StageOut)
	for direction, transfers := range [][]job.Transfer{spec.StageIn, spec.StageOut} {
		for i := range transfers {
			t := &transfers[i]
			// The rest of the URL stays as it is, since it may hold a sweep's words.
			parts := urlWithLogin.FindStringSubmatch(t.URL)
			if parts == nil {
				parts = make([]string, 4)
			}
			if address, err := url.Parse(parts[1] + parts[2] + "host"); err == nil && address.User != nil {
				if t.Login == nil {
					password, _ := address.User.Password()
					t.Login = &job.Login{User: address.User.Username(), Password: password}
				}
				t.URL = parts[1] + parts[3]
			}
			if t.Login != nil {
				logins[loginKey(direction, t)], t.Login = *t.Login, nil
			}
		}
	}
	return logins
}

// giveLogins reverses takeLogins on an expanded copy of the stored Spec.
func (s *secrets) giveLogins(stored, expanded *job.Spec) {
	copies := [][]job.Transfer{expanded.StageIn, expanded.StageOut}
	for direction, transfers := range [][]job.Transfer{stored.StageIn, stored.StageOut} {
		for i := range transfers {
			if login, ok := s.Logins[loginKey(direction, &transfers[i])]; ok {
				copies[direction][i].Login = &login
			}
		}
	}
}

// parsedProxies keeps recent proxies by their text. A job needs its own at every step and for each piece of
// live output, and checking an RSA key is the dearest part of most of those.
type parsedProxies [256]atomic.Pointer[parsedProxy]

type parsedProxy struct {
	sum        [sha256.Size]byte
	credential *certs.Credential
}

func (p *parsedProxies) parse(text []byte) (*certs.Credential, error) {
	if text == nil {
		return nil, nil
	}
	sum := sha256.Sum256(text)
	if kept := p[sum[0]].Load(); kept != nil && kept.sum == sum {
		return kept.credential, nil
	}
	credential, err := certs.ParseCredential(text)
	if err == nil {
		p[sum[0]].Store(&parsedProxy{sum, credential})
	}
	return credential, err
}

// keepSecrets adds the secrets to a draft, with a new proxy if one is given.
func (f *Federation) keepSecrets(d *draft, s *secrets, proxy *certs.Credential) (err error) {
	if proxy != nil {
		if s.Proxy, err = proxy.PEM(); err != nil {
			return err
		}
	}
	sealed, err := f.secret.Seal(string(d.ID), codec.Encode(s))
	if err != nil {
		return err
	}
	d.HasSecrets = true
	d.beside = append(d.beside, store.Write{Key: keyOf(secretsKind, d.ID), If: store.AnyVersion, Value: sealed})
	return nil
}

func (f *Federation) secretsOf(ctx context.Context, j *job.Job) (*secrets, error) {
	if !j.HasSecrets {
		return &secrets{}, nil
	}
	record, err := f.store.Get(ctx, keyOf(secretsKind, j.ID))
	if err != nil {
		return nil, fmt.Errorf("reading the credentials of job %s: %w", j.ID, err)
	}
	plain, err := f.secret.Open(string(j.ID), record.Value)
	if err != nil {
		return nil, fmt.Errorf("decrypting the credentials of job %s: %w", j.ID, err)
	}
	return codec.Decode[secrets](plain)
}

// Credential returns a job's delegated proxy, or nil if it has none. It is for a front that acts for the
// job's owner, and must reach no client.
func (f *Federation) Credential(ctx context.Context, id job.ID) (*certs.Credential, error) {
	j, _, err := f.load(ctx, id)
	if err != nil {
		return nil, err
	}
	return f.credentialOf(ctx, j)
}

func (f *Federation) credentialOf(ctx context.Context, j *job.Job) (*certs.Credential, error) {
	kept, err := f.secretsOf(ctx, j)
	if err != nil {
		return nil, err
	}
	return f.proxies.parse(kept.Proxy)
}
