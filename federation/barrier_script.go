package federation

import (
	_ "embed"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"gridgate/federation/job"
)

//go:embed barrier.sh
var barrierScript string

// applyBarrier puts the wait for the other parts before a job's program, so that it works on any backend.
func (f *Federation) applyBarrier(j *job.Job, spec *job.Spec) {
	if !isTogether(j) {
		return
	}
	config, place := f.current.Load(), j.Spec.Wishes.Together
	var ca []byte
	if config.Endpoint.CA != nil {
		ca = config.Endpoint.CA()
	}
	env := map[string]string{}
	maps.Copy(env, spec.Environment)
	env["GRIDGATE_BARRIER"] = config.Endpoint.URL + "/barriers/" + string(j.ID) + "?pass=" + f.pass(j, barrierKind)
	env["GRIDGATE_PART"], env["GRIDGATE_PARTS"] = strconv.Itoa(place.Part), strconv.Itoa(place.Parts)
	script := fmt.Sprintf("ca=%s patience=%d\n%s", shellWord(string(ca)), config.Reserving.BarrierWait/time.Second, barrierScript)
	spec.Executable, spec.Arguments, spec.Environment = "/bin/sh", slices.Concat([]string{"-c", script, "sh", spec.Executable}, spec.Arguments), env
}
