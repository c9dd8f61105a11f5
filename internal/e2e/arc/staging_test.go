package arc_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"gridgate/federation/job"
	"gridgate/internal/config"
	"gridgate/internal/e2e/rig"
	"gridgate/internal/pki"
	"gridgate/internal/testenv"
)

func TestAnUploadMustHaveItsChecksum(t *testing.T) {
	t.Parallel()
	g := rig.Start(t)
	r := newREST(t, g, g.Alice, "1.0")
	refused := r.post("new", `&(executable="/bin/true")(inputfiles=("in" "" "checksum=crc64:00"))`)[0]
	wantIn(t, refused.Reason, `in: the checksum kind "crc64"`)

	id := r.submit(`&(executable="/bin/cat")(arguments="in")(stdout="out")(inputfiles=("in" "9.930766865"))`)
	file := "jobs/" + string(id) + "/session/in"
	wantIn(t, r.want(http.StatusBadRequest, http.MethodPut, file, "123456780").body, "the job asks for cksum:930766865")
	r.want(http.StatusNotFound, http.MethodGet, file, "")
	testenv.WantEqual(t, g.Job(id).State, job.Held)
	r.want(http.StatusOK, http.MethodPut, file, "123456789")
	g.Await(id, job.Finished)
	testenv.WantEqual(t, g.Read(id, "out"), "123456789")
}

func TestArcsubWithACachedInputAndAListOfOutputs(t *testing.T) {
	t.Parallel()
	g := rig.Start(t, func(c *config.Config) {
		if !c.AllowSameAccount {
			c.User = "daemon"
		}
	})
	entries := filepath.Join(g.Config.DataDir, "cache", "entries")
	var downloads atomic.Int32
	stored := make(chan string, 10)
	store := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch w.Header().Set("ETag", `"1"`); {
		case r.Method == http.MethodPut:
			stored <- r.URL.Path + "=" + string(testenv.Must(io.ReadAll(r.Body)))
		case r.Header.Get("If-None-Match") == `"1"`:
			w.WriteHeader(http.StatusNotModified)
		default:
			downloads.Add(1)
			_, _ = io.WriteString(w, "123456789")
		}
	}))
	defer store.Close()
	run := func(user *pki.User, sum, ending string, want job.State) (stat string) {
		a := g.NewARC(t, user)
		a.Write("run.sh", "#!/bin/sh\ncp in out; echo out "+store.URL+"/listed >list\n"+ending)
		url, id := a.Submit(`&(executable="run.sh")(inputfiles=("in" "` + store.URL + `/in?key=sesame" "checksum=` + sum + `"))
			(outputfiles=("@list" "")("out" "` + store.URL + `/named")("out" "` + store.URL + `/always" "preserve=yes"))`)
		g.Await(id, want)
		return a.Run("arcstat", url)
	}
	wantStored := func(want ...string) {
		t.Helper()
		var got []string
		for len(stored) > 0 {
			got = append(got, <-stored)
		}
		slices.Sort(got)
		testenv.WantEqual(t, got, want)
	}
	var closed string
	if !g.Config.AllowSameAccount {
		closed = "test -d " + entries + " && ! ls " + entries
	}
	run(g.Alice, "adler32:091e01de", closed, job.Finished)
	wantStored("/always=123456789", "/listed=123456789", "/named=123456789")
	g.Kill()
	g.Restart()
	run(g.Bob, "cksum:377a6011", "exit 3", job.Finished)
	wantStored("/always=123456789")
	testenv.WantEqual(t, downloads.Load(), 1)
	wantIn(t, run(g.Bob, "adler32:00000001", "", job.Failed), "adler32:091e01de", "adler32:00000001")
	testenv.WantEqual(t, len(testenv.Must(os.ReadDir(entries))), 1)
	g.Reload(func(c *config.Config) { c.Staging.Cache.Size = 0 })
	testenv.WantEqual(t, len(testenv.Must(os.ReadDir(entries))), 0)
	if log := g.Log(); strings.Contains(log, "sesame") || !strings.Contains(log, "came from the cache") {
		t.Errorf("the log must show the hit, and not the key:\n%s", log)
	}
}
