// Package audit keeps the audit log: a file of JSON lines that says who did what, and what was refused.
package audit

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"regexp"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"gridgate/federation/job"
)

// The outcomes of a Line.
const (
	Done    = "done"
	Refused = "refused"
	// Failed is for a fault of the gateway's own.
	Failed = "failed"
)

// Line is one entry of the log.
type Line struct {
	Time time.Time `json:"time"`
	// Front is the protocol, Client the address, and Request what was asked for in the front's own words.
	Front   string `json:"front"`
	Client  string `json:"client,omitempty"`
	Request string `json:"request,omitempty"`

	// Who is empty for a caller who has not been admitted.
	Who     string `json:"who,omitempty"`
	VO      string `json:"vo,omitempty"`
	Account string `json:"account,omitempty"`
	Admin   bool   `json:"admin,omitempty"`

	Event
	Outcome string   `json:"outcome"`
	Code    job.Code `json:"code,omitempty"`
	Reason  string   `json:"reason,omitempty"`
}

// Event is what was done, and to what.
type Event struct {
	Action string `json:"action,omitempty"`
	Job    job.ID `json:"job,omitempty"`
	// Owner and JobAccount are the job's, and are written where they are not the caller's.
	Owner      string `json:"owner,omitempty"`
	JobAccount string `json:"job_account,omitempty"`
	// Target is what else it concerned, such as a file or a backend.
	Target string `json:"target,omitempty"`
}

// Tally counts requests.
type Tally interface {
	Answered(front string, took time.Duration)
	Refused(front string, code job.Code)
}

// Log writes nothing until it has been given a file.
type Log struct {
	// Errors hears that the file cannot be written.
	Errors *slog.Logger
	// Tally, if any, hears of requests whether or not there is a file.
	Tally Tally

	on   atomic.Bool
	mu   sync.Mutex
	file *os.File
	// lost counts the lines since the last that was written, and torn says that one of them was written in part.
	lost int
	torn bool
}

// Open appends to a file from now on, or with no path to none. On an error, the file that was open stays so.
func (l *Log) Open(path string) (err error) {
	var next *os.File
	if path != "" {
		// A pipe that nobody reads must not hold up the start.
		if next, err = os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE|unix.O_NONBLOCK, 0o600); err != nil {
			return fmt.Errorf("audit.file: %w", err)
		}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.file != nil {
		l.file.Close() // nothing is buffered
	}
	l.file = next
	l.on.Store(next != nil)
	return nil
}

// Check says why this account could not Open a path, and changes nothing.
func Check(path string) error {
	needed := path
	if info, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		needed = filepath.Dir(path)
	} else if err == nil && info.IsDir() {
		return fmt.Errorf("%s is a folder", path)
	}
	if err := unix.Access(needed, unix.W_OK); err != nil {
		return fmt.Errorf("%s cannot be written: %w", needed, err)
	}
	return nil
}

// Close is Open with no path.
func (l *Log) Close() { _ = l.Open("") }

func (l *Log) write(line *Line) {
	for _, text := range []*string{&line.Request, &line.Target, &line.Reason} {
		*text = scrub(*text)
	}
	line.Job, line.Owner = job.ID(scrub(string(line.Job))), clip(line.Owner)
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.file == nil {
		return
	}
	var text bytes.Buffer
	if l.torn {
		text.WriteByte('\n')
	}
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	line.Time = time.Now().UTC()
	_ = encoder.Encode(line) // plain data cannot fail
	switch n, err := l.file.Write(text.Bytes()); {
	case err != nil:
		if l.lost, l.torn = l.lost+1, l.torn || n > 0; l.lost == 1 {
			l.Errors.Error("the audit log cannot be written, and loses lines until it can", "error", err)
		}
	case l.lost > 0:
		l.Errors.Warn("the audit log is written again", "lines_lost", l.lost)
		l.lost, l.torn = 0, false
	}
}

// A refusal may quote what a client sent. These are the forms that a secret takes in that.
var secrets = []struct {
	form    *regexp.Regexp
	instead string
}{
	{regexp.MustCompile(`(://)\S*@`), "${1}REDACTED@"},
	// A quote that was cut short may end before the @.
	{regexp.MustCompile(`(://[^\s/:@\[]*:)\d*[^\d\s/:,;)"'\\][^\s"]*`), "${1}REDACTED"},
	{regexp.MustCompile(`(://[^\s?]*\?)[^\s"]+`), "${1}REDACTED"},
	{regexp.MustCompile(`\beyJ[\w.-]{8,}`), "REDACTED"},
	{regexp.MustCompile(`(?s)-----BEGIN.*`), "REDACTED"},
}

func scrub(text string) string {
	text = clip(text)
	for _, secret := range secrets {
		text = secret.form.ReplaceAllString(text, secret.instead)
	}
	return text
}

func clip(text string) string {
	const longest = 1 << 10
	return text[:min(len(text), longest)]
}
