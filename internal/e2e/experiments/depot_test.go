package experiments_test

import (
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strconv"
	"sync"
	"testing"

	"gridgate/internal/testenv"
)

const (
	inputBytes, outputBytes = 12 << 10, 16 << 10
	// One job in faultEvery has its input fail once, and another its output.
	faultEvery = 20
)

// depot serves each job its own input, and judges its output.
type depot struct {
	url string

	mu sync.Mutex
	// failed holds the requests that were made to fail, and delivered the jobs whose output was right.
	failed    map[string]bool
	delivered map[int]bool
}

func startDepot(t *testing.T) *depot {
	d, routes := &depot{failed: map[string]bool{}, delivered: map[int]bool{}}, http.NewServeMux()
	routes.HandleFunc("GET /{job}", d.serveInput)
	routes.HandleFunc("PUT /{job}", d.takeOutput)
	server := httptest.NewServer(routes)
	t.Cleanup(server.Close)
	d.url = server.URL
	return d
}

func (d *depot) urlOf(i int) string { return fmt.Sprint(d.url, "/", i) }

// inputOf does not compress.
func inputOf(i int) []byte {
	input := make([]byte, inputBytes)
	_, _ = rand.NewChaCha8([32]byte{byte(i), byte(i >> 8), byte(i >> 16)}).Read(input) // it never fails
	return input
}

// serveInput fails by breaking off halfway.
func (d *depot) serveInput(w http.ResponseWriter, r *http.Request) {
	i, _ := strconv.Atoi(r.PathValue("job"))
	input := inputOf(i)
	w.Header().Set("Content-Length", fmt.Sprint(inputBytes))
	if i%faultEvery == 0 && d.isFirst(r) {
		input = input[:inputBytes/2]
	}
	_, _ = w.Write(input) // the gateway notices
}

func (d *depot) takeOutput(w http.ResponseWriter, r *http.Request) {
	i, _ := strconv.Atoi(r.PathValue("job"))
	output, err := io.ReadAll(r.Body)
	if err != nil || (i%faultEvery == 1 && d.isFirst(r)) {
		w.WriteHeader(http.StatusServiceUnavailable)
		return
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.delivered[i] = bytes.Equal(output, bytes.Repeat(inputOf(i), 2)[:outputBytes])
}

func (d *depot) isFirst(r *http.Request) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	request := r.Method + r.URL.Path
	first := !d.failed[request]
	d.failed[request] = true
	return first
}

func (d *depot) check(t *testing.T, jobs int) {
	t.Helper()
	d.mu.Lock()
	defer d.mu.Unlock()
	faults := 0
	for i := range jobs {
		if !d.delivered[i] {
			t.Errorf("the output of job %d is missing or wrong", i)
		}
		if i%faultEvery <= 1 {
			faults++
		}
	}
	testenv.WantEqual(t, len(d.failed), faults)
	t.Logf("%d transfers were made to fail", faults)
}
