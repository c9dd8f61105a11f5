package translators

import (
	"math"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"

	"gridgate/federation/job"
	"gridgate/gram/rsl"
)

const (
	// rslCacheScheme names a file that the site keeps. Here that is one in the session directory.
	rslCacheScheme = "x-gass-cache://"
	rslNoFile      = "/dev/null"
)

var (
	rslURL     = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9+.-]*://`)
	rslFileURL = regexp.MustCompile(`^(?i:file:(?://(?:localhost)?)?)(/(?:[^/].*)?)$`)
)

// RSLStream is where stdout or stderr goes.
type RSLStream struct {
	// Given says that the description has the attribute. It may still name no destination but /dev/null.
	Given bool
	// Position counts the bytes that the destinations already have.
	Position     int64
	destinations []string
}

// Transfers sends the file that holds the stream to each destination as it grows.
func (s RSLStream) Transfers(file string) []job.Transfer {
	var transfers []job.Transfer
	for _, destination := range s.destinations {
		if destination == file || rslIsCached(destination) {
			continue
		}
		transfer := rslTransfer(file, destination)
		if transfer.Live = true; !rslURL.MatchString(destination) {
			transfer.Creation = job.Append
		}
		transfers = append(transfers, transfer)
	}
	return transfers
}

// stream reads `destination [tag]`, or lists of that form. A tag matters only to Globus's cache.
func (r *rslReader) stream(name string) RSLStream {
	s := RSLStream{Given: r.has(name), Position: r.integer(name+"_position", 0, math.MaxInt64)}
	lists := r.values(name)
	if _, bare := rslLiterals(lists); bare && s.Given {
		lists = []rsl.Value{{Kind: rsl.List, Items: lists}}
	}
	for _, list := range lists {
		texts, _ := rslLiterals(list.Items)
		switch {
		case len(texts) == 0, len(texts) > 2, texts[0] == "":
			r.fail(name, "takes a path or a URL, or several of them, each in parentheses")
		case len(texts) == 2 && !rslURL.MatchString(texts[0]):
			r.fail(name, "takes one path: put one that holds blanks in quotes")
		case rslLocal(texts[0]) != rslNoFile:
			s.destinations = append(s.destinations, rslLocal(texts[0]))
		}
	}
	return s
}

// file is what the job itself writes: the stream's one path, or else a file in the session directory.
func (s RSLStream) file(name string) (file string, usersOwn bool) {
	switch {
	case len(s.destinations) == 0:
		return "", false
	case len(s.destinations) == 1 && !rslURL.MatchString(s.destinations[0]):
		return s.destinations[0], true
	}
	return job.SessionDir + "/" + name, false
}

func (r *rslReader) readFiles(request *RSLRequest) {
	spec := &request.Spec
	spec.Executable = r.input(spec, "executable")
	if spec.Stdin = r.input(spec, "stdin"); spec.Stdin == rslNoFile {
		spec.Stdin = ""
	}
	placeRSLStreams(request)
	for _, name := range []string{"file_stage_in", "file_stage_in_shared"} {
		for _, pair := range r.pairs(name, "(URL path)") {
			spec.StageIn = append(spec.StageIn, r.staged(request, name, pair[1], pair[0]))
		}
	}
	for _, pair := range r.pairs("file_stage_out", "(path URL)") {
		spec.StageOut = append(spec.StageOut, r.staged(request, "file_stage_out", pair[0], pair[1]))
	}
	for _, file := range r.texts("file_clean_up") {
		spec.CleanUp = append(spec.CleanUp, r.jobFile(request, "file_clean_up", file))
	}
}

// input is the path of the executable or of stdin, which is fetched first if it is a URL.
func (r *rslReader) input(spec *job.Spec, name string) string {
	source := rslLocal(r.path(name))
	if !rslURL.MatchString(source) {
		return source
	}
	transfer := rslTransfer(job.SessionDir+"/"+name, source)
	if name == "executable" {
		// Some programs look at their own name.
		withoutQuery, _, _ := strings.Cut(source, "?")
		if base := path.Base(withoutQuery); strings.Trim(base, ".") != "" && !strings.ContainsAny(base, "\x00@") {
			transfer.Path = job.SessionDir + "/bin/" + base
		}
		transfer.Executable = true
	}
	spec.StageIn = append(spec.StageIn, transfer)
	return transfer.Path
}

func placeRSLStreams(request *RSLRequest) {
	spec := &request.Spec
	var ownStdout, ownStderr bool
	spec.Stdout, ownStdout = request.Stdout.file("stdout")
	spec.Stderr, ownStderr = request.Stderr.file("stderr")
	spec.AppendOutput = ownStdout || ownStderr // as Globus does
	spec.StageOut = request.Stdout.Transfers(spec.Stdout)
	if slices.Equal(request.Stdout.destinations, request.Stderr.destinations) {
		spec.Stderr = spec.Stdout // two copies would overwrite each other
	} else {
		spec.StageOut = append(spec.StageOut, request.Stderr.Transfers(spec.Stderr)...)
	}
}

func (r *rslReader) staged(request *RSLRequest, name, file, remote string) job.Transfer {
	if remote == "" {
		r.fail(name, "has an empty URL")
	}
	return rslTransfer(r.jobFile(request, name, file), rslExpandTilde(remote))
}

// jobFile is the path of the job's own end of a transfer, which may be written as a cached stream.
func (r *rslReader) jobFile(request *RSLRequest, name, file string) string {
	switch file = rslLocal(file); {
	case !rslURL.MatchString(file) && file != "":
		return file
	case rslIsCached(file) && slices.Contains(request.Stdout.destinations, file):
		return request.Spec.Stdout
	case rslIsCached(file) && slices.Contains(request.Stderr.destinations, file):
		return request.Spec.Stderr
	case rslIsCached(file):
		r.fail(name, "names a file in the GASS cache that is neither the job's stdout nor its stderr")
	default:
		r.fail(name, "has a URL or an empty value where the path of the job's own file should be")
	}
	return ""
}

func rslIsCached(text string) bool { return strings.HasPrefix(text, rslCacheScheme) }

// rslLocal turns a file: URL of this host, or a path that starts with "~", into a plain path.
func rslLocal(text string) string {
	parts := rslFileURL.FindStringSubmatch(strings.Replace(text, job.HomeDir, "/"+job.HomeDir, 1))
	if parts == nil {
		return rslExpandTilde(text)
	}
	file := strings.Replace(parts[1], "/"+job.HomeDir, job.HomeDir, 1)
	if unescaped, err := url.PathUnescape(file); err == nil && !strings.Contains(file, "%00") {
		return unescaped
	}
	return file
}

// rslTransfer joins a file of the job to a URL, or to another path on the site.
func rslTransfer(file, remote string) job.Transfer {
	lower := strings.ToLower(remote)
	if !rslURL.MatchString(remote) && !strings.HasPrefix(lower, "file:") {
		scheme := "file:"
		if strings.HasPrefix(remote, "/") {
			scheme = "file://"
		}
		remote = scheme + strings.ReplaceAll(remote, "%", "%25")
	}
	return job.Transfer{Path: file, URL: remote, GASS: strings.HasPrefix(lower, "https://")}
}
