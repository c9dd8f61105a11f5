package arc_test

import (
	"net/http"
	"testing"

	"gridgate/federation/job"
	"gridgate/internal/e2e/rig"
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
