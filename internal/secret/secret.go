// Package secret holds the site's one secret, and encrypts what the store must not show in clear.
package secret

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
)

// minLength keeps out a secret that somebody typed.
const minLength = 32

// Box encrypts and decrypts with keys derived from the secret.
type Box struct{ secret []byte }

// Load reads the secret's file.
func Load(path string) (*Box, error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("secret_file: %w", err)
	}
	if content = bytes.TrimSpace(content); len(content) < minLength {
		return nil, fmt.Errorf("secret_file: %s holds %d bytes, and needs at least %d random ones", path, len(content), minLength)
	}
	return &Box{content}, nil
}

// LoadOrMake reads the secret's file, making it first if it is missing.
func LoadOrMake(path string) (*Box, error) {
	if _, err := os.Stat(path); errors.Is(err, os.ErrNotExist) {
		if err := create(path); err != nil && !errors.Is(err, os.ErrExist) {
			return nil, fmt.Errorf("making secret_file: %w", err)
		}
	}
	return Load(path)
}

// create links a whole, synced file into place, so that neither a crash nor a second gateway can leave
// stored keys without their secret.
func create(path string) error {
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer dir.Close()
	file, err := os.CreateTemp(dir.Name(), ".secret")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	_, err = file.WriteString(rand.Text() + rand.Text() + "\n")
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	return errors.Join(os.Link(file.Name(), path), dir.Sync())
}

// Seal encrypts plain so that it opens only under the same label.
func (b *Box) Seal(label string, plain []byte) ([]byte, error) {
	aead, err := b.cipher(label)
	if err != nil {
		return nil, err
	}
	return aead.Seal(nil, nil, plain, nil), nil
}

// Open reverses Seal.
func (b *Box) Open(label string, sealed []byte) ([]byte, error) {
	aead, err := b.cipher(label)
	if err != nil {
		return nil, err
	}
	plain, err := aead.Open(nil, nil, sealed, nil)
	if err != nil {
		return nil, errors.New("it was stored under another secret_file")
	}
	return plain, nil
}

func (b *Box) cipher(label string) (cipher.AEAD, error) {
	key, err := hkdf.Key(sha256.New, b.secret, nil, "gridgate seal "+label, 32)
	if err != nil {
		return nil, err
	}
	block, err := aes.NewCipher(key)
	if err != nil {
		return nil, err
	}
	return cipher.NewGCMWithRandomNonce(block)
}

// Sign returns 32 bytes that only a holder of the secret can make for this message.
func (b *Box) Sign(message string) []byte {
	mac := hmac.New(sha256.New, b.secret)
	mac.Write([]byte("gridgate sign " + message))
	return mac.Sum(nil)
}
