package federation

import (
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"gridgate/federation/job"
)

// transferWidth is how many of one job's transfers are under way at once, where their order cannot matter.
const transferWidth = 4

// widthOf is 1 if a transfer could meet another's result: where two write to one place, or one below the
// other, or where a local one may read what another has written. written gives the end that a transfer writes.
func widthOf(transfers []job.Transfer, written func(job.Transfer) string) int {
	var places []string
	for _, t := range transfers {
		if !hasURL(t) {
			continue
		}
		if scheme, _, found := strings.Cut(t.URL, "://"); !found || strings.EqualFold(scheme, "file") {
			return 1
		}
		places = append(places, strings.TrimSuffix(written(t), "/")+"/")
	}
	slices.Sort(places)
	for i := 1; i < len(places); i++ {
		if strings.HasPrefix(places[i], places[i-1]) {
			return 1
		}
	}
	return transferWidth
}

// transit counts the transfers of one job while they are under way.
type transit struct {
	begun       time.Time
	state       job.State
	files       int
	done, bytes atomic.Int64
}

// beginTransit has a job's status show its transfers, until end is called.
func (f *Federation) beginTransit(w *Workspace, files int) (t *transit, end func()) {
	t = &transit{begun: f.now(), state: w.Job.State, files: files}
	w.Moved = &t.bytes
	f.transits.Store(w.Job.ID, t)
	return t, func() { f.transits.CompareAndDelete(w.Job.ID, t) }
}

// stagingOf is nil for transfers that are over before anybody could wonder.
func (f *Federation) stagingOf(j *job.Job) *job.Staging {
	found, _ := f.transits.Load(j.ID)
	t, moving := found.(*transit)
	if !moving || t.state != j.State || f.now().Sub(t.begun) < time.Second {
		return nil
	}
	return &job.Staging{Files: t.files, FilesDone: int(t.done.Load()), Bytes: t.bytes.Load()}
}

// indexesOf lists the transfers that are due.
func indexesOf(transfers []job.Transfer, isDue func(index int, t job.Transfer) bool) (due []int) {
	for i, t := range transfers {
		if isDue(i, t) {
			due = append(due, i)
		}
	}
	return due
}
