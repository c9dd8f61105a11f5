package sshd

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/pem"
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"

	"gridgate/internal/testenv"
)

// NewKey writes a private key that no server knows, and returns its file and its public half.
func NewKey(t testing.TB) (file, public string) {
	_, key, err := ed25519.GenerateKey(nil)
	testenv.Check(t, err)
	return writeKey(t, key)
}

func writeKey(t testing.TB, key crypto.Signer) (file, public string) {
	file = filepath.Join(testenv.Dir(t), "key")
	testenv.Check(t, os.WriteFile(file, pem.EncodeToMemory(testenv.Must(ssh.MarshalPrivateKey(key, ""))), 0o600))
	return file, strings.TrimSpace(string(ssh.MarshalAuthorizedKey(testenv.Must(ssh.NewPublicKey(key.Public())))))
}

func write(t testing.TB, dir, name string, lines ...string) string {
	path := filepath.Join(dir, name)
	testenv.Check(t, os.WriteFile(path, []byte(strings.Join(lines, "\n")+"\n"), 0o644))
	return path
}

// configure returns the path of sshd_config, in which the first line for a keyword wins.
func (s *Server) configure(t testing.TB, dir string, settings []string) string {
	var hostKeyFile, loginKey string
	hostKeyFile, s.HostKey = NewKey(t)
	s.KeyFile, loginKey = NewKey(t)
	// Like a real host, it has a further key of a type that clients prefer.
	unlisted, _ := writeKey(t, testenv.Must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader)))
	s.KnownHosts = write(t, dir, "known_hosts", knownhosts.Normalize(s.Address)+" "+s.HostKey)
	return write(t, dir, "sshd_config", slices.Concat(settings, []string{
		"HostKey " + hostKeyFile, "HostKey " + unlisted, "AuthorizedKeysFile " + write(t, dir, "authorized_keys", loginKey),
		"AllowUsers " + s.User, "StrictModes no", "UsePAM no", "DisableForwarding yes", "PermitUserRC no",
		"Subsystem sftp internal-sftp",
	})...)
}

func hasLoginShell(account string) bool {
	entry, _ := exec.Command("getent", "passwd", account).Output() // on a failure, the login itself says more
	shell := filepath.Base(strings.TrimSpace(string(entry)))
	return shell != "nologin" && shell != "false"
}

// lendAccount returns the words that run a command where the account can log in. They need a mount
// namespace of their own.
func (s *Server) lendAccount(t testing.TB, dir string) []string {
	account := testenv.Must(user.Lookup(s.User))
	var entries []string
	for line := range strings.Lines(string(testenv.Must(os.ReadFile("/etc/passwd")))) {
		if !strings.HasPrefix(line, s.User+":") {
			entries = append(entries, strings.TrimSpace(line))
		}
	}
	entries = append(entries, fmt.Sprintf("%s:x:%s:%s::%s:/bin/sh", s.User, account.Uid, account.Gid, s.Dir))
	s.Password = rand.Text()
	hash := testenv.Must(exec.Command(testenv.Program(t, "openssl", "openssl"), "passwd", "-6", s.Password).Output())
	shadow := fmt.Sprintf("%s:%s:::::::", s.User, strings.TrimSpace(string(hash)))
	// sshd insists on this empty folder, which its service would make.
	testenv.Check(t, os.MkdirAll("/run/sshd", 0o755))
	const enter = `mount -n --bind "$1" /etc/passwd && mount -n --bind "$2" /etc/shadow && shift 2 && exec "$@"`
	return []string{"/bin/sh", "-c", enter, "sh", write(t, dir, "passwd", entries...), write(t, dir, "shadow", shadow)}
}
