package staging

import (
	"io"
	"net/http"
	"os"
	"sync/atomic"
	"testing"

	"gridgate/federation/job"
	"gridgate/internal/testenv"
)

const sumOfOneTwo = "adler32:0913029d"

// checkChecksums takes a URL that holds "onetwo".
func (b *bench) checkChecksums(url string) {
	b.t.Helper()
	b.shell("rm -f in")
	b.wantNotFetched(job.Transfer{URL: url, Checksum: "adler32:1"}, "its checksum is "+sumOfOneTwo+", and the job asks for adler32:00000001")
	b.wantFetched(job.Transfer{URL: url, Checksum: sumOfOneTwo}, "onetwo")
}

func TestChecksums(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	var requests atomic.Int32
	b.checkChecksums(serve(t, func(w http.ResponseWriter, _ *http.Request) {
		if requests.Add(1)%2 == 1 { // what a broken try brought must not count
			w.Header().Set("Content-Length", "99")
		}
		_, _ = io.WriteString(w, "onetwo")
	}))
	url, dir := startFTP(t, "")
	for url, dir := range map[string]string{url: dir, "file://" + b.root: b.root} {
		testenv.Check(t, os.WriteFile(dir+"/log", []byte("onetwo"), 0o644))
		b.checkChecksums(url + "/log")
	}
	b.wantNotFetched(job.Transfer{URL: "file:in", Checksum: "adler32:1"}, sumOfOneTwo)
	b.wantFetched(job.Transfer{URL: "file:in", Checksum: sumOfOneTwo}, "onetwo")
}
