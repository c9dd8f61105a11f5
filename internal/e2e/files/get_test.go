package files_test

import (
	"encoding/base64"
	"encoding/json"
	"net/http"
	"testing"

	"gridgate/bes/client"
	"gridgate/internal/e2e/rig"
	"gridgate/internal/testenv"
)

func TestFilesAreServedWholeAndInRanges(t *testing.T) {
	s := start(t)
	id := s.run(script(`mkdir sub; printf 0123456789 >'sub/é #?%.html'; : >empty; ln -s "$PWD"/sub/* latest`))
	const path = "sub/%C3%A9%20%23%3F%25.html"
	whole := s.get(id, path)
	whole.want(200, "0123456789")
	for name, want := range map[string]string{
		"Content-Type": "application/octet-stream", "X-Content-Type-Options": "nosniff",
		"Content-Disposition": "attachment; filename*=utf-8''%C3%A9%20#%3F%25.html",
	} {
		testenv.WantEqual(t, whole.header.Get(name), want)
	}
	s.get(id, path, "Range", "bytes=2-4").want(206, "234")
	s.get(id, path, "Range", "bytes=-3").want(206, "789")
	s.get(id, path, "Range", "bytes=10-").want(416, "")
	s.get(id, "/./latest").want(200, "0123456789")
	s.get(id, "empty").want(200, "")
	s.get(id, "missing").want(404, `"missing" does not exist`)
	s.get(id, "empty/file").want(404, "has a file where its path needs a folder")
	testenv.WantEqual(t, s.request(s.Alice, http.MethodHead, id, path, nil).header.Get("Content-Length"), "10")
	s.request(s.Alice, http.MethodDelete, id, path, nil).want(405, "GET, HEAD and PUT")
}

func (s *site) list(r reply) (files []client.File) {
	s.t.Helper()
	testenv.WantEqual(s.t, r.header.Get("Content-Type"), "application/json")
	testenv.Check(s.t, json.Unmarshal([]byte(r.body), &files))
	return files
}

func TestAFolderListsAsJSON(t *testing.T) {
	s := start(t)
	id := s.run(script(`mkdir folder; printf abc >file; mkfifo pipe; ln -s file inside; ln -s /bin/sh outside; ln -s . loop`))
	testenv.WantEqual(t, s.list(s.get(id, "")), []client.File{
		{Name: "file", Size: 3}, {Name: "folder", Dir: true}, {Name: "inside", Size: 3},
		{Name: "loop", Special: true}, {Name: "outside", Special: true}, {Name: "pipe", Special: true},
	})
	s.get(id, "folder").want(200, "[]\n")
}

func TestOnlyTheOwnerAndAdminsSeeAJobsFiles(t *testing.T) {
	s := start(t)
	id := s.run(script(`printf private >file`))
	basic := func(password string) []string {
		return []string{"Authorization", "Basic " + base64.StdEncoding.EncodeToString([]byte(rig.Username+":"+password))}
	}
	limited := testenv.Must(s.Alice.Limited())
	for _, method := range []string{http.MethodGet, http.MethodPut} {
		s.request(s.Bob, method, id, "file", nil).want(404, "job")
		s.request(nil, method, id, "file", nil, basic(rig.Password)...).want(404, "job")
		s.request(nil, method, id, "file", nil, basic("wrong")...).want(401, "the password is wrong")
		s.request(nil, method, id, "file", nil).want(401, "present a client certificate")
		s.request(s.Stranger, method, id, "file", nil).want(403, "is not mapped")
		s.request(testenv.Must(s.CA.ExpiredUser("old")), method, id, "file", nil).want(403, "expired at")
		s.request(s.Alice, method, "..", "file", nil).want(404, "job")
	}
	s.request(s.Admin, http.MethodPut, id, "file", nil).want(403, "only a job's owner")
	s.request(limited, http.MethodPut, id, "file", nil).want(403, "limited proxy")
	s.request(testenv.Must(s.Admin.Limited()), http.MethodGet, id, "file", nil).want(404, "job")
	s.request(s.Admin, http.MethodGet, id, "file", nil).want(200, "private")
	s.request(limited, http.MethodGet, id, "file", nil).want(200, "private")

	testenv.Check(t, s.CA.Revoke(s.Alice.Proxy))
	s.get(id, "file").want(403, "has been revoked")
}

func TestNoPathOrLinkLeavesTheSessionDirectory(t *testing.T) {
	s := start(t)
	other := s.run(script(`printf private >file`))
	id := s.run(script(`ln -s ../` + string(other) + ` relative; ln -s "$PWD"/relative/ absolute; ln -s relative/file direct
		ln -s loop loop; mkfifo pipe`))
	for path, words := range map[string]string{
		"../" + string(other) + "/file":       `may not hold ".."`,
		"%2e%2e%2f" + string(other) + "/file": `may not hold ".."`,
		"relative/file":                       "a link that leaves",
		"absolute/file":                       "a link that leaves",
		"relative/new/file":                   "a link that leaves",
		"direct":                              "a link that leaves",
		"loop":                                "too many links",
	} {
		s.get(id, path).want(403, words)
		s.put(id, path, "changed").want(403, words)
	}
	s.get(id, "relative").want(403, "a link that leaves")
	s.get(id, "pipe").want(403, "neither a file nor a folder")
	s.get(id, "a%00b").want(400, "NUL")

	swapped := s.run(script(`cd ..; rm -r "$HOME"; ln -s ` + string(other) + ` "$HOME"`))
	s.get(swapped, "file").want(403, "a link that leaves")
	s.put(swapped, "file", "changed").want(403, "a link that leaves")
	s.get(other, "file").want(200, "private")
	testenv.WantEqual(t, len(s.list(s.get(other, ""))), 1)
}
