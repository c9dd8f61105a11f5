package staging

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"path"
	"path/filepath"
	"time"

	"github.com/pkg/sftp"

	"gridgate/federation/job"
	"gridgate/internal/runas"
	"gridgate/internal/sshconn"
	"gridgate/internal/staging/cache"
)

// maxSSHFile bounds a key or a list of hosts.
const maxSSHFile = 4 << 20

// sftpScheme logs in with the transfer's password or else the account's own key, and only to a host whose
// key the site or the account lists.
type sftpScheme struct {
	dialer     *dialer
	knownHosts string
}

func (s *sftpScheme) check(e *endpoint) error { return checkFileServer(e, s.dialer) }

func (s *sftpScheme) supports(*endpoint, job.Creation) bool { return true }

func (s *sftpScheme) get(ctx context.Context, e *endpoint, to *sink) error {
	return s.session(ctx, e, func(server *sftp.Client, name string) error {
		switch found, err := server.Stat(name); {
		case err != nil:
			return err
		case found.IsDir():
			return errFolder
		case !found.Mode().IsRegular():
			return runas.ErrNotRegular
		case to.expect(found.Size()) != nil:
			return to.err
		}
		file, err := server.Open(name)
		if err != nil {
			return err
		}
		defer file.Close()
		var version cache.Version
		if opened, err := file.Stat(); err == nil && opened.ModTime().Unix() > 0 {
			version = cache.Version{Size: opened.Size(), Modified: opened.ModTime()}
		}
		if err := to.visit.offer(version, false, time.Now()); err != nil {
			return err
		}
		_, err = file.WriteTo(to)
		return err
	})
}

func (s *sftpScheme) put(ctx context.Context, e *endpoint, from *source, creation job.Creation) error {
	return s.session(ctx, e, func(server *sftp.Client, name string) error {
		if err := server.MkdirAll(path.Dir(name)); err != nil {
			return err
		}
		flag := map[job.Creation]int{job.Overwrite: os.O_TRUNC, job.DontOverwrite: os.O_EXCL}[creation]
		file, err := server.OpenFile(name, os.O_WRONLY|os.O_CREATE|flag)
		if err != nil {
			if _, missing := server.Stat(name); missing == nil && creation == job.DontOverwrite {
				return errExists
			}
			return err
		}
		defer file.Close()
		if creation == job.Append {
			if _, err := file.Seek(0, io.SeekEnd); err != nil {
				return err
			}
		}
		if _, err := file.ReadFromWithConcurrency(from.open(), 0); err != nil {
			return err
		}
		if e.transfer.Executable {
			_ = file.Chmod(0o755) // not every store has modes
		}
		return file.Close()
	})
}

func (s *sftpScheme) list(ctx context.Context, e *endpoint) (entries []entry, err error) {
	err = s.session(ctx, e, func(server *sftp.Client, name string) error {
		if found, err := server.Stat(name); err == nil && !found.IsDir() {
			return errNoFolder
		}
		found, err := server.ReadDirContext(ctx, name)
		for _, f := range found {
			mode := f.Mode()
			if mode&fs.ModeSymlink != 0 {
				target, err := server.Stat(path.Join(name, f.Name()))
				if err != nil {
					continue // it dangles
				}
				mode = target.Mode() | fs.ModeSymlink
			}
			if child, copied := entryOf(f.Name(), mode); copied {
				entries = append(entries, child)
			}
		}
		return err
	})
	return entries, err
}

func (s *sftpScheme) makeFolder(ctx context.Context, e *endpoint) error {
	return s.session(ctx, e, (*sftp.Client).MkdirAll)
}

func (s *sftpScheme) session(ctx context.Context, e *endpoint, work func(server *sftp.Client, name string) error) error {
	err := withLogin(e, func() (*sshconn.Conn, error) { return s.logIn(ctx, e) }, func(conn *sshconn.Conn) error {
		server, err := conn.SFTP(ctx)
		if err != nil {
			return err
		}
		return work(server, path.Clean(ftpPath(e)))
	})
	if errors.Is(err, sftp.ErrSSHFxConnectionLost) {
		return &transient{cause: err}
	}
	return s.dialer.classify(err)
}

func (s *sftpScheme) logIn(ctx context.Context, e *endpoint) (*sshconn.Conn, error) {
	account, login := e.workspace.Account, cmp.Or(loginOf(e.transfer), &job.Login{})
	options := sshconn.Options{
		Address: address(e.url), User: cmp.Or(login.User, account.Name), Password: login.Password,
		// The connection must last as long as the transfer, and not only the login.
		Dial: func(_ context.Context, _, addr string) (net.Conn, error) { return s.dialer.dial(ctx, addr) },
	}
	for _, name := range []string{"id_ed25519", "id_ecdsa", "id_rsa"} {
		if options.Password == "" && options.Key == nil {
			options.KeyFile, options.Key = "~/.ssh/"+name, readSSHFile(ctx, account, name)
		}
	}
	if options.Password == "" && options.Key == nil {
		return nil, fmt.Errorf("the job gives no password, and the account %s has no key in ~/.ssh", account.Name)
	}
	site, err := os.ReadFile(s.knownHosts)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, errors.New("the site's staging.known_hosts cannot be read")
	}
	options.KnownHosts = "staging.known_hosts or the account's ~/.ssh/known_hosts"
	options.KnownHostsText = fmt.Appendf(nil, "%s\n%s", site, readSSHFile(ctx, account, "known_hosts"))
	return sshconn.New(options), nil
}

// readSSHFile reads a file of ~/.ssh with the account's rights. It is nil if there is none to read.
func readSSHFile(ctx context.Context, account *runas.Account, name string) []byte {
	if account.Home == "" {
		return nil
	}
	file, _, err := openFile(ctx, account, runas.Path{Name: filepath.Join(account.Home, ".ssh", name)})
	if err != nil {
		return nil
	}
	defer file.Close()
	text, _ := io.ReadAll(io.LimitReader(file, maxSSHFile)) // a part of it is refused where it is parsed
	return text
}
