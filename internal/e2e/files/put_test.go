package files_test

import (
	"io"
	"net/http"
	"os"
	"strings"
	"testing"

	"gridgate/bes/client"
	"gridgate/federation/job"
	"gridgate/internal/config"
	"gridgate/internal/testenv"
)

func awaiting(paths ...string) job.Spec {
	spec := job.Spec{Executable: paths[0], Stdout: "out"}
	for i, path := range paths {
		spec.StageIn = append(spec.StageIn, job.Transfer{Path: path, Executable: i == 0})
	}
	return spec
}

func TestTheLastUploadStartsAJobEvenAfterACrash(t *testing.T) {
	s := start(t, func(c *config.Config) {
		if os.Geteuid() == 0 {
			c.User = "daemon" // who cannot open the job's files itself
		}
	})
	id := s.submit(awaiting("./run", "data/in put"))
	s.get(id, "").want(200, "[]\n")
	s.put(id, "run", "#!/bin/sh\ncat data/*").want(201, "")
	s.Kill()
	s.Restart()
	testenv.WantEqual(t, s.Job(id).State, job.Held)
	s.put(id, "data/in%20put", "uploaded").want(201, "")
	s.Await(id, job.Finished)
	s.get(id, "out").want(200, "uploaded")
}

func TestUploadsThatAreRefused(t *testing.T) {
	s := start(t)
	id := s.submit(awaiting("never"))
	s.put(id, "folder/file", "first").want(201, "")
	s.put(id, "folder/file", "second").want(201, "")
	s.put(id, "folder/file", "third", "If-None-Match", "*").want(412, "exists already")
	s.put(id, "folder/file", "t", "Content-Range", "bytes 0-0/5").want(400, "a whole file")
	s.put(id, "folder", "").want(409, "is a folder")
	s.put(id, "folder/file/below", "").want(409, "has a file where its path needs a folder")
	s.put(id, "new/", "").want(400, "the name of a file")
	s.put(id, strings.Repeat("n", 300), "").want(400, "too long a name")
	s.get(id, "folder/file").want(200, "second")
}

func TestUploadsAndFetchesShareOneLimit(t *testing.T) {
	s := start(t, func(c *config.Config) { c.Limits.StagedBytes, c.Limits.BodyBytes = 100_000, 10_000 })
	spec := awaiting("run")
	spec.StageIn = append(spec.StageIn, job.Transfer{Path: "copy", URL: "file://" + s.Shared() + "/data"})
	id, data := s.submit(spec), strings.Repeat("x", 60_000)
	testenv.Check(t, os.WriteFile(s.Shared()+"/data", []byte(data), 0o644))
	s.put(id, "data", data).want(201, "")
	const refusal = "(limits.staged_bytes), of which 40000 are left"
	s.put(id, "more", data).want(413, refusal)
	unannounced := io.MultiReader(strings.NewReader(data))
	s.request(s.Alice, http.MethodPut, id, "more", unannounced).want(413, refusal)
	testenv.WantEqual(t, s.list(s.get(id, "")), []client.File{{Name: "data", Size: 60_000}})

	s.put(id, "run", "").want(201, "")
	if reason := s.Await(id, job.Failed).Reason; !strings.Contains(reason, refusal) {
		t.Errorf("the job failed with %q", reason)
	}
}

func TestAnUploadThatBreaksOffLeavesNothing(t *testing.T) {
	s := start(t, func(c *config.Config) { c.Log.Level = "debug" })
	id := s.submit(awaiting("run"))
	body, feed := io.Pipe()
	ended := make(chan error)
	go func() {
		reply, err := s.Client(s.Alice).Do(testenv.Must(http.NewRequest(http.MethodPut, s.URL+"/jobs/"+string(id)+"/files/run", body)))
		if err == nil {
			reply.Body.Close()
		}
		ended <- err
	}()
	testenv.Must(feed.Write([]byte("#!/bin/sh\n")))
	s.Until("the upload to begin", func() bool {
		s.get(id, "run").want(404, "does not exist") // which is logged, and so has Until ask again
		return len(s.list(s.get(id, ""))) > 0
	})
	feed.CloseWithError(io.ErrUnexpectedEOF)
	testenv.WantError(t, <-ended, "unexpected EOF")
	s.Until("the upload to be discarded", func() bool { return strings.Contains(s.Log(), "the upload broke off after 10 bytes") })
	s.get(id, "").want(200, "[]\n")
	testenv.WantEqual(t, s.Job(id).State, job.Held)
}
