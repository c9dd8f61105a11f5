package translators

import (
	"net/url"

	"gridgate/federation/job"
)

// The words that differ between an array's tasks.
const (
	taskWord      = "${TASK_ID}"
	parameterWord = "${PARAM}"
)

// Array repeats a job as GridWay does. ${TASK_ID} counts the Tasks from 0, and ${PARAM} from Start by Step.
type Array struct{ Tasks, Start, Step int64 }

// ReadArray is Read for a file whose every job is to be a sweep.
func ReadArray(data []byte, options RSLOptions, array Array) (Description, error) {
	d, err := read(data, options, &array)
	d.Document = nil // it does not say the array
	for i := 0; i < len(d.Specs) && err == nil; i++ {
		if d.Specs[i].Sweep != nil {
			return d, job.Errorf(job.Invalid, "the job is a sweep already, so it cannot be an array too: nest another Sweep in it")
		}
		d.Specs[i].Sweep = array.sweep()
		err = d.Specs[i].Validate()
	}
	return d, err
}

func (a Array) sweep() *job.Sweep {
	// A path that has been made a URL holds its word escaped.
	spellings := func(word string) []string { return []string{word, url.PathEscape(word)} }
	return &job.Sweep{Loops: []job.Loop{{Series: []job.Series{
		{Words: spellings(taskWord), Step: 1, Count: a.Tasks},
		{Words: spellings(parameterWord), Start: a.Start, Step: a.Step, Count: a.Tasks},
	}}}}
}
