package staging

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"gridgate/federation/job"
	"gridgate/internal/testenv"
)

// ftpServer serves a folder to ann, and for reading to anybody. Its second argument is a quirk.
const ftpServer = `
import logging, sys
from pyftpdlib.authorizers import DummyAuthorizer
from pyftpdlib.handlers import FTPHandler
from pyftpdlib.servers import FTPServer

folder, quirk = sys.argv[1:]
logging.basicConfig(level=logging.CRITICAL)

class Handler(FTPHandler):
    authorizer, auth_failed_timeout, refusals = DummyAuthorizer(), 0, 2
    if quirk == "names another host":
        masquerade_address = "127.0.0.2"
        proto_cmds = {name: c for name, c in FTPHandler.proto_cmds.items() if name != "EPSV"}

    def ftp_RETR(self, file):
        if quirk == "busy" and Handler.refusals:
            Handler.refusals -= 1
            return self.respond("450 Busy.")
        return super().ftp_RETR(file)

Handler.authorizer.add_user("ann", "p@ss/word", folder, perm="elrawm")
Handler.authorizer.add_anonymous(folder)
server = FTPServer(("127.0.0.1", 0), Handler)
print("ftp://127.0.0.1:%d" % server.address[1], flush=True)
server.serve_forever()
`

var ann = &job.Login{User: "ann", Password: "p@ss/word"}

func startFTP(t *testing.T, quirk string) (url, dir string) {
	dir = t.TempDir()
	testenv.Check(t, os.WriteFile(dir+"/public", []byte("for all"), 0o644))
	url, _ = startServer(t, exec.Command(testenv.Python(t, "pyftpdlib", "python3-pyftpdlib"), "-c", ftpServer, dir, quirk))
	return url, dir
}

func TestFTPCarriesFilesBothWays(t *testing.T) {
	b := newBench(t)
	url, dir := startFTP(t, "")
	b.checkRoundTrips(job.Transfer{URL: url + "/a%20b é", Login: ann}, dir+"/a b é")
	b.wantFetched(job.Transfer{URL: url + "/public"}, "for all")
	b.wantFetched(job.Transfer{URL: strings.Replace(url, "//", "//ann:p%40ss%2Fword@", 1) + "/~/public;type=i"}, "for all")

	to := func(creation job.Creation) job.Transfer {
		return job.Transfer{URL: url + "/new", Login: ann, Creation: creation}
	}
	testenv.Check(t, b.deliver(to(job.DontOverwrite), "one"))
	testenv.Check(t, b.deliver(to(job.Append), "two"))
	testenv.WantError(t, b.deliver(to(job.DontOverwrite), "three"), "the creation flag is dontOverwrite")
	wantFile(t, dir+"/new", "onetwo")
	testenv.WantEqual(t, b.streamPieces(to(job.Overwrite), "a", "b", "c"), []int64{1, 2, 3})
	wantFile(t, dir+"/new", "abc")
}

func TestFTPRefusalsNameTheirCause(t *testing.T) {
	b := newBench(t)
	url, _ := startFTP(t, "")
	b.wantNotFetched(job.Transfer{URL: url + "/missing"}, `550 "No such file or directory."`)
	b.wantNotFetched(job.Transfer{URL: url + "/public", Login: &job.Login{User: "ann", Password: "wrong"}}, "530")
	testenv.WantError(t, b.deliver(job.Transfer{URL: url + "/new"}, "x"), `550 "Not enough privileges."`)
	err := b.Fetch(t.Context(), b.w, job.Transfer{Path: "in", URL: url + "/public"}, budgetOf(6))
	testenv.WantError(t, err, "limits.staged_bytes")
	b.allow()
	b.wantNotFetched(job.Transfer{URL: url + "/public"}, "outbound policy")
}

func TestFTPServersWithQuirks(t *testing.T) {
	for _, quirk := range []string{"busy", "names another host"} { // which the policy would refuse
		url, _ := startFTP(t, quirk)
		newBench(t).wantFetched(job.Transfer{URL: url + "/public"}, "for all")
	}
}
