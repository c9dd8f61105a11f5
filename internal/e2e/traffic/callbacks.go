package traffic

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"path"
	"strings"
	"time"

	"gridgate/gram/protocol"
	"gridgate/internal/e2e/rig"
	"gridgate/internal/pki"
)

// listen takes GRAM's callbacks and WS-GRAM's notifications at the URL that it returns, with a token added.
func (u *User) listen(as *pki.User) string {
	server := httptest.NewUnstartedServer(http.HandlerFunc(u.hear))
	server.TLS = &tls.Config{Certificates: []tls.Certificate{*as.Proxy.TLS()}}
	server.Config.ErrorLog = slog.NewLogLogger(slog.DiscardHandler, slog.LevelDebug) // gateways die in handshakes
	server.StartTLS()
	u.world.t.Cleanup(func() { server.CloseClientConnections(); server.Close() })
	return server.URL + "/"
}

func (u *User) hear(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return
	}
	says := func(gram protocol.State, ws string) bool {
		return strings.Contains(string(body), fmt.Sprintf("\nstatus: %d\r", gram)) || strings.Contains(string(body), ">"+ws+"<")
	}
	done := says(protocol.Done, "Done")
	if ending, awaited := u.endings.Load(path.Base(r.URL.Path)); awaited && (done || says(protocol.Failed, "Failed")) {
		select {
		case ending.(chan bool) <- done:
		default: // a crash may repeat a callback
		}
	}
	if strings.Contains(r.Header.Get("Content-Type"), "gram") {
		if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
			_ = protocol.WriteReply(conn, nil) // the gateway may have died
			conn.Close()
		}
	}
}

func (u *User) awaitCallback(ctx context.Context, j *Job) error {
	ending, _ := u.endings.Load(j.Token)
	select {
	case done := <-ending.(chan bool):
		if !done {
			return errors.New("it has finished, and a callback says that it failed")
		}
		return nil
	case <-time.After(rig.Patience):
		return errors.New("it has finished, and no callback says so")
	case <-ctx.Done():
		return ctx.Err()
	}
}
