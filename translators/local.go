package translators

import (
	"net/url"
	"regexp"
	"slices"
	"strings"

	"gridgate/federation/job"
)

// LocalFile is a file that the client carries itself.
type LocalFile struct {
	// Path is the job's end, as in a job.Transfer. Local is a relative path on the client's machine.
	Path, Local string
}

// TakeUploads lists the inputs that have no URL or a relative one, and empties those URLs, so that the job
// awaits the files from its client. A sweep goes by its first member, whose files it lists.
func TakeUploads(spec *job.Spec) []LocalFile {
	given := spec.StageIn
	spec.StageIn = slices.Clone(given)
	uploads := takeLocal(spec.StageIn, FirstJob(spec).StageIn)
	for i, input := range given {
		if spec.Sweep != nil && input.URL != spec.StageIn[i].URL && spec.Sweep.Changes(input.URL+"\x00"+input.Path) {
			spec.StageIn[i].SentAs = input.URL
		}
	}
	return uploads
}

// TakeDownloads is TakeUploads for outputs. The job keeps them, even those that it was to remove once delivered.
func TakeDownloads(spec *job.Spec) []LocalFile {
	spec.StageOut = slices.Clone(spec.StageOut)
	downloads := takeLocal(spec.StageOut, FirstJob(spec).StageOut)
	spec.CleanUp = slices.DeleteFunc(slices.Clone(spec.CleanUp), func(path string) bool {
		return slices.ContainsFunc(spec.StageOut, func(t job.Transfer) bool { return t.URL == "" && t.Path == path })
	})
	return downloads
}

func takeLocal(transfers, ofFirstJob []job.Transfer) []LocalFile {
	var files []LocalFile
	for i, t := range ofFirstJob {
		if local, isLocal := relativePath(t); isLocal {
			files, transfers[i].URL = append(files, LocalFile{t.Path, local}), ""
		}
	}
	return files
}

var (
	// A NUL starts a marker, which stands for an absolute path.
	absoluteURL     = regexp.MustCompile(`^([A-Za-z][A-Za-z0-9+.-]*:|/|\x00)`)
	relativeFileURL = regexp.MustCompile(`(?is)^file:(?://\./(.+)|([^/\x00].*))$`)
)

func relativePath(t job.Transfer) (string, bool) {
	if t.URL == "" {
		return strings.TrimLeft(job.Places{}.Expand(t.Path), "/"), true
	}
	m := relativeFileURL.FindStringSubmatch(t.URL)
	if m == nil {
		return t.URL, !absoluteURL.MatchString(t.URL)
	}
	if unescaped, err := url.PathUnescape(m[1] + m[2]); err == nil {
		return unescaped, true
	}
	return m[1] + m[2], true
}
