package sshconn

import (
	"bytes"
	"crypto/ed25519"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"
)

// untrustedError says why a host's key is not accepted.
type untrustedError string

func (e untrustedError) Error() string { return string(e) }

// trust is what is known of one host's keys.
type trust struct {
	keys  []ssh.PublicKey
	check ssh.HostKeyCallback
}

func (o *Options) trust() (*trust, error) {
	switch {
	case o.HostKey != "":
		return pinned(o.HostKey)
	case o.KnownHosts != "":
		return listed(o.KnownHosts, o.KnownHostsText, o.Address)
	}
	return nil, errors.New("no host key is known for it")
}

func pinned(text string) (*trust, error) {
	want, _, _, _, err := ssh.ParseAuthorizedKey([]byte(text))
	if err != nil {
		return nil, errors.New(`host_key is not a public key such as "ssh-ed25519 AAAA…"`)
	}
	return &trust{[]ssh.PublicKey{want}, func(_ string, _ net.Addr, key ssh.PublicKey) error {
		if bytes.Equal(key.Marshal(), want.Marshal()) {
			return nil
		}
		return changed(key, "host_key")
	}}, nil
}

// readHosts parses a file, or its text if that is given. The library reads only files.
func readHosts(file string, text []byte) (ssh.HostKeyCallback, error) {
	if text == nil {
		return knownhosts.New(file)
	}
	copied, err := os.CreateTemp("", "known_hosts")
	if err != nil {
		return nil, err
	}
	defer os.Remove(copied.Name())
	_, err = copied.Write(text)
	if err = errors.Join(err, copied.Close()); err != nil {
		return nil, err
	}
	return knownhosts.New(copied.Name())
}

func listed(file string, text []byte, address string) (*trust, error) {
	lookUp, err := readHosts(file, text)
	if err != nil {
		return nil, fmt.Errorf("reading the known hosts: %w", err)
	}
	// The name decides. A dialer may hand over a connection whose address the library cannot parse.
	anywhere := &net.TCPAddr{}
	t := &trust{check: func(_ string, _ net.Addr, key ssh.PublicKey) error {
		err := lookUp(address, anywhere, key)
		mismatch, ok := errors.AsType[*knownhosts.KeyError](err)
		switch {
		case err == nil:
			return nil
		case !ok:
			return untrustedError(fmt.Sprintf("%s does not accept its host key: %v", file, err))
		case len(mismatch.Want) > 0:
			return changed(key, fmt.Sprintf("line %d of %s", mismatch.Want[0].Line, file))
		}
		return untrustedError(fmt.Sprintf("its host key is not in %s: if the host's admin confirms %s, add the line %q",
			file, ssh.FingerprintSHA256(key), knownhosts.Line([]string{address}, key)))
	}}
	// The library lists a host's keys only in its complaint about a wrong one.
	nobodys, err := ssh.NewPublicKey(make(ed25519.PublicKey, ed25519.PublicKeySize))
	if err != nil {
		return nil, err
	}
	if mismatch, ok := errors.AsType[*knownhosts.KeyError](lookUp(address, anywhere, nobodys)); ok {
		for _, known := range mismatch.Want {
			t.keys = append(t.keys, known.Key)
		}
	}
	return t, nil
}

func changed(key ssh.PublicKey, place string) error {
	return untrustedError(fmt.Sprintf("its host key is not the one in %s: another host may be posing as it; if its admin confirms %s, put %q there",
		place, ssh.FingerprintSHA256(key), bytes.TrimSpace(ssh.MarshalAuthorizedKey(key))))
}

// algorithms puts those of the known keys first. A host has several keys, and shows the first that is asked for.
func (t *trust) algorithms() []string {
	var preferred []string
	for _, key := range t.keys {
		if key.Type() == ssh.KeyAlgoRSA {
			preferred = append(preferred, ssh.KeyAlgoRSASHA512, ssh.KeyAlgoRSASHA256)
		} else {
			preferred = append(preferred, key.Type())
		}
	}
	return slices.Concat(preferred, ssh.SupportedAlgorithms().HostKeys)
}
