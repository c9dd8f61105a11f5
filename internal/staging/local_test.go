package staging

import (
	"os"
	"strings"
	"testing"

	"gridgate/federation/job"
	"gridgate/internal/testenv"
)

func TestLocalFilesBothWays(t *testing.T) {
	b := newBench(t)
	b.checkRoundTrips(job.Transfer{URL: "file://" + b.root + "/new/a%20b"}, b.root+"/new/a b")
	for _, prefix := range []string{"", "file:", "FILE://localhost"} {
		b.wantFetched(job.Transfer{URL: prefix + b.root + "/new/a b"}, "short")
	}
	testenv.WantEqual(t, b.shell(`stat -c %U in "$ROOT"/new/* | uniq`), testenv.Account())
	testenv.WantEqual(t, b.streamPieces(job.Transfer{URL: "file:copy"}, "one", "two"), []int64{3, 6})
	testenv.WantEqual(t, b.streamPieces(job.Transfer{URL: "file:out"}, "one", "two"), []int64{3, 6})
	testenv.WantEqual(t, b.shell("cat copy out"), "onetwoonetwo")
}

func TestCreationFlagsOnAnInput(t *testing.T) {
	b := newBench(t)
	b.shell("printf 'echo ran\n' >source")
	from := func(creation job.Creation) job.Transfer {
		return job.Transfer{URL: "file:source", Creation: creation, Executable: true}
	}
	b.wantFetched(from(job.DontOverwrite), "echo ran\n")
	b.wantFetched(from(job.Append), "echo ran\necho ran\n")
	b.wantNotFetched(from(job.DontOverwrite), "the creation flag is dontOverwrite")
	testenv.WantEqual(t, b.shell("./in; chmod 600 in"), "ran\nran")
	b.wantFetched(from(job.Overwrite), "echo ran\n")
	testenv.WantEqual(t, b.shell("stat -c %a in; ls -A"), "700\nin\nsource")
}

func TestPathsAndLinksThatLeadWhereTheyMayNot(t *testing.T) {
	b, outside := newBench(t), testenv.Dir(t)
	testenv.Check(t, os.Chmod(outside, 0o777))
	b.shell(`echo private >` + outside + `/file; mkdir ../other folder; echo private >../other/file; mkfifo pipe
		ln -s ` + outside + ` link; ln -s ` + outside + ` "$ROOT/link"; ln -s ../other up; echo x >source`)
	for path, want := range map[string]string{
		outside + "/file":                    "is outside the job's session directory",
		b.root + "/.." + outside + "/file":   "is outside the job's session directory",
		"../other/file":                      "leads out of the job's session directory",
		b.w.Account.Sessions + "/other/file": "leads out of the job's session directory",
		b.w.Session + ".control/proxy":       "leads out of the job's session directory",
		"link/file":                          "a link on it, leads out",
		"up/file":                            "a link on it, leads out",
		b.root + "/link/file":                "a link on it, leads out",
		"pipe":                               "not a regular file",
	} {
		for _, transfer := range []job.Transfer{{Path: path, URL: "file:source"}, {Path: "source", URL: "file:" + path}} {
			err := b.Fetch(t.Context(), b.w, transfer, budgetOf(99))
			testenv.WantError(t, err, want)
			testenv.WantError(t, b.Deliver(t.Context(), b.w, transfer), want)
		}
	}
	testenv.WantEqual(t, b.shell("cat source link/* up/*"), "x\nprivate\nprivate")

	b.w.Account.Home = outside
	b.wantFetched(job.Transfer{URL: outside + "/file"}, "private\n")
}

func TestALocalRootIsUsedWithTheAccountsRights(t *testing.T) {
	b := newBench(t)
	testenv.Check(t, os.WriteFile(b.root+"/hostkey.pem", []byte("key"), 0))
	b.wantNotFetched(job.Transfer{URL: b.root + "/hostkey.pem"}, "hostkey.pem: permission denied")
	testenv.WantError(t, b.Deliver(t.Context(), b.w, job.Transfer{Path: "never made", URL: b.root + "/x"}), "never made: no such file")
}

// Check dials nothing.
func TestCheckRefusesWhatCouldNeverBeStaged(t *testing.T) {
	b := newBench(t)
	b.allow()
	for _, c := range []struct {
		transfer job.Transfer
		code     job.Code
		words    string
	}{
		{job.Transfer{URL: "srm://example.org/x"}, job.Unsupported, "the scheme srm is not supported"},
		{job.Transfer{URL: "example.org/x"}, job.Invalid, "no scheme"},
		{job.Transfer{URL: "http:///x"}, job.Invalid, "names no host"},
		{job.Transfer{URL: "http://example.org:99999/x"}, job.Invalid, "port"},
		{job.Transfer{URL: "http://example.org/x", Creation: job.Append}, job.Unsupported, "http cannot honour the creation flag append"},
		{job.Transfer{URL: "http://localhost/x"}, job.Denied, "loopback"},
		{job.Transfer{URL: "ftp://[::ffff:10.0.0.1]/x"}, job.Denied, "private"},
		{job.Transfer{URL: "https://169.254.0.1/x", GASS: true}, job.Denied, "link-local"},
		{job.Transfer{URL: "ftp://example.org/x%0D%0ADELE y"}, job.Invalid, "line end"},
		{job.Transfer{URL: "ftp://example.org/folder/"}, job.Invalid, "names no file"},
		{job.Transfer{URL: "file://tmp/x"}, job.Unsupported, "three slashes"},
		{job.Transfer{URL: "file:///srv/x"}, job.Denied, "staging.local_roots"},
	} {
		c.transfer.Path = "out"
		b.w.Spec.StageOut = []job.Transfer{c.transfer}
		err := b.Check(b.w)
		if testenv.WantError(t, err, c.words); err != nil {
			testenv.WantEqual(t, *job.AsError(err), job.Error{Code: c.code, Field: "stage_out", Message: err.Error()})
		}
	}
}

func TestScratchAndCleanUp(t *testing.T) {
	b := newBench(t)
	b.w.Directory, b.w.Spec = b.w.Session+"/work", job.Spec{Scratch: b.root + "/scratch", CleanUp: []string{"gone", "missing"}}
	testenv.Check(t, b.Check(b.w))
	testenv.Check(t, b.Prepare(t.Context(), b.w))
	b.shell(`touch work/gone work/kept "$ROOT/scratch/file"`)
	testenv.Check(t, b.Tidy(t.Context(), b.w))
	testenv.WantEqual(t, strings.Fields(b.shell(`ls work; ls -d "$ROOT"/scr* || :`)), []string{"kept"})

	for _, path := range []string{"..", b.root, b.root + "/sessions"} {
		b.w.Spec.CleanUp = []string{path}
		testenv.WantError(t, b.Check(b.w), "may not replace or remove")
		testenv.WantError(t, b.Tidy(t.Context(), b.w), "may not replace or remove")
	}
}
