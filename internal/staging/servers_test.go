package staging

import (
	"os"
	"strings"
	"testing"

	"gridgate/federation/job"
	"gridgate/internal/testbed/gridftp"
	"gridgate/internal/testbed/sshd"
	"gridgate/internal/testenv"
)

// checkFileServer tries all that a job can ask of a server, at which url stands for the folder dir.
func (b *bench) checkFileServer(url, dir string) {
	b.checkRoundTrips(job.Transfer{URL: url + "/made/a%20b é"}, dir+"/made/a b é")
	to := func(creation job.Creation) job.Transfer { return job.Transfer{URL: url + "/log", Creation: creation} }
	testenv.Check(b.t, b.deliver(to(job.DontOverwrite), "one"))
	testenv.Check(b.t, b.deliver(to(job.Append), "two"))
	testenv.WantError(b.t, b.deliver(to(job.DontOverwrite), "three"), "the creation flag is dontOverwrite")
	wantFile(b.t, dir+"/log", "onetwo")
	b.checkChecksums(url + "/log")
	b.checkCaching(job.Transfer{URL: url + "/cached"}, dir+"/cached")
	testenv.Check(b.t, os.Chmod(dir+"/cached", 0)) // it can still be listed, with the same size and time
	b.wantNotFetched(job.Transfer{URL: url + "/cached"}, "ermission denied")
	testenv.Check(b.t, os.Chmod(dir+"/cached", 0o644))
	b.checkFolders(job.Transfer{URL: url + "/new/tree"}, true)
	b.wantNotFetched(job.Transfer{URL: url + "/new"}, "end the job's own name for it with a slash")
	testenv.Check(b.t, b.deliver(to(job.Overwrite), large()))
	testenv.WantError(b.t, b.Fetch(b.t.Context(), b.w, job.Transfer{Path: "in", URL: url + "/log"}, budgetOf(99)), "limits.staged_bytes")
}

func TestGridFTP(t *testing.T) {
	t.Parallel()
	b, server := newBench(t), gridftp.Start(t, ca, host, alice.DN)
	b.w.Credential = testenv.Must(alice.Limited()).Proxy
	b.checkFileServer(server.URL+server.Dir, server.Dir)
	b.wantFetched(job.Transfer{URL: server.URL + "/~/new/tree/one"}, "1\n")
	b.wantNotFetched(job.Transfer{URL: server.URL + "/~/missing"}, "No such file")
	testenv.Check(t, os.Mkdir(server.Dir+"/closed", 0o555))
	testenv.WantError(t, b.deliver(job.Transfer{URL: server.URL + "/~/closed/x"}, large()), "Permission denied")

	b.w.Credential, b.w.Job.Owner = bob.Proxy, bob.DN
	b.wantNotFetched(job.Transfer{URL: server.URL + server.Dir + "/cached"}, "the server answered 530")
	b.wantNotFetched(job.Transfer{URL: server.URL + "/~/log"}, "logging in as "+bob.DN+": the server answered 530")
	b.allow()
	b.wantNotFetched(job.Transfer{URL: server.URL + "/~/log"}, "outbound policy")
	b.allow(loopback)
	b.w.Credential = nil
	b.wantNotFetched(job.Transfer{URL: server.URL + "/~/log"}, "only with a delegated proxy")
}

func TestSFTP(t *testing.T) {
	t.Parallel()
	b, server := newBench(t), sshd.Start(t)
	url := "sftp://" + server.Address + server.Dir
	b.wantNotFetched(job.Transfer{URL: url + "/log"}, "no key in ~/.ssh")

	b.w.Account.Home = testenv.OpenDir(t, b.root, "home")
	own := testenv.OpenDir(t, b.w.Account.Home, ".ssh")
	testenv.Check(t, os.WriteFile(own+"/id_ed25519", testenv.Must(os.ReadFile(server.KeyFile)), 0o644))
	b.wantNotFetched(job.Transfer{URL: url + "/log"}, "its host key is not in staging.known_hosts")
	_, other := sshd.NewKey(t)
	testenv.Check(t, os.WriteFile(own+"/known_hosts", []byte("["+strings.Replace(server.Address, ":", "]:", 1)+" "+other), 0o644))
	b.wantNotFetched(job.Transfer{URL: url + "/log"}, "host key")
	testenv.Check(t, os.WriteFile(own+"/known_hosts", testenv.Must(os.ReadFile(server.KnownHosts)), 0o644))
	b.checkFileServer(url, server.Dir)
	b.wantNotFetched(job.Transfer{URL: url + "/missing"}, "does not exist")

	if server.Password != "" {
		b.w.Account.Home, b.schemes["sftp"].(*sftpScheme).knownHosts = "", server.KnownHosts
		b.wantFetched(job.Transfer{URL: url + "/new/tree/one", Login: &job.Login{User: server.User, Password: server.Password}}, "1\n")
		b.wantNotFetched(job.Transfer{URL: url + "/log", Login: &job.Login{User: server.User, Password: "wrong"}}, "refused the name or the password")
	}
	b.allow()
	b.wantNotFetched(job.Transfer{URL: url + "/log"}, "outbound policy")
}
