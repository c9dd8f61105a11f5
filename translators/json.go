package translators

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"gridgate/federation/job"
)

// jsonJob is a Spec whose markers are spelt for people. The spelling is declared, so that a job's own
// ${HOME} stays text.
type jsonJob struct {
	job.Spec
	HomeMarker    string `json:"home_marker,omitempty"`
	SessionMarker string `json:"session_marker,omitempty"`
}

func toJSON(specs []job.Spec) (text []byte, warnings []string, err error) {
	jobs := make([]jsonJob, len(specs))
	for i, spec := range specs {
		plain, err := json.Marshal(spec)
		if err != nil {
			return nil, nil, err
		}
		if bytes.Contains(bytes.ReplaceAll(plain, []byte(`\\`), nil), []byte(`\ufffd`)) {
			warnings = append(warnings, "JSON cannot carry bytes that are not UTF-8: they became U+FFFD")
		}
		if slices.ContainsFunc(slices.Concat(spec.StageIn, spec.StageOut), func(t job.Transfer) bool { return t.Login != nil }) {
			warnings = append(warnings, "JSON leaves out the logins of transfers")
		}
		places := job.Places{Home: spelling(plain, job.HomeDir, "HOME"), Session: spelling(plain, job.SessionDir, "SESSION")}
		jobs[i] = jsonJob{spec.Expand(places), places.Home, places.Session}
	}
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	err = encoder.Encode(jobs)
	return out.Bytes(), warnings, err
}

func escapedMarker(marker string) []byte { return []byte(strings.ReplaceAll(marker, "\x00", `\u0000`)) }

// spelling finds a word for a marker that the job does not hold otherwise. It is empty if the marker is unused.
func spelling(plain []byte, marker, name string) string {
	if !bytes.Contains(plain, escapedMarker(marker)) {
		return ""
	}
	for bytes.Contains(plain, []byte("${"+name+"}")) {
		name += "_"
	}
	return "${" + name + "}"
}

// fromJSON reads an array of jobs, or one job.
func fromJSON(text []byte) ([]job.Spec, error) {
	objects := make([]json.RawMessage, 1)
	var err error
	if bytes.HasPrefix(bytes.TrimSpace(text), []byte("[")) {
		err = json.Unmarshal(text, &objects)
	} else {
		err = json.Unmarshal(text, &objects[0])
	}
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return nil, job.Errorf(job.Invalid, "line %d: malformed JSON: %v", 1+bytes.Count(text[:syntax.Offset], []byte("\n")), syntax)
	}
	if err != nil || len(objects) == 0 {
		return nil, job.Errorf(job.Invalid, "the JSON holds no job")
	}
	specs := make([]job.Spec, len(objects))
	for i, object := range objects {
		if specs[i], err = fromJSONObject(object); err != nil {
			return nil, job.Errorf(job.Invalid, "job %d: %s", i+1, strings.TrimPrefix(err.Error(), "json: "))
		}
	}
	return specs, nil
}

// stringOrPointZero finds numbers such as 2.0, as Python writes them, and strings, in order to pass over them.
var stringOrPointZero = regexp.MustCompile(`("(?:[^"\\]|\\.)*")|(\d)\.0+\b`)

func fromJSONObject(object []byte) (job.Spec, error) {
	object = stringOrPointZero.ReplaceAll(object, []byte("$1$2"))
	read, err := decodeJob(object)
	if err != nil {
		return job.Spec{}, err
	}
	for marker, word := range map[string]string{job.HomeDir: read.HomeMarker, job.SessionDir: read.SessionMarker} {
		if word != "" {
			object = bytes.ReplaceAll(object, []byte(word), escapedMarker(marker))
		}
	}
	if read, err = decodeJob(object); err != nil {
		return job.Spec{}, err
	}
	known := slices.Collect(maps.Values(processLimits))
	for limit := range read.Limits {
		if !slices.Contains(known, limit) {
			return job.Spec{}, fmt.Errorf("there is no limit %q", limit)
		}
	}
	if !read.RunsProgram() && len(read.StageIn)+len(read.StageOut) == 0 {
		return job.Spec{}, errors.New("it has no executable and moves no file")
	}
	return read.Spec, read.Validate()
}

func decodeJob(object []byte) (read jsonJob, err error) {
	decoder := json.NewDecoder(bytes.NewReader(object))
	decoder.DisallowUnknownFields()
	err = decoder.Decode(&read)
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		err = fmt.Errorf("%q cannot be a JSON %s", strings.TrimPrefix(mismatch.Field, "Spec."), mismatch.Value)
	}
	return read, err
}
