package parcel

import (
	"archive/tar"
	"bytes"
	"errors"
	"path/filepath"
	"testing"

	"gridgate/federation"
	"gridgate/federation/job"
	"gridgate/internal/testenv"
)

// FuzzUnpack reads an archive for a job that named no output, and so has no account with which to write one.
func FuzzUnpack(f *testing.F) {
	var seed bytes.Buffer
	archive := tar.NewWriter(&seed)
	for _, member := range [][2]string{{"state/outcome", "exit 137"}, {"state/used", "clock 1.5 2\n0m0s 0m0s\n0m1,5s 0m0.1s\npeak 12"}, {jobFolder + "/a", "x"}} {
		testenv.Check(f, archive.WriteHeader(&tar.Header{Name: member[0], Size: int64(len(member[1]))}))
		testenv.Must(archive.Write([]byte(member[1])))
	}
	testenv.Check(f, archive.Close())
	f.Add(seed.Bytes(), jobFolder+"/out/../../a")
	f.Fuzz(func(t *testing.T, data []byte, member string) {
		u := &unpacker{task: &federation.Task{Workspace: &federation.Workspace{}}, left: 1 << 20}
		status, err := u.read(t.Context(), bytes.NewReader(data))
		if err != nil && !errors.Is(err, ErrNoArchive) || err == nil && status.ExitCode == nil && status.Failure == nil {
			t.Fatalf("there is no outcome: %+v, %v", status, err)
		}
		u.outputs = []job.Transfer{{URL: "out"}}
		if local, named := u.locate(member); named && !filepath.IsLocal(local.Name) {
			t.Fatalf("%q leaves the session directory", local.Name)
		}
	})
}
