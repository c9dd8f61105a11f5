package certs

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
)

// ErrNoCredential says that the user has set up no credential, as opposed to one that cannot be read.
var ErrNoCredential = errors.New("no grid credential was found: run grid-proxy-init, or set X509_USER_PROXY")

// UserCredential finds the user's credential as grid tools do: X509_USER_PROXY, /tmp/x509up_uUID,
// X509_USER_CERT and X509_USER_KEY, then ~/.globus.
func UserCredential() (*Credential, error) {
	if proxy := os.Getenv("X509_USER_PROXY"); proxy != "" {
		return loadNamed("X509_USER_PROXY", proxy, proxy)
	}
	// Anybody can put a file in /tmp, but one that only its owner may read and that opens is the user's own.
	proxy := "/tmp/x509up_u" + strconv.Itoa(os.Getuid())
	if info, err := os.Stat(proxy); err == nil {
		if info.Mode().Perm()&0o077 != 0 {
			return nil, fmt.Errorf("the proxy %s is open to other users: it must have mode 0600", proxy)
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
