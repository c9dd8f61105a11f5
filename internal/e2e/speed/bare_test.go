package speed_test

import (
	"bytes"
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"maps"
	"net"
	"net/http"
	"os"
	"os/exec"
	"strconv"
	"sync"
	"testing"

	"gridgate/certs"
	"gridgate/internal/runas"
	"gridgate/internal/testenv"
)

const bareName = "bare-handler"

// startBare runs a process that reads each request and answers with what the site said to the first of its kind.
func (s site) startBare() (url string) {
	listener := testenv.Must(net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)}))
	defer listener.Close()
	socket := testenv.Must(listener.File())
	defer socket.Close()
	bare := &exec.Cmd{
		Path: runas.Self, Args: []string{bareName, s.URL, s.Host().CertFile, s.Host().KeyFile},
		Env: s.Env(s.Alice), Stderr: os.Stderr, ExtraFiles: []*os.File{socket},
	}
	testenv.Check(s.b, bare.Start())
	s.b.Cleanup(func() { _, _ = bare.Process.Kill(), bare.Wait() })
	return fmt.Sprintf("https://localhost:%d", listener.Addr().(*net.TCPAddr).Port)
}

func serveBare(args []string) {
	type kind struct{ query, action string }
	type answer struct {
		status int
		header http.Header
		body   []byte
	}
	var answers sync.Map
	site := &http.Transport{TLSClientConfig: testenv.Must(certs.UserTrust()).HostClient(testenv.Must(certs.UserCredential()), "localhost")}
	learn := func(r *http.Request) *answer {
		request := testenv.Must(http.NewRequestWithContext(r.Context(), r.Method, args[0]+r.RequestURI, bytes.NewReader(testenv.Must(io.ReadAll(r.Body)))))
		request.Header = r.Header
		reply, err := site.RoundTrip(request)
		if err != nil {
			log.Fatal(err)
		}
		defer reply.Body.Close()
		body := testenv.Must(io.ReadAll(reply.Body))
		reply.Header.Set("Content-Length", strconv.Itoa(len(body)))
		return &answer{reply.StatusCode, reply.Header, body}
	}
	handler := func(w http.ResponseWriter, r *http.Request) {
		key := kind{r.URL.RawQuery, r.Header.Get("Soapaction")}
		known, found := answers.Load(key)
		if !found {
			known, _ = answers.LoadOrStore(key, learn(r))
		}
		a := known.(*answer)
		_, _ = io.Copy(io.Discard, r.Body)
		maps.Copy(w.Header(), a.header)
		w.WriteHeader(a.status)
		_, _ = w.Write(a.body)
	}
	// These are the gateway's settings.
	secured := &tls.Config{
		MinVersion: tls.VersionTLS12, ClientAuth: tls.RequestClientCert, Certificates: []tls.Certificate{testenv.Must(tls.LoadX509KeyPair(args[1], args[2]))},
	}
	log.Fatal(http.Serve(tls.NewListener(testenv.Must(net.FileListener(os.NewFile(3, "listener"))), secured), http.HandlerFunc(handler)))
}

func BenchmarkBare(b *testing.B) {
	const connections = 64
	for _, front := range [][2]string{{"bes", "/bes"}, {"arc", "/arex"}} {
		b.Run(front[0], func(b *testing.B) {
			id, path, jobs, queries := "bare-"+front[0], front[1], scaled(20_000), scaled(50_000)
			accepted, answered := newRow(b, id+"-accept", jobs, "jobs"), newRow(b, id+"-status", queries, "queries")
			for range *rounds {
				s := startDrained(b)
				ours, bare := s.generator(s.URL+path, connections, trivial), s.generator(s.startBare()+path, connections, trivial)
				s.whole(bare.Accept(b.Context(), 1))
				s.whole(bare.Query(b.Context(), 1))

				stop := s.profile(id + "-accept")
				result := s.whole(ours.Accept(b.Context(), jobs))
				stop()
				// The bare handler is so quick that it needs more of them to be steady.
				accepted.add(result.PerSecond, s.whole(bare.Accept(b.Context(), queries)).PerSecond)

				stop = s.profile(id + "-status")
				result = s.whole(ours.Query(b.Context(), queries))
				stop()
				answered.add(result.PerSecond, s.whole(bare.Query(b.Context(), queries)).PerSecond)
				s.Stop()
			}
		})
	}
}
