package ssh_test

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"gridgate/federation"
	"gridgate/federation/adapters/internal/batchtest"
	"gridgate/federation/adapters/ssh"
	"gridgate/federation/job"
	"gridgate/internal/fedtest"
	"gridgate/internal/testbed/sshd"
	"gridgate/internal/testenv"
)

// rig is a gateway over one real host.
type rig struct {
	*fedtest.Site
	server   *sshd.Server
	options  ssh.Options
	released chan struct{}
}

type releasing struct {
	federation.Backend
	released chan struct{}
}

func (r releasing) Release(ctx context.Context, task *federation.Task) error {
	err := r.Backend.Release(ctx, task)
	if err == nil {
		r.released <- struct{}{}
	}
	return err
}

func start(t testing.TB, edits ...func(*ssh.Options)) *rig {
	r := &rig{server: sshd.Start(t), released: make(chan struct{}, 1000)}
	r.options = optionsFor(r.server)
	for _, edit := range edits {
		edit(&r.options)
	}
	r.Site = batchtest.Start(t, releasing{ssh.New(r.options), r.released})
	return r
}

// input is a file of zeros.
func (r *rig) input(t testing.TB, name string, size int64) job.Transfer {
	source := filepath.Join(r.Shared, name)
	testenv.Check(t, os.WriteFile(source, nil, 0o644))
	testenv.Check(t, os.Truncate(source, size))
	return job.Transfer{Path: name, URL: "file://" + source}
}

func (r *rig) session(t *testing.T, id job.ID) string {
	return testenv.Must(r.Workspace(t.Context(), r.Alice, id)).Session
}

func TestTheWholeSessionComesBackAndTheHostIsLeftClean(t *testing.T) {
	t.Parallel()
	r := start(t)
	spec := fedtest.Shell(`pwd; stat -c %a ../..; mkdir -p 'a b/c' empty locked; echo deep >'a b/c/d'; echo kept >locked/file; chmod 500 locked
		printf x | dd of=changed conv=notrunc 2>/dev/null; rm became; mkdir became; echo folder >became/file
		echo linked >../elsewhere; ln -s ../elsewhere wanted; ln -s /etc/passwd unwanted; ln -s . loop; mkfifo pipe; : >secret; chmod 0 secret`)
	spec.StageIn = []job.Transfer{r.input(t, "changed", 2<<20), r.input(t, "same", 2<<20), r.input(t, "became", 1)}
	spec.StageOut = []job.Transfer{{Path: "wanted", URL: "file://" + r.Shared + "/wanted"}}
	id := r.Accept(spec)
	r.Await(id, job.Finished)

	directory, mode, _ := strings.Cut(r.Read(id, "out"), "\n")
	testenv.WantEqual(t, strings.HasPrefix(directory, r.options.Login.Dir), true)
	testenv.WantEqual(t, mode, "700\n")
	testenv.WantEqual(t, r.Read(id, "a b/c/d")+r.Read(id, "became/file")+r.Read(id, "wanted")+r.Read(id, "changed")[:2], "deep\nfolder\nlinked\nx\x00")
	session := os.DirFS(r.session(t, id))
	testenv.WantEqual(t, testenv.Must(fs.Glob(session, "*")), []string{"a b", "became", "changed", "empty", "err", "locked", "out", "same", "wanted"})
	if same, out := testenv.Must(fs.Stat(session, "same")), testenv.Must(fs.Stat(session, "out")); !same.ModTime().Before(out.ModTime()) {
		t.Error("a large input that the job left alone was brought back")
	}
	<-r.released
	testenv.WantEqual(t, len(testenv.Must(os.ReadDir(r.options.Login.Dir))), 0)
}

func TestWhatCannotComeBackFailsTheJobAndCostsNoOtherFile(t *testing.T) {
	t.Parallel()
	r := start(t, func(o *ssh.Options) { o.Login.MaxBytes = 1 << 10 })
	unreadable := fedtest.Shell("echo ran; : >result; chmod 0 result")
	unreadable.StageOut = []job.Transfer{{Path: "result", URL: "file://" + r.Shared + "/result"}}
	for words, id := range map[string]job.ID{
		"permission denied":    r.Accept(unreadable),
		"the limit of 1.0 KiB": r.Accept(fedtest.Shell("echo ran; head -c 2000 /dev/zero >large")),
	} {
		batchtest.Fails(t, r.Site, id, job.StageOutFailed, words)
		testenv.WantEqual(t, r.Read(id, "out"), "ran\n")
	}
}

// BenchmarkALargeFileBothWays reports how far the memory that Go holds grows for 2 GB there and back.
func BenchmarkALargeFileBothWays(b *testing.B) {
	const size = 2_000_000_000
	r := start(b)
	spec := fedtest.Shell("mv in result")
	spec.StageIn = []job.Transfer{r.input(b, "in", size)}
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	b.SetBytes(2 * size)
	for b.Loop() {
		r.Await(r.Accept(spec), job.Finished)
	}
	runtime.ReadMemStats(&after)
	b.ReportMetric(float64(after.Sys-before.Sys)/1e6, "extra-MB")
}

func BenchmarkShortJobs(b *testing.B) {
	const jobs = 80
	r := start(b)
	for b.Loop() {
		var ids []job.ID
		for i := range jobs {
			ids = append(ids, r.Accept(fedtest.Shell(fmt.Sprint("echo ", i))))
		}
		for _, id := range ids {
			r.Await(id, job.Finished)
		}
	}
	b.ReportMetric(float64(b.N*jobs)/b.Elapsed().Seconds(), "jobs/s")
}
