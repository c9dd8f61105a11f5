package translators

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"gridgate/federation/job"
	"gridgate/jsdl"
)

// FirstJob is the job itself, or a sweep's first member.
func FirstJob(spec *job.Spec) *job.Spec {
	if spec.Sweep == nil {
		return spec
	}
	return new(spec.Member(0))
}

func (r *jsdlReader) sweep() {
	if len(r.Sweeps) == 0 {
		return
	}
	r.spec.Sweep = &job.Sweep{Loops: loopsOf(r.Sweeps), Defaults: r.Defaults}
	if sweepsALogin(&r.spec) {
		r.unsupported("URI", "has a login that a Sweep changes, which could not be kept secret: give one in a Credential")
	}
}

var loginInURL = regexp.MustCompile(`//[^/?#]*@`)

func sweepsALogin(spec *job.Spec) bool {
	var urls, logins strings.Builder
	for _, t := range slices.Concat(spec.StageIn, spec.StageOut) {
		urls.WriteString(t.URL)
		logins.WriteString(loginInURL.FindString(t.URL))
	}
	for loops := slices.Clone(spec.Sweep.Loops); len(loops) > 0; loops = append(loops[1:], loops[0].Within...) {
		for _, series := range loops[0].Series {
			inValues := slices.ContainsFunc(series.Values, loginInURL.MatchString)
			for _, word := range series.Words {
				if (inValues || loginInURL.MatchString(spec.Sweep.Defaults[word])) && strings.Contains(urls.String(), word) {
					return true
				}
			}
		}
	}
	return logins.Len() > 0 && spec.Sweep.Changes(logins.String())
}

// markSweptProgram finds the executable among the inputs where each is named by a word of its own.
func (r *jsdlReader) markSweptProgram() {
	first, i := FirstJob(&r.spec), 0
	for _, staging := range r.Staging {
		if staging.Source == nil {
			continue
		}
		if staging.Executable == nil {
			r.spec.StageIn[i].Executable = isProgram(first, first.StageIn[i].Path)
		}
		i++
	}
}

func loopsOf(sweeps []jsdl.Sweep) (loops []job.Loop) {
	for _, sweep := range sweeps {
		loop := job.Loop{Within: loopsOf(sweep.Within)}
		for _, assignment := range sweep.Assignments {
			loop.Series = append(loop.Series, job.Series(assignment))
		}
		loops = append(loops, loop)
	}
	return loops
}

func jsdlSweeps(loops []job.Loop) (sweeps []jsdl.Sweep) {
	for _, loop := range loops {
		sweep := jsdl.Sweep{Within: jsdlSweeps(loop.Within)}
		for _, series := range loop.Series {
			sweep.Assignments = append(sweep.Assignments, jsdl.Assignment(series))
		}
		sweeps = append(sweeps, sweep)
	}
	return sweeps
}

// writeMembers spells a sweep out, for a language that lists jobs one by one.
func writeMembers(language Language, specs []job.Spec) (text []byte, warnings []string, err error) {
	if language == GridWay {
		return nil, nil, errors.New("a GridWay template cannot say a sweep: put ${TASK_ID} or ${PARAM} in one, and submit it as an array")
	}
	var jobs []job.Spec
	for _, spec := range specs {
		if spec.Sweep == nil {
			jobs = append(jobs, spec)
			continue
		}
		size := spec.Sweep.Size()
		if size+int64(len(jobs)) > rslMaxJobs {
			return nil, nil, fmt.Errorf("the sweep has %d members, and the limit is %d for any language but JSDL", size, rslMaxJobs)
		}
		for index := range size {
			jobs = append(jobs, spec.Member(index))
		}
		if language != JSON {
			warnings = append(warnings, fmt.Sprintf("only JSDL can say a sweep, so its members become %d separate jobs", size))
		}
		if spec.Wishes.Budget != nil && size > 1 {
			warnings = append(warnings, "the budget was for the whole sweep, and is now for each of its members")
		}
	}
	text, ofEach, err := Write(language, jobs)
	told := map[string]bool{}
	for _, warning := range ofEach {
		if !told[warning] {
			told[warning], warnings = true, append(warnings, warning)
		}
	}
	return text, warnings, err
}
