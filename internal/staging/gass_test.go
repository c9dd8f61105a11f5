package staging

import (
	"io"
	"os/exec"
	"path/filepath"
	"testing"

	"gridgate/federation/job"
	"gridgate/internal/pki"
	"gridgate/internal/testenv"
)

// startGASS runs Globus's own server as a user, and returns its URL and its terminal.
func startGASS(t *testing.T, user *pki.User, home string) (string, io.Reader) {
	cmd := exec.Command(testenv.Program(t, "globus-gass-server", "globus-gass-server-ez-progs"), "-r", "-w", "-o", "-t")
	cmd.Env = []string{"X509_CERT_DIR=" + ca.TrustDir, "X509_USER_PROXY=" + user.ProxyFile, "GLOBUS_HOSTNAME=127.0.0.1", "HOME=" + home}
	return startServer(t, cmd)
}

func gass(url string, creation job.Creation) job.Transfer {
	return job.Transfer{URL: url, GASS: true, Creation: creation}
}

func TestGASSCarriesFilesBothWays(t *testing.T) {
	b, dir := newBench(t), t.TempDir()
	b.allow() // the owner's server needs no leave
	b.w.Credential = testenv.Must(alice.Limited()).Proxy
	url, _ := startGASS(t, alice, dir)
	b.checkRoundTrips(gass(url+dir+"/file", job.Overwrite), dir+"/file")

	for _, name := range []string{"plain", "a b", "it's \"q\" é", "100%", "a?b#c&d+e"} {
		path := filepath.Join(dir, name)
		testenv.Check(t, b.deliver(gass(url+path, job.Overwrite), "one"))
		testenv.Check(t, b.deliver(gass(url+path, job.Append), "two"))
		testenv.Check(t, b.deliver(gass(url+path, job.Append), ""))
		wantFile(t, path, "onetwo")
		b.wantFetched(gass(url+path, job.Overwrite), "onetwo")
	}
	b.wantNotFetched(gass(url+dir+"/missing", job.Overwrite), "404 Not Found")
	for _, content := range []string{"", "x", large()} {
		testenv.WantError(t, b.deliver(gass(url+dir+"/missing/file", job.Overwrite), content), "400 Bad Request")
	}
	testenv.WantError(t, b.deliver(gass(url+dir+"/new", job.DontOverwrite), "x"), "GASS cannot honour the creation flag dontOverwrite")
}

func TestGASSTakesLiveOutputInPieces(t *testing.T) {
	b, dir := newBench(t), t.TempDir()
	url, terminal := startGASS(t, alice, dir)
	for _, target := range []string{dir + "/log", dir + "/log", "/dev/stdout"} {
		testenv.WantEqual(t, b.streamPieces(gass(url+target, job.Overwrite), "", "one\n", "", "two\n", "end"), []int64{0, 4, 4, 8, 11})
	}
	wantFile(t, dir+"/log", "one\ntwo\nend")
	b.streamPieces(gass(url+"/dev/stdout", job.Overwrite), "")
	b.streamPieces(gass(url+"/dev/stdout", job.Overwrite), "!", "flush") // on a pipe, the server prints each piece when the next comes
	testenv.WantEqual(t, string(testenv.Must(io.ReadAll(io.LimitReader(terminal, 12)))), "one\ntwo\nend!")
}

func TestGASSTalksOnlyToTheOwner(t *testing.T) {
	b, dir := newBench(t), t.TempDir()
	url, _ := startGASS(t, bob, dir)
	testenv.WantError(t, b.deliver(gass(url+dir+"/file", job.Overwrite), "x"), "the server is "+bob.DN+", not "+alice.DN)
	testenv.WantEqual(t, len(testenv.Must(filepath.Glob(dir+"/*"))), 0)
	b.w.Credential = nil
	b.wantNotFetched(gass(url+"/file", job.Overwrite), "only with a delegated proxy")
}

func TestAWebServerInPlaceOfGASSFallsUnderTheOrdinaryRules(t *testing.T) {
	b, web := newBench(t), new(webStore)
	target := gass(serveTLS(t, web, host.Credential)+"/log", job.Overwrite)
	testenv.WantEqual(t, b.streamPieces(target, "one", "two"), []int64{0, 6})
	b.wantFetched(target, "onetwo")

	b.allow()
	b.wantNotFetched(target, "refused by the site's outbound policy")
	testenv.WantError(t, b.deliver(target, "x"), "refused by the site's outbound policy")
}
