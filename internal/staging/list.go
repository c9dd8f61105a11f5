package staging

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"golang.org/x/sync/errgroup"

	"gridgate/arc/adl"
	"gridgate/federation"
	"gridgate/federation/job"
)

const (
	maxListBytes   = 4 << 20
	maxListedFiles = 10_000
)

// In a list, blanks part the words, and a backslash takes the next character as it is.
var (
	listWord   = regexp.MustCompile(`(?:\\.|\S)+`)
	listEscape = regexp.MustCompile(`\\(.)`)
)

// deliverList sends all that a list names, and the list itself if it has a URL. It returns the first failure.
func (s *Stager) deliverList(ctx context.Context, w *federation.Workspace, list job.Transfer) error {
	outputs, err := s.readList(ctx, w, list)
	if err != nil {
		err = failure(job.StageOutFailed, list, err, "reading the list of outputs %s", list.Path)
	}
	if list.List = false; list.URL != "" {
		if list.Login != nil && list.Login.Token != "" {
			list.Login = tokenFor(list.URL, list.Login)
		}
		outputs = append(outputs, list)
	}
	failures := make([]error, len(outputs))
	var sending errgroup.Group
	sending.SetLimit(folderWidth)
	for i, output := range outputs {
		sending.Go(func() error {
			failures[i] = s.Deliver(ctx, w, output)
			return nil
		})
	}
	return cmp.Or(sending.Wait(), err, cmp.Or(failures...))
}

// readList returns the outputs that have a URL. A bad line is an error, but does not hold back the others.
func (s *Stager) readList(ctx context.Context, w *federation.Workspace, list job.Transfer) (outputs []job.Transfer, fault error) {
	file, _, err := s.openOutput(ctx, w, list)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, maxListBytes+1))
	if err != nil {
		return nil, err
	}
	tooLong := job.Errorf(job.OverLimit, "a list may name at most %d files in %d bytes: name their folder", maxListedFiles, maxListBytes)
	if len(text) > maxListBytes {
		return nil, tooLong
	}
	number, taken := 0, map[string]bool{}
	for line := range strings.Lines(string(text)) {
		number++
		output, err := parseListed(line)
		switch {
		case err != nil:
			fault = cmp.Or(fault, fmt.Errorf("line %d %w", number, err))
		case output.URL == "": // it stays for the client, as all files do
		case taken[output.URL]:
			fault = cmp.Or(fault, fmt.Errorf("line %d repeats the URL of an earlier one", number))
		case len(outputs) == maxListedFiles:
			return nil, tooLong
		default:
			taken[output.URL], output.Login = true, tokenFor(output.URL, list.Login)
			outputs = append(outputs, output)
		}
	}
	return outputs, fault
}

// parseListed reads PATH [URL]. Its errors do not quote the line, which may hold a password.
func parseListed(line string) (job.Transfer, error) {
	words := listWord.FindAllString(line, 3)
	switch {
	case strings.Contains(line, "\x00"):
		return job.Transfer{}, errors.New("holds a NUL byte")
	case len(words) > 2:
		return job.Transfer{}, errors.New("holds more than a path and a URL: put a backslash before a blank in either")
	case len(words) < 2:
		return job.Transfer{}, nil
	}
	var target adl.File
	target.SetURL(listEscape.ReplaceAllString(words[1], "$1"))
	// ARC starts every path at the job's directory, even one with a slash in front.
	path := strings.TrimLeft(listEscape.ReplaceAllString(words[0], "$1"), "/")
	return job.Transfer{Path: cmp.Or(path, "./"), URL: target.URL}, nil
}

// tokenFor passes a list's token on to an https URL. Its password is only for its own URL.
func tokenFor(url string, login *job.Login) *job.Login {
	if login == nil || login.Token == "" || !strings.HasPrefix(url, "https://") {
		return nil
	}
	return &job.Login{Token: login.Token}
}
