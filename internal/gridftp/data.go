package gridftp

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"regexp"
	"strconv"
	"time"
)

// lastWord is how long a server has to say why it dropped a data connection.
const lastWord = 10 * time.Second

var (
	extendedPassive = regexp.MustCompile(`\(\|[^|]*\|[^|]*\|(\d{1,5})\|\)`)
	plainPassive    = regexp.MustCompile(`(\d+),(\d+),(\d+),(\d+),(\d{1,3}),(\d{1,3})`)
)

// Get copies a file to a writer.
func (c *Conn) Get(ctx context.Context, path string, to io.Writer) error {
	return c.transfer(ctx, "RETR "+path, func(data *tls.Conn) error {
		_, err := io.Copy(to, data)
		return err
	})
}

// Put makes or replaces a file.
func (c *Conn) Put(ctx context.Context, path string, from io.Reader) error {
	return c.upload(ctx, "STOR "+path, from)
}

// Append makes or extends a file.
func (c *Conn) Append(ctx context.Context, path string, from io.Reader) error {
	return c.upload(ctx, "APPE "+path, from)
}

func (c *Conn) upload(ctx context.Context, command string, from io.Reader) error {
	return c.transfer(ctx, command, func(data *tls.Conn) error {
		if _, err := io.Copy(data, from); err != nil {
			return err
		}
		// Closing with the server's session tickets unread would reset the connection, and lose the file's end.
		if half, ok := data.NetConn().(interface{ CloseWrite() error }); ok {
			if err := half.CloseWrite(); err != nil {
				return err
			}
			_, _ = io.Copy(io.Discard, data) // the reply on the control connection tells the outcome
		}
		return nil
	})
}

// passive returns where the server waits. A server may name a data node of its own, which Dial then judges.
func (c *Conn) passive() (string, error) {
	host, _, _ := net.SplitHostPort(c.tunnel.RemoteAddr().String())
	command := "PASV"
	if net.ParseIP(host).To4() == nil {
		command = "EPSV"
	}
	text, err := c.ask(command)
	if err != nil {
		return "", err
	}
	if m := extendedPassive.FindStringSubmatch(text); m != nil {
		return net.JoinHostPort(host, m[1]), nil
	}
	m := plainPassive.FindStringSubmatch(text)
	if m == nil {
		return "", fmt.Errorf("the server's passive reply %.80q names no address", text)
	}
	if named := net.ParseIP(m[1] + "." + m[2] + "." + m[3] + "." + m[4]); named != nil && !named.IsUnspecified() {
		host = named.String()
	}
	high, _ := strconv.Atoi(m[5])
	low, _ := strconv.Atoi(m[6])
	return net.JoinHostPort(host, strconv.Itoa(high<<8+low)), nil
}

func (c *Conn) transfer(ctx context.Context, command string, move func(*tls.Conn) error) error {
	address, err := c.passive()
	if err != nil {
		return err
	}
	raw, err := c.options.Dial(ctx, address)
	if err != nil {
		return err
	}
	defer raw.Close()
	if err := c.send(command); err != nil {
		return err
	}
	data := tls.Client(raw, c.options.Trust.OwnerClient(c.options.Credential))
	// A server that refuses the command may leave the data connection open and silent, so both are read.
	// The control connection is then left alone, as its time limit must not run during a long transfer.
	shaken := make(chan error, 1)
	go func() { shaken <- data.Handshake() }()
	if err := c.begun(); err != nil {
		return err
	}
	if err = <-shaken; err == nil {
		err = move(data)
	}
	raw.Close()
	if err != nil {
		defer time.AfterFunc(lastWord, func() { c.tunnel.Close() }).Stop()
	}
	_, said := c.outcome()
	if _, refused := errors.AsType[*Error](said); err == nil || refused {
		return said
	}
	return err
}
