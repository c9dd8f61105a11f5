package sshconn

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"
)

const loginPatience = 30 * time.Second

// ErrRefused marks a login that will fail again until somebody changes a key, a password or a setting.
var ErrRefused = errors.New("cannot log in")

func (c *Conn) logIn(ctx context.Context) (*ssh.Client, error) {
	o := &c.options
	refused := func(err error) error { return fmt.Errorf("%w to %s as %s: %w", ErrRefused, o.Address, o.User, err) }
	methods, advice, err := o.authentication()
	if err != nil {
		return nil, refused(err)
	}
	trust, err := o.trust()
	if err != nil {
		return nil, refused(err)
	}
	ctx, cancel := context.WithTimeout(ctx, loginPatience)
	defer cancel()
	defer context.AfterFunc(c.life, cancel)()
	socket, err := o.Dial(ctx, "tcp", o.Address)
	if err != nil {
		return nil, fmt.Errorf("cannot reach sshd at %s: %w", o.Address, err)
	}
	inTime := context.AfterFunc(ctx, func() { socket.Close() })
	conn, channels, requests, err := ssh.NewClientConn(&impatient{socket, missedKeepAlives * o.KeepAlive}, o.Address, &ssh.ClientConfig{
		User: o.User, Auth: methods, HostKeyCallback: trust.check, HostKeyAlgorithms: trust.algorithms(),
	})
	if !inTime() {
		return nil, fmt.Errorf("%s did not finish the SSH login: %w", o.Address, ctx.Err())
	}
	if untrusted, ok := errors.AsType[untrustedError](err); ok {
		return nil, refused(untrusted)
	}
	// The library has no type for a refusal. Message 51 is one from a host that has no question to ask.
	if err != nil && (strings.Contains(err.Error(), "unable to authenticate") || strings.Contains(err.Error(), "message type 51")) {
		return nil, refused(errors.New(advice))
	}
	if err != nil {
		return nil, fmt.Errorf("logging in to %s: %w", o.Address, err)
	}
	return ssh.NewClient(conn, channels, requests), nil
}

// authentication gives the ways to log in, and what to say if the host takes none.
func (o *Options) authentication() (methods []ssh.AuthMethod, advice string, err error) {
	advice = "no key or password was given"
	if o.KeyFile != "" {
		key, err := readKey(o.KeyFile, o.Key)
		if err != nil {
			return nil, "", err
		}
		methods = append(methods, ssh.PublicKeys(key))
		advice = fmt.Sprintf("the host refused the key %s (%s): check the login's name, and add the public key to its authorized_keys",
			o.KeyFile, ssh.FingerprintSHA256(key.PublicKey()))
	}
	if o.Password != "" {
		methods = append(methods, ssh.Password(o.Password), ssh.KeyboardInteractive(o.answer))
		advice = "the host refused the name or the password"
	}
	return methods, advice, nil
}

// answer gives the password to a host that asks for it through PAM.
func (o *Options) answer(_, _ string, questions []string, _ []bool) ([]string, error) {
	answers := make([]string, len(questions))
	if len(answers) == 1 {
		answers[0] = o.Password
	}
	return answers, nil
}

func readKey(path string, text []byte) (_ ssh.Signer, err error) {
	if text == nil {
		text, err = os.ReadFile(path)
	}
	if err != nil {
		return nil, fmt.Errorf("the gateway's account must be able to read the login key: %w", err)
	}
	key, err := ssh.ParsePrivateKey(text)
	if _, locked := errors.AsType[*ssh.PassphraseMissingError](err); locked {
		return nil, fmt.Errorf("the key %s has a passphrase: remove it with ssh-keygen -p", path)
	}
	if err != nil {
		return nil, fmt.Errorf("%s is not an SSH private key: %w", path, err)
	}
	return key, nil
}

// impatient is a connection whose reads fail after a silence.
type impatient struct {
	net.Conn
	silence time.Duration
}

func (c *impatient) Read(buffer []byte) (int, error) {
	if err := c.SetReadDeadline(time.Now().Add(c.silence)); err != nil {
		return 0, err
	}
	n, err := c.Conn.Read(buffer)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		c.Close() // frees a writer that is stuck too
	}
	return n, err
}
