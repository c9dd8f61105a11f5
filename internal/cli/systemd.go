package cli

import (
	"errors"
	"io"
	"net"
	"os"
)

// tellSystemd ends a `systemctl start`, which so fails if the gateway does not come up.
func tellSystemd() error {
	socket := os.Getenv("NOTIFY_SOCKET")
	if socket == "" {
		return nil
	}
	conn, err := net.Dial("unixgram", socket)
	if err != nil {
		return err
	}
	_, err = io.WriteString(conn, "READY=1")
	return errors.Join(err, conn.Close())
}
