package certs

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
)

// ErrNoCredential says that the user has set up no credential, as opposed to one that cannot be read.
var ErrNoCredential = errors.New("no grid credential was found: run grid-proxy-init, or set X509_USER_PROXY")

// UserCredential finds the user's credential as grid tools do: X509_USER_PROXY, /tmp/x509up_uUID,
// X509_USER_CERT and X509_USER_KEY, then ~/.globus.
func UserCredential() (*Credential, error) {
	if proxy := os.Getenv("X509_USER_PROXY"); proxy != "" {
		return loadNamed("X509_USER_PROXY", proxy, proxy)
	}
	return findCredential("/tmp/x509up_u" + strconv.Itoa(os.Getuid()))
}

// findCredential starts at the proxy's usual place.
func findCredential(proxy string) (*Credential, error) {
	if info, err := os.Stat(proxy); err == nil {
		if err := checkPrivate(info); err != nil {
			return nil, fmt.Errorf("the proxy %s %w", proxy, err)
		}
		return LoadCredential(proxy, proxy)
	}
	if cert := os.Getenv("X509_USER_CERT"); cert != "" {
		return loadNamed("X509_USER_CERT", cert, cmp.Or(os.Getenv("X509_USER_KEY"), cert))
	}
	if cert, ok := inGlobusHome("usercert.pem"); ok {
		return LoadCredential(cert, filepath.Join(filepath.Dir(cert), "userkey.pem"))
	}
	return nil, ErrNoCredential
}

// checkPrivate guards against a file that somebody else has put in /tmp. Its errors lack their subject.
func checkPrivate(info fs.FileInfo) error {
	if stat, ok := info.Sys().(*syscall.Stat_t); ok && int(stat.Uid) != os.Getuid() {
		return errors.New("belongs to another user")
	}
	if info.Mode().Perm()&0o077 != 0 {
		return errors.New("is open to other users: it must have mode 0600")
	}
	return nil
}

func loadNamed(variable, certFile, keyFile string) (*Credential, error) {
	cred, err := LoadCredential(certFile, keyFile)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", variable, err)
	}
	return cred, nil
}

// UserTrust finds the user's trust directory as grid tools do: X509_CERT_DIR, ~/.globus/certificates, then
// /etc/grid-security/certificates.
func UserTrust() (*Trust, error) {
	dir := "/etc/grid-security/certificates"
	if own, ok := inGlobusHome("certificates"); ok {
		dir = own
	}
	trust, err := OpenTrust(cmp.Or(os.Getenv("X509_CERT_DIR"), dir), nil)
	if err != nil {
		return nil, fmt.Errorf("%w (X509_CERT_DIR says where it is)", err)
	}
	return trust, nil
}

func inGlobusHome(name string) (path string, exists bool) {
	home, err := os.UserHomeDir()
	if err != nil {
		return "", false
	}
	path = filepath.Join(home, ".globus", name)
	_, err = os.Stat(path)
	return path, err == nil
}

// UserToken is the bearer token in BEARER_TOKEN or in the file BEARER_TOKEN_FILE, or empty if neither is set.
func UserToken() (string, error) {
	text, file := os.Getenv("BEARER_TOKEN"), os.Getenv("BEARER_TOKEN_FILE")
	if strings.TrimSpace(text) == "" && file != "" {
		content, err := os.ReadFile(file)
		if text = decodeText(content); err != nil {
			return "", fmt.Errorf("BEARER_TOKEN_FILE: %w", err)
		}
	}
	return strings.TrimSpace(text), nil
}
